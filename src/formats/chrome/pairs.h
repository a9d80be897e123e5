/* Joins begins and ends into spans: B with E on a track, b with e and S with F under an id. */
#ifndef OPG_FORMATS_CHROME_PAIRS_H
#define OPG_FORMATS_CHROME_PAIRS_H

#include "model/store.h"

/* A begin or an end. Those with one key nest. */
struct opg_edge {
    uint64_t key;
    uint32_t track;
    struct opg_event event; /* of type BEGIN or END */
    struct opg_attr *attrs;
};

struct opg_pairs;

/* `emit` gets each SPAN, and at the finish each BEGIN that never ended. NULL without memory. */
struct opg_pairs *opg_pairs_new(struct opg_catalog *catalog,
                                void (*emit)(void *context, const struct opg_edge *span),
                                void *context);
void opg_pairs_free(struct opg_pairs *pairs);
/* Copies the attrs. */
void opg_pairs_add(struct opg_pairs *pairs, const struct opg_edge *edge);
/* An end that has no begin is a bad record. */
void opg_pairs_finish(struct opg_pairs *pairs);

#endif
