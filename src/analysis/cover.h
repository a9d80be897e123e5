/* A union of ranges of time. A zeroed one is empty; free(cover.items) releases it. */
#ifndef OPG_ANALYSIS_COVER_H
#define OPG_ANALYSIS_COVER_H

#include "analysis/excerpt.h"

struct opg_cover_piece {
    int64_t start, end;
    int64_t before; /* the length of all earlier pieces */
};

struct opg_cover {
    struct opg_cover_piece *items;
    size_t count, capacity;
};

/* Ranges come in order of start. False when memory runs out. */
bool opg_cover_add(struct opg_cover *cover, int64_t start, int64_t end);
double opg_cover_within(const struct opg_cover *cover, struct opg_range range);

#endif
