/* A summary in Prometheus's text format. docs/always-on.md lists the metrics. */
#ifndef OPG_CLI_METRICS_H
#define OPG_CLI_METRICS_H

#include "model/summary.h"

/* The names that have series of their own. One that has a series keeps it, so that no counter ever
 * falls. Set `limit` and zero the rest. */
struct opg_series {
    size_t limit; /* for each kind */
    struct opg_intern labels[OPG_KIND_COUNT];
};

int opg_put_metrics(struct opg_buffer *out, struct opg_series *series,
                    const struct opg_catalog *catalog, const struct opg_summary *summary, bool live,
                    struct opg_error *error);
void opg_series_free(struct opg_series *series);

#endif
