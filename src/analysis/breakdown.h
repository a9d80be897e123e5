/* Splits time into compute, exposed communication, copies and idle. */
#ifndef OPG_ANALYSIS_BREAKDOWN_H
#define OPG_ANALYSIS_BREAKDOWN_H

#include "analysis/analysis.h"

/* Fills in the splits of the worker and of its observed steps. With no device the main thread
 * stands in for one: its operators, or else its innermost scopes, become the activity's work. */
void opg_break_down(struct opg_analysis *analysis, struct opg_worker *worker);
void opg_split_add(struct opg_split *sum, const struct opg_split *part, double weight);
/* The worker's mean steady step, or its whole extent if no step was examined. */
struct opg_split opg_typical_split(const struct opg_worker *worker);

#endif
