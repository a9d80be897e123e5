#include "base/intern.h"

#include <string.h>

enum {
    BLOCK_SIZE = 64 * 1024
};

/* Texts with one hash sit in successive spaces of the map; `*space` ends on the first free one. */
static uint32_t look_up(const struct opg_intern *table, uint64_t hash, const void *bytes,
                        size_t size, uint32_t *space)
{
    const uint32_t *id;
    for (*space = 0; (id = opg_map_find(&table->by_hash, *space, hash)); ++*space) {
        struct opg_text text = table->texts.items[*id];
        if (text.size == size && (!size || memcmp(text.data, bytes, size) == 0))
            return *id;
    }
    return OPG_NONE;
}

static char *copy_of(struct opg_intern *table, const void *bytes, size_t size)
{
    if (size >= table->room_size) {
        size_t block_size = OPG_MAX(size + 1, BLOCK_SIZE);
        char *block = malloc(block_size);
        if (!block || !OPG_VEC_PUSH(table->blocks, block)) {
            free(block);
            return NULL;
        }
        table->room = block;
        table->room_size = block_size;
    }
    char *copy = table->room;
    if (size)
        memcpy(copy, bytes, size);
    copy[size] = '\0';
    table->room += size + 1;
    table->room_size -= size + 1;
    table->bytes += size + 1;
    return copy;
}

uint32_t opg_intern_find(const struct opg_intern *table, const void *bytes, size_t size)
{
    uint32_t space;
    return look_up(table, opg_hash_bytes(bytes, size), bytes, size, &space);
}

uint32_t opg_intern_add(struct opg_intern *table, const void *bytes, size_t size)
{
    uint64_t hash = opg_hash_bytes(bytes, size);
    uint32_t space, id = look_up(table, hash, bytes, size, &space);
    if (id != OPG_NONE)
        return id;
    id = (uint32_t)table->texts.count;
    const char *copy = id == OPG_NONE ? NULL : copy_of(table, bytes, size);
    if (!copy || !OPG_VEC_RESERVE(table->texts, id + (size_t)1) ||
        !opg_map_put(&table->by_hash, space, hash, id))
        return OPG_NONE;
    table->texts.items[table->texts.count++] = (struct opg_text){copy, size};
    return id;
}

void opg_intern_free(struct opg_intern *table)
{
    for (size_t i = 0; i < table->blocks.count; i++)
        free(table->blocks.items[i]);
    free(table->blocks.items);
    free(table->texts.items);
    opg_map_free(&table->by_hash);
    *table = (struct opg_intern){0};
}
