#include "base/map.h"

#include <stdlib.h>
#include <string.h>

/* Keys often count up, as correlation ids do, so four neighbours share a cache line. */
static size_t home_of(const struct opg_map *map, uint32_t stored_space, uint64_t key)
{
    return (opg_hash_mix(opg_hash_mix(key / 4, stored_space), 1) ^ key % 4) & (map->capacity - 1);
}

/* The key's slot, or the empty one where it belongs. */
static struct opg_map_slot *probe(const struct opg_map *map, uint32_t stored_space, uint64_t key)
{
    for (size_t i = home_of(map, stored_space, key);; i = (i + 1) & (map->capacity - 1)) {
        struct opg_map_slot *slot = &map->slots[i];
        if (!slot->space || (slot->key == key && slot->space == stored_space))
            return slot;
    }
}

static bool grow(struct opg_map *map)
{
    struct opg_map grown = {.count = map->count, .capacity = map->slots ? map->capacity * 2 : 16};
    grown.slots = calloc(grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t i = 0; map->slots && i < map->capacity; i++)
        if (map->slots[i].space)
            *probe(&grown, map->slots[i].space, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = grown;
    return true;
}

uint32_t *opg_map_find(const struct opg_map *map, uint32_t space, uint64_t key)
{
    if (!map->count)
        return NULL;
    struct opg_map_slot *slot = probe(map, space + 1, key);
    return slot->space ? &slot->value : NULL;
}

bool opg_map_put(struct opg_map *map, uint32_t space, uint64_t key, uint32_t value)
{
    if (map->count * 2 >= map->capacity && !grow(map))
        return false;
    struct opg_map_slot *slot = probe(map, space + 1, key);
    map->count += !slot->space;
    *slot = (struct opg_map_slot){key, space + 1, value};
    return true;
}

void opg_map_remove(struct opg_map *map, uint32_t space, uint64_t key)
{
    if (!map->count)
        return;
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(probe(map, space + 1, key) - map->slots);
    if (!map->slots[hole].space)
        return;
    /* Pull later entries back, so that no probe stops early at the hole. */
    for (size_t i = (hole + 1) & mask; map->slots[i].space; i = (i + 1) & mask) {
        size_t home = home_of(map, map->slots[i].space, map->slots[i].key);
        if (((i - home) & mask) >= ((i - hole) & mask)) {
            map->slots[hole] = map->slots[i];
            hole = i;
        }
    }
    map->slots[hole].space = 0;
    map->count--;
}

void opg_map_clear(struct opg_map *map)
{
    if (map->count)
        memset(map->slots, 0, map->capacity * sizeof *map->slots);
    map->count = 0;
}

void opg_map_free(struct opg_map *map)
{
    free(map->slots);
    *map = (struct opg_map){0};
}

uint64_t opg_hash_bytes(const void *bytes, size_t size)
{
    const uint8_t *at = bytes;
    uint64_t hash = size, word;
    for (; size >= sizeof word; at += sizeof word, size -= sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = opg_hash_mix(hash, word);
    }
    for (word = 0; size; size--)
        word = word << 8 | at[size - 1];
    return opg_hash_mix(hash, word);
}
