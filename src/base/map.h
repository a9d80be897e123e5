/* A hash map from a pair of integers to an integer. A zeroed map is empty. */
#ifndef OPG_BASE_MAP_H
#define OPG_BASE_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct opg_map_slot {
    uint64_t key;
    uint32_t space; /* the key's other half, plus 1; 0 marks an empty slot */
    uint32_t value;
};

struct opg_map {
    struct opg_map_slot *slots;
    size_t count, capacity;
};

/* `space` is any value but UINT32_MAX. Pointers to values last until the map next changes. */
uint32_t *opg_map_find(const struct opg_map *map, uint32_t space, uint64_t key);
/* Adds or replaces. False when memory runs out. */
bool opg_map_put(struct opg_map *map, uint32_t space, uint64_t key, uint32_t value);
void opg_map_remove(struct opg_map *map, uint32_t space, uint64_t key);
void opg_map_clear(struct opg_map *map);
void opg_map_free(struct opg_map *map);

static inline uint64_t opg_hash_mix(uint64_t a, uint64_t b)
{
    uint64_t mixed = (a ^ (b * 0x9e3779b97f4a7c15u)) * 0xd6e8feb86659fd93u;
    return mixed ^ (mixed >> 32);
}

uint64_t opg_hash_bytes(const void *bytes, size_t size);

#endif
