#include "model/busy.h"

#include <string.h>

static int by_start(const void *a, const void *b)
{
    const struct opg_stretch *first = a, *second = b;
    return OPG_COMPARE(first->start, second->start);
}

static void put_in_order(struct opg_busy *busy)
{
    struct opg_stretch *items = busy->stretches.items;
    size_t count = busy->stretches.count, settled = busy->ordered;
    if (settled == count)
        return;
    int64_t earliest = INT64_MAX;
    for (size_t i = settled; i < count; i++)
        earliest = OPG_MIN(earliest, items[i].start);
    while (settled && items[settled - 1].end >= earliest)
        settled--;
    qsort(items + settled, count - settled, sizeof *items, by_start);
    size_t last = settled;
    for (size_t i = settled + 1; i < count; i++) {
        if (items[i].start > items[last].end)
            items[++last] = items[i];
        else
            items[last].end = OPG_MAX(items[last].end, items[i].end);
    }
    busy->stretches.count = busy->ordered = last + 1;
}

static void retire_oldest(struct opg_busy *busy)
{
    put_in_order(busy);
    if (busy->stretches.count <= OPG_BUSY_KEPT)
        return;
    struct opg_stretch *items = busy->stretches.items;
    size_t retired = busy->stretches.count - OPG_BUSY_KEPT;
    for (size_t i = 0; i < retired; i++)
        busy->retired_ns += items[i].end - items[i].start;
    busy->retired_until = items[retired - 1].end;
    memmove(items, items + retired, OPG_BUSY_KEPT * sizeof *items);
    busy->stretches.count = busy->ordered = OPG_BUSY_KEPT;
}

bool opg_busy_add(struct opg_busy *busy, int64_t start, int64_t end, uint64_t *late)
{
    if (busy->stretches.count >= OPG_BUSY_KEPT + OPG_BUSY_KEPT / 2)
        retire_oldest(busy);
    if (busy->retired_ns && start < busy->retired_until) {
        start = busy->retired_until;
        ++*late;
    }
    if (end <= start)
        return true;
    size_t count = busy->stretches.count;
    struct opg_stretch *last = count ? &busy->stretches.items[count - 1] : NULL;
    if (last && start >= last->start && start <= last->end) {
        last->end = OPG_MAX(last->end, end);
        return true;
    }
    bool in_order = busy->ordered == count && (!last || start > last->end);
    if (!OPG_VEC_PUSH(busy->stretches, (struct opg_stretch){start, end}))
        return false;
    busy->ordered += in_order;
    return true;
}

int64_t opg_busy_total(struct opg_busy *busy)
{
    put_in_order(busy);
    int64_t total = busy->retired_ns;
    for (size_t i = 0; i < busy->stretches.count; i++)
        total += busy->stretches.items[i].end - busy->stretches.items[i].start;
    return total;
}
