/* Time inside and outside delegates, by instruction. It needs only a summary, so any mode will do.
 */
#ifndef OPG_ANALYSIS_DELEGATION_H
#define OPG_ANALYSIS_DELEGATION_H

#include "formats/etdump/sites.h"
#include "model/summary.h"

/* A delegate call, an event inside one, or an operator outside any. */
struct opg_delegation_row {
    struct opg_row_key key;
    struct opg_stats stats;
    struct opg_site site;
    int64_t outermost_ns; /* of an event: its time outside other events */
    int64_t explained_ns; /* of a call: the time of its events, which may exceed its own */
};

struct opg_delegation {
    /* By instruction. A call is followed by its events, the costliest first. */
    OPG_VEC(struct opg_delegation_row) rows;
    struct opg_sites sites;
    int64_t delegated_ns, undelegated_ns;
};

/* `etrecord` is a path, or NULL for the one that the trace holds, if any. Free the result even
 * after a failure. */
int opg_delegation_find(const struct opg_catalog *catalog, const struct opg_summary *summary,
                        const char *etrecord, struct opg_delegation *delegation,
                        struct opg_error *error);
void opg_delegation_free(struct opg_delegation *delegation);

#endif
