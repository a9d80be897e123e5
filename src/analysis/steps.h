/* Finds steps where none are marked, and tells warm-up and slow steps from steady ones. */
#ifndef OPG_ANALYSIS_STEPS_H
#define OPG_ANALYSIS_STEPS_H

#include "analysis/analysis.h"

enum {
    OPG_STEPS_TO_COMPARE = 3, /* the fewest that can show warm-up, or a spread */
    OPG_STEPS_TO_JUDGE = 5    /* the fewest among which one can be called slow */
};

/* Gives the workers steps, and sets `inferred_from`, if something repeats. */
void opg_infer_steps(struct opg_analysis *analysis);
void opg_classify_steps(struct opg_analysis *analysis, struct opg_worker *worker);
/* The worker's step of that number, or NULL. */
const struct opg_step_use *opg_step_numbered(const struct opg_worker *worker, int64_t number);

static inline bool opg_step_is_examined(const struct opg_step_use *step)
{
    return step->steady && step->observed;
}

static inline double opg_step_ns(const struct opg_step_use *step)
{
    return (double)(step->end - step->start);
}

static inline struct opg_range opg_step_range(const struct opg_step_use *step)
{
    return (struct opg_range){step->start, step->end};
}

#endif
