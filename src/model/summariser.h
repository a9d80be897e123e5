/* Folds events into a summary in bounded memory. `report` and aggregate mode both use it. */
#ifndef OPG_MODEL_SUMMARISER_H
#define OPG_MODEL_SUMMARISER_H

#include "model/summary.h"

/* Rows by path. Past the limit a new path falls to one row for its name, and past twice the limit
 * to the row "(other)" of its kind. Either way the event counts as overflowed. */
#define OPG_ROWS_DEFAULT 65536

struct opg_summariser;

/* NULL when memory runs out. The catalog must outlive it. */
struct opg_summariser *opg_summariser_new(struct opg_catalog *catalog, size_t row_limit);
void opg_summariser_free(struct opg_summariser *summariser);
struct opg_sink opg_summariser_sink(struct opg_summariser *summariser);

/* Moves all since the last call into `period`, which the caller frees. Periods merge to the whole.
 * Work still waiting for its launch stays for a later period, unless this is the `last`. */
int opg_summariser_take(struct opg_summariser *summariser, bool last, struct opg_summary *period,
                        struct opg_error *error);

/* Visits the launches whose work has not come back so far, as (track, name, start). */
void opg_summariser_each_outstanding(const struct opg_summariser *summariser,
                                     void (*visit)(void *context, const struct opg_open_scope *),
                                     void *context);

#endif
