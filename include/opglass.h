/* Opglass: record scopes, operators and delegate events from a program.
 *
 * Every function may be called from any thread, recording or not. None blocks on the collector,
 * exits, or changes errno. Functions that return int give 0 or a negative enum opg_status. */
#ifndef OPGLASS_H
#define OPGLASS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define OPG_API __attribute__((visibility("default")))

enum opg_status {
    OPG_OK = 0,
    OPG_EINVAL = -1,
    OPG_ENOMEM = -2,
    OPG_EIO = -3,
    OPG_EFORMAT = -4,
    OPG_ELIMIT = -5,
    OPG_ESTATE = -6,
    OPG_EUNSUPPORTED = -7
};

/* Sessions */

enum opg_mode {
    OPG_MODE_TIMELINE = 0,
    OPG_MODE_AGGREGATE = 1,
    OPG_MODE_FLIGHT = 2
};

/* Zero means the default. The struct grows only at its end. */
struct opg_options {
    size_t size;          /* sizeof(struct opg_options) */
    const char *path;     /* the trace to write */
    size_t memory_bytes;  /* the budget for queues and names; 64 MiB */
    uint32_t mode;        /* enum opg_mode */
    uint32_t level;       /* the highest verbosity level to record */
    double overhead;      /* budget as a share of run time; negative lifts it */
    uint64_t interval_ms; /* between aggregate snapshots */
};

OPG_API const char *opg_version(void);
OPG_API int opg_start(const struct opg_options *options);
OPG_API int opg_stop(void);
/* The cause of this thread's last failure. */
OPG_API const char *opg_last_error(void);
OPG_API int opg_is_recording(void);
OPG_API void opg_pause(void);
OPG_API void opg_resume(void);
/* Asks for a snapshot now; in flight mode the recent past is written too. */
OPG_API int opg_snapshot(void);
OPG_API void opg_set_rank(int rank);
OPG_API void opg_thread_name(const char *name);
/* Puts a message in the trace; reports show it under the verdict. */
OPG_API void opg_note(const char *message);

/* Names and arguments */

/* Interns a copy; usable before recording starts. */
OPG_API uint32_t opg_name(const char *text);
OPG_API uint32_t opg_name_sized(const char *text, size_t size);

enum opg_arg_type {
    OPG_ARG_INT = 0,
    OPG_ARG_UINT = 1,
    OPG_ARG_DOUBLE = 2,
    OPG_ARG_BOOL = 3,
    OPG_ARG_TEXT = 4,
    OPG_ARG_JSON = 5, /* text that is one JSON value */
    OPG_ARG_BYTES = 6
};

struct opg_arg {
    uint32_t key;  /* from opg_name() */
    uint32_t type; /* enum opg_arg_type */
    union {
        int64_t i; /* INT and BOOL */
        uint64_t u;
        double d;
        struct {
            const void *data; /* copied by the call */
            size_t size;
        } bytes; /* TEXT, JSON and BYTES */
    } value;
};

/* Events */

OPG_API void opg_begin(uint32_t name);
OPG_API void opg_begin_args(uint32_t name, const struct opg_arg *args, size_t count);
OPG_API void opg_end(void);
/* One step ends and the next begins. */
OPG_API void opg_step(void);
OPG_API void opg_instant(uint32_t name, const struct opg_arg *args, size_t count);
OPG_API void opg_counter(uint32_t name, double value);
/* A range may end on another thread, and need not nest. */
OPG_API uint64_t opg_range_start(uint32_t name, const struct opg_arg *args, size_t count);
OPG_API void opg_range_end(uint64_t range);
/* An arrow from the scope open at opg_flow_out() to the one open at opg_flow_in(). */
OPG_API void opg_flow_out(uint32_t name, uint64_t id);
OPG_API void opg_flow_in(uint32_t name, uint64_t id);

/* Framework adapters */

/* A framework's operator; opg_end() ends it. */
OPG_API void opg_op_begin(uint32_t name, const struct opg_arg *args, size_t count);
/* `observe` is told when operators are wanted and when not (start, stop, pause, the overhead
 * budget), so that the adapter can install and remove its hook. It is called at once with the
 * present state, and later from any thread. `cost_ns` is what the hook adds to an operator. */
OPG_API int opg_op_source(void (*observe)(void *context, int wanted), void *context,
                          double cost_ns);

#ifdef __cplusplus
}
#endif

#endif
