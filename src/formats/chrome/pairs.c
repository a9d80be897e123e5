#include "formats/chrome/pairs.h"

/* Edges pair in the order of the file, as the format asks, so only open spans take memory. Those
 * left over are sorted by time and get a second chance. */

struct node {
    struct opg_edge edge;
    uint64_t order;
    uint32_t below; /* in its key's stack, or among the free nodes */
    bool in_use;
};

struct opg_pairs {
    struct opg_catalog *catalog;
    void (*emit)(void *context, const struct opg_edge *span);
    void *context;
    OPG_VEC(struct node) nodes;
    struct opg_map tops;
    uint32_t free_node;
    uint64_t added;
};

struct opg_pairs *opg_pairs_new(struct opg_catalog *catalog,
                                void (*emit)(void *context, const struct opg_edge *span),
                                void *context)
{
    struct opg_pairs *pairs = malloc(sizeof *pairs);
    if (pairs)
        *pairs = (struct opg_pairs){catalog, emit, context, .free_node = OPG_NONE};
    return pairs;
}

void opg_pairs_free(struct opg_pairs *pairs)
{
    if (!pairs)
        return;
    for (size_t i = 0; i < pairs->nodes.count; i++)
        free(pairs->nodes.items[i].edge.attrs);
    free(pairs->nodes.items);
    opg_map_free(&pairs->tops);
    free(pairs);
}

/* An end's value replaces its begin's. */
static void merge_attrs(struct opg_pairs *pairs, struct opg_edge *into, const struct opg_edge *from)
{
    size_t before = into->event.attr_count, count = from->event.attr_count;
    if (!count)
        return;
    struct opg_attr *attrs = reallocarray(into->attrs, before + count, sizeof *attrs);
    if (!attrs) {
        pairs->catalog->failed = true;
        return;
    }
    into->attrs = attrs;
    for (size_t i = 0; i < count; i++) {
        const struct opg_attr *same = opg_attr_find(attrs, before, from->attrs[i].key);
        attrs[same ? same - attrs : into->event.attr_count++] = from->attrs[i];
    }
}

static uint32_t keep(struct opg_pairs *pairs, const struct opg_edge *edge)
{
    uint32_t index = pairs->free_node;
    if (index != OPG_NONE) {
        pairs->free_node = pairs->nodes.items[index].below;
    } else if (OPG_VEC_PUSH(pairs->nodes, (struct node){0})) {
        index = (uint32_t)pairs->nodes.count - 1;
    } else {
        pairs->catalog->failed = true;
        return OPG_NONE;
    }
    struct node *node = &pairs->nodes.items[index];
    *node = (struct node){*edge, pairs->added++, OPG_NONE, true};
    node->edge.attrs = NULL;
    node->edge.event.attr_count = 0;
    merge_attrs(pairs, &node->edge, edge);
    return index;
}

static void push(struct opg_pairs *pairs, uint32_t index)
{
    struct node *node = &pairs->nodes.items[index];
    const uint32_t *top = opg_map_find(&pairs->tops, 0, node->edge.key);
    node->below = top ? *top : OPG_NONE;
    pairs->catalog->failed |= !opg_map_put(&pairs->tops, 0, node->edge.key, index);
}

static bool close_top(struct opg_pairs *pairs, const struct opg_edge *end)
{
    uint32_t *top = opg_map_find(&pairs->tops, 0, end->key);
    if (!top || pairs->nodes.items[*top].edge.event.time > end->event.time)
        return false;
    uint32_t index = *top;
    struct node *begin = &pairs->nodes.items[index];
    if ((*top = begin->below) == OPG_NONE)
        opg_map_remove(&pairs->tops, 0, end->key);
    merge_attrs(pairs, &begin->edge, end);
    begin->edge.event.type = OPG_EVENT_SPAN;
    begin->edge.event.duration = end->event.time - begin->edge.event.time;
    pairs->emit(pairs->context, &begin->edge);
    free(begin->edge.attrs);
    *begin = (struct node){.below = pairs->free_node};
    pairs->free_node = index;
    return true;
}

void opg_pairs_add(struct opg_pairs *pairs, const struct opg_edge *edge)
{
    if (edge->event.type == OPG_EVENT_END && close_top(pairs, edge))
        return;
    uint32_t index = keep(pairs, edge);
    if (index != OPG_NONE && edge->event.type == OPG_EVENT_BEGIN)
        push(pairs, index);
}

static int by_time(const void *left, const void *right)
{
    const struct node *a = left, *b = right;
    int order = OPG_COMPARE(a->edge.event.time, b->edge.event.time);
    return order ? order : OPG_COMPARE(a->order, b->order);
}

void opg_pairs_finish(struct opg_pairs *pairs)
{
    opg_map_clear(&pairs->tops);
    OPG_VEC_SORT(pairs->nodes, by_time);
    struct node *nodes = pairs->nodes.items;
    for (uint32_t i = 0; i < pairs->nodes.count; i++) {
        if (nodes[i].in_use && nodes[i].edge.event.type == OPG_EVENT_BEGIN)
            push(pairs, i);
        else if (nodes[i].in_use && !close_top(pairs, &nodes[i].edge))
            pairs->catalog->health.bad_records++;
    }
    for (size_t i = 0; i < pairs->nodes.count; i++)
        if (nodes[i].in_use && nodes[i].edge.event.type == OPG_EVENT_BEGIN)
            pairs->emit(pairs->context, &nodes[i].edge);
}
