/* Estimates what a process did while the overhead budget left a source unobserved. Each observed
 * window was drawn at random from `weight` neighbours, so it stands for them all, and the
 * differences between one window and the next give the variance. A zeroed estimator is ready. */
#ifndef OPG_COLLECTOR_ESTIMATOR_H
#define OPG_COLLECTOR_ESTIMATOR_H

#include "model/summary.h"
#include "recorder/layout.h"

/* On the trace's clock. */
struct opg_observed_window {
    int64_t start_ns, end_ns;
    uint32_t shed, weight;
};

struct opg_tally;
struct opg_tally_stack;

struct opg_estimator {
    OPG_VEC(struct opg_observed_window) windows; /* the latest ones */
    uint64_t forgotten;                          /* windows before those */
    uint32_t windows_read;
    bool has_shed;
    OPG_VEC(struct opg_tally) tallies;
    OPG_VEC(struct opg_tally_stack) stacks;
    struct opg_map tally_index, stack_index;
    bool failed; /* memory ran out */
};

void opg_estimator_read_windows(struct opg_estimator *estimator, const struct opg_header *header,
                                int64_t unix_offset_ns);
/* Whether every source was observed at that time. */
bool opg_estimator_saw(const struct opg_estimator *estimator, int64_t time);
void opg_estimator_add(struct opg_estimator *estimator, const struct opg_batch *batch);
/* Moves the estimates since the last call into `period`. False when memory has run out. */
bool opg_estimator_take(struct opg_estimator *estimator, bool last, struct opg_summary *period);
void opg_estimator_free(struct opg_estimator *estimator);

#endif
