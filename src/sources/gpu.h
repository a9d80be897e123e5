/* What the GPU sources share: when a vendor's tracing is on, and its calls as scopes. A process has
 * one such source. No lock is held while it is called. */
#ifndef OPG_SOURCES_GPU_H
#define OPG_SOURCES_GPU_H

#include "recorder/source.h"

struct opg_gpu_source {
    /* Takes the vendor's interface, or says in a note why it cannot. Both are NULL if several
     * tools can share the interface. */
    bool (*acquire)(void);
    void (*release)(void);
    void (*trace_calls)(bool on);
    void (*trace_work)(bool on);
    void (*flush)(bool force);
    double call_ns, work_ns; /* what each costs the program */
};

/* False if another source has started. */
bool opg_gpu_start(const struct opg_gpu_source *source);
bool opg_gpu_has_source(void);
/* Puts the cause in the trace, and counts the time from here on as unobserved. */
__attribute__((format(printf, 1, 2))) void opg_gpu_unavailable(const char *format, ...);

/* Whether a CUDA or HIP function launches, copies, allocates or waits. */
bool opg_gpu_call_matters(const char *name);
/* An inner call with its outer's correlation id is left out. An exit with no entry is ignored. */
void opg_gpu_call_enter(uint32_t name, uint64_t correlation);
void opg_gpu_call_exit(uint32_t name, uint64_t correlation);

/* What to add to a clock's readings to get CLOCK_MONOTONIC. */
int64_t opg_gpu_clock_offset(uint64_t (*read)(void));

/* The same, but `*kept_ns` changes only when the clocks have moved apart: jitter would part the
 * kernels that tie across two buffers. */
int64_t opg_gpu_steady_offset(_Atomic int64_t *kept_ns, uint64_t (*read)(void));

#endif
