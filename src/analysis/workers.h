/* Finds the processes that do the work, and loads as much of each as memory allows. */
#ifndef OPG_ANALYSIS_WORKERS_H
#define OPG_ANALYSIS_WORKERS_H

#include "analysis/analysis.h"

/* Fills in the workers, their classified steps, and the excerpt. */
int opg_gather_workers(struct opg_analysis *analysis, struct opg_error *error);
/* How many events of each process may be held at once. */
size_t opg_load_limit(const struct opg_analysis *analysis);

#endif
