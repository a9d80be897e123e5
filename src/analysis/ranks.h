/* Compares the ranks of one job. */
#ifndef OPG_ANALYSIS_RANKS_H
#define OPG_ANALYSIS_RANKS_H

#include "analysis/analysis.h"

/* Sets `one_job`, and states what is missing, repeated or foreign. */
void opg_check_ranks(struct opg_analysis *analysis);
/* Sets each worker's lateness, and the straggler if there is one. Needs the splits. */
void opg_find_straggler(struct opg_analysis *analysis);

#endif
