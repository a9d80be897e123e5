#include "collector/ranges.h"

struct opg_half *opg_ranges_find(const struct opg_ranges *ranges, uint64_t id)
{
    const uint32_t *index = opg_map_find(&ranges->by_id, 0, id);
    return index ? &ranges->halves.items[*index] : NULL;
}

bool opg_ranges_add(struct opg_ranges *ranges, struct opg_half half)
{
    size_t size = half.attr_count * sizeof *half.attrs, count = ranges->halves.count;
    struct opg_attr *copy = size ? malloc(size) : NULL;
    if (count == OPG_OPEN_RANGES_MAX || (size && !copy) ||
        !OPG_VEC_RESERVE(ranges->halves, count + 1) ||
        !opg_map_put(&ranges->by_id, 0, half.id, (uint32_t)count)) {
        free(copy);
        return false;
    }
    half.attrs = size ? memcpy(copy, half.attrs, size) : NULL;
    opg_texts_hold(ranges->texts, half.attrs, half.attr_count, 1);
    ranges->halves.items[ranges->halves.count++] = half;
    ranges->ends += !half.is_start;
    return true;
}

void opg_ranges_remove(struct opg_ranges *ranges, struct opg_half *half)
{
    struct opg_half *last = &ranges->halves.items[--ranges->halves.count];
    *opg_map_find(&ranges->by_id, 0, last->id) = (uint32_t)(half - ranges->halves.items);
    opg_map_remove(&ranges->by_id, 0, half->id);
    opg_texts_hold(ranges->texts, half->attrs, half->attr_count, -1);
    ranges->ends -= !half->is_start;
    struct opg_attr *attrs = half->attrs;
    *half = *last;
    last->attrs = NULL;
    free(attrs);
}

void opg_ranges_forget_ends(struct opg_ranges *ranges, int64_t time)
{
    for (size_t i = ranges->halves.count; ranges->ends && i--;)
        if (!ranges->halves.items[i].is_start && ranges->halves.items[i].time < time)
            opg_ranges_remove(ranges, &ranges->halves.items[i]);
}

void opg_ranges_free(struct opg_ranges *ranges)
{
    while (ranges->halves.count)
        opg_ranges_remove(ranges, &ranges->halves.items[ranges->halves.count - 1]);
    free(ranges->halves.items);
    opg_map_free(&ranges->by_id);
}
