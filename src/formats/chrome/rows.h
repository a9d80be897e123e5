/* Finds the track for a pid and a tid. Kineto gives each device a pid of its own, and the model
 * has its streams belong to the process that launches on them. */
#ifndef OPG_FORMATS_CHROME_ROWS_H
#define OPG_FORMATS_CHROME_ROWS_H

#include "formats/chrome/categories.h"
#include "formats/chrome/record.h"
#include "model/store.h"

struct opg_chrome_rows;

/* NULL when memory runs out. Later failures are left in the catalog. */
struct opg_chrome_rows *opg_chrome_rows_new(struct opg_store *store);
void opg_chrome_rows_free(struct opg_chrome_rows *rows);

/* `type` is THREAD or ASYNC; the track is a stream instead if the event is on a device. */
uint32_t opg_chrome_track(struct opg_chrome_rows *rows, const struct opg_chrome_record *record,
                          struct opg_chrome_category category, enum opg_track_type type);
/* Takes an event of phase M. */
void opg_chrome_describe(struct opg_chrome_rows *rows, const struct opg_chrome_record *record);
/* Takes a member of the outermost object. `key` is a string of the catalog, with its prefix. */
void opg_chrome_describe_trace(struct opg_chrome_rows *rows, uint32_t key, struct opg_token value);
/* Gives names, ranks and properties to what the events turned out to use. */
void opg_chrome_rows_finish(struct opg_chrome_rows *rows);

/* Interns the prefix and the token as one string. */
uint32_t opg_chrome_key(struct opg_catalog *catalog, struct opg_buffer *scratch, const char *prefix,
                        struct opg_token token);

#endif
