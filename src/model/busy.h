/* The length of a union of intervals that come roughly in order, in bounded memory. A zeroed one
 * is empty. It is exact unless an interval comes after OPG_BUSY_KEPT later, separate ones. */
#ifndef OPG_MODEL_BUSY_H
#define OPG_MODEL_BUSY_H

#include <stdint.h>

#include "base/vec.h"

#define OPG_BUSY_KEPT 131072

struct opg_stretch {
    int64_t start, end;
};

struct opg_busy {
    OPG_VEC(struct opg_stretch) stretches;
    size_t ordered;        /* so many at the front are sorted and apart */
    int64_t retired_ns;    /* the length of those forgotten... */
    int64_t retired_until; /* ...which all lie before this, if there are any */
};

/* False when memory runs out. `*late` counts an interval of which a part had to be ignored. */
bool opg_busy_add(struct opg_busy *busy, int64_t start, int64_t end, uint64_t *late);
int64_t opg_busy_total(struct opg_busy *busy);

#endif
