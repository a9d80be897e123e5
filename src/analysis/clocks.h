/* Aligns the ranks' clocks on their collectives, which end at about the same moment on all. */
#ifndef OPG_ANALYSIS_CLOCKS_H
#define OPG_ANALYSIS_CLOCKS_H

#include "analysis/analysis.h"

/* Sets each worker's offset and its error. */
void opg_align_clocks(struct opg_analysis *analysis);
/* Moves the ranks of a trace onto the first one's clock, and says so in a note. */
int opg_align_trace(struct opg_trace *trace, struct opg_error *error);

#endif
