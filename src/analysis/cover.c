#include "analysis/cover.h"

bool opg_cover_add(struct opg_cover *cover, int64_t start, int64_t end)
{
    struct opg_cover_piece *last = cover->count ? &cover->items[cover->count - 1] : NULL;
    if (last && start <= last->end) {
        last->end = OPG_MAX(last->end, end);
        return true;
    }
    struct opg_cover_piece piece = {start, end,
                                    last ? last->before + (last->end - last->start) : 0};
    return OPG_VEC_PUSH(*cover, piece);
}

static int64_t length_before(const struct opg_cover *cover, int64_t time)
{
    size_t begun = OPG_COUNT_BEFORE(*cover, time);
    if (!begun)
        return 0;
    const struct opg_cover_piece *piece = &cover->items[begun - 1];
    return piece->before + (OPG_MIN(piece->end, time) - piece->start);
}

double opg_cover_within(const struct opg_cover *cover, struct opg_range range)
{
    return (double)(length_before(cover, range.end) - length_before(cover, range.start));
}
