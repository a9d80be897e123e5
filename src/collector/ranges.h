/* Pairs the halves of ranges. They may be in different queues, so either may be read first. */
#ifndef OPG_COLLECTOR_RANGES_H
#define OPG_COLLECTOR_RANGES_H

#include "collector/texts.h"

#define OPG_OPEN_RANGES_MAX 262144

struct opg_half {
    uint64_t id;
    int64_t time;
    struct opg_attr *attrs;
    uint32_t name;
    uint16_t attr_count;
    bool is_start;
};

/* Set `texts` and zero the rest. */
struct opg_ranges {
    struct opg_texts *texts;
    OPG_VEC(struct opg_half) halves;
    struct opg_map by_id;
    size_t ends;
};

/* The half that waits under this id, or NULL. */
struct opg_half *opg_ranges_find(const struct opg_ranges *ranges, uint64_t id);
/* Copies the half and its arguments. False when there is no room. */
bool opg_ranges_add(struct opg_ranges *ranges, struct opg_half half);
/* The last half takes its place. */
void opg_ranges_remove(struct opg_ranges *ranges, struct opg_half *half);
/* Forgets the ends before `time`, whose starts were in no queue of this recording. */
void opg_ranges_forget_ends(struct opg_ranges *ranges, int64_t time);
void opg_ranges_free(struct opg_ranges *ranges);

#endif
