/* The chain of work, across threads and streams, that set the length of one step. */
#ifndef OPG_ANALYSIS_CRITICAL_PATH_H
#define OPG_ANALYSIS_CRITICAL_PATH_H

#include "analysis/analysis.h"

struct opg_path_part {
    uint32_t track;
    uint32_t name; /* 0: on a thread, time in no scope; on a stream, time before queued work ran */
    int64_t ns;
};

struct opg_critical_path {
    struct opg_moment moment;            /* its worker is NULL if there is nothing to follow */
    OPG_VEC(struct opg_path_part) parts; /* costliest first; they add up to the moment */
};

/* Of the steady step nearest the median, on the straggler or else the first worker. The caller
 * frees the parts. */
int opg_find_critical_path(const struct opg_analysis *analysis, struct opg_critical_path *path,
                           struct opg_error *error);

#endif
