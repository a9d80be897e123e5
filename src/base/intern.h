/* Byte strings, each kept once under a dense id. A zeroed table is empty. */
#ifndef OPG_BASE_INTERN_H
#define OPG_BASE_INTERN_H

#include <stdint.h>

#include "base/map.h"
#include "base/vec.h"

#define OPG_NONE UINT32_MAX

/* May hold any bytes, NUL too. An interned one is also NUL-terminated and never moves. */
struct opg_text {
    const char *data;
    size_t size;
};

struct opg_intern {
    OPG_VEC(struct opg_text) texts;
    OPG_VEC(char *) blocks;
    struct opg_map by_hash;
    char *room;
    size_t room_size;
    size_t bytes; /* of all the texts */
};

/* OPG_NONE when memory runs out. */
uint32_t opg_intern_add(struct opg_intern *table, const void *bytes, size_t size);
/* OPG_NONE when absent. */
uint32_t opg_intern_find(const struct opg_intern *table, const void *bytes, size_t size);
void opg_intern_free(struct opg_intern *table);

#endif
