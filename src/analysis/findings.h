/* Turns charges, slow steps and ranks into findings. A new kind is a row in findings.c. */
#ifndef OPG_ANALYSIS_FINDINGS_H
#define OPG_ANALYSIS_FINDINGS_H

#include "analysis/analysis.h"

int opg_find(struct opg_analysis *analysis, struct opg_error *error);
int opg_find_slow_steps(struct opg_analysis *analysis, struct opg_error *error);

/* "host_stall" and the like. */
const char *opg_finding_name(enum opg_finding_kind kind);
/* "data_loading" and the like, and the same in words. */
const char *opg_cause_key(enum opg_cause cause);
const char *opg_cause_name(enum opg_cause cause);

/* "in 'forward'" or "outside any scope", cut to fit a sentence. */
struct opg_phrase {
    char text[160];
};
struct opg_phrase opg_place_phrase(const struct opg_analysis *analysis, uint32_t name);

__attribute__((format(printf, 3, 4))) void
opg_add_finding(struct opg_analysis *analysis, struct opg_finding finding, const char *format, ...);

#endif
