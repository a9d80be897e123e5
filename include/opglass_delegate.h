/* Opglass: events inside a delegate, the back end to which a runtime hands a subgraph.
 *
 * An event has the instruction id of its delegate call, and a debug id that is an integer or a
 * name. Pass OPG_NO_DELEGATE_ID or 0 for the one that it lacks. Functions give 0, or OPG_EINVAL and
 * record nothing. */
#ifndef OPGLASS_DELEGATE_H
#define OPGLASS_DELEGATE_H

#include "opglass.h"

#ifdef __cplusplus
extern "C" {
#endif

#define OPG_NO_DELEGATE_ID (-1)

/* A back end's clock. Fill it in with opg_backend_clock_set(). */
struct opg_backend_clock {
    double ns_per_tick;
    uint64_t ticks;
    uint64_t reference; /* the recorder's clock at `ticks` */
};

/* Declares the back end's unit of time, and that its clock reads `ticks_now`. Call it again
 * whenever that clock is reset, and now and then if it drifts. */
OPG_API int opg_backend_clock_set(struct opg_backend_clock *clock, double ns_per_tick,
                                  uint64_t ticks_now);

/* The runtime's call into a delegate; opg_end() ends it. */
OPG_API void opg_delegate_call_begin(int32_t instruction_id);
/* opg_end() ends it, unless it failed. `name` is from opg_name(); `metadata` may be NULL. */
OPG_API int opg_delegate_begin(int32_t instruction_id, int32_t id, uint32_t name,
                               const void *metadata, size_t metadata_size);
/* Logs an event afterwards, in the back end's ticks. One that ends before it starts is untimed. */
OPG_API int opg_delegate_log(const struct opg_backend_clock *clock, int32_t instruction_id,
                             int32_t id, uint32_t name, uint64_t start_ticks, uint64_t end_ticks,
                             const void *metadata, size_t metadata_size);

#ifdef __cplusplus
}
#endif

#endif
