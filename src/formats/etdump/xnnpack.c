#include "formats/etdump/xnnpack.h"

enum {
    PREFIXES_MAX = 6
};

/* Lowering turns members of one family into each other: a 1x1 convolution is fully connected. */
static const struct family {
    const char *events[PREFIXES_MAX], *operators[PREFIXES_MAX];
} families[] = {
    {{"Convolution ", "Deconvolution ", "Fully Connected ", "Dynamic Fully Connected ",
      "Batch Matrix Multiply "},
     {"aten.convolution.", "aten.linear.", "aten.addmm.", "aten.mm.", "aten.bmm."}},
    {{"Add "}, {"aten.add."}},
    {{"Subtract "}, {"aten.sub."}},
    {{"Multiply "}, {"aten.mul."}},
    {{"Divide "}, {"aten.div."}},
    {{"Mean "}, {"aten.mean."}},
    {{"Softmax "}, {"aten._softmax."}},
    {{"Max Pooling "}, {"aten.max_pool2d"}},
    {{"Average Pooling "}, {"aten.avg_pool2d."}},
    {{"Resize Bilinear "}, {"aten.upsample_bilinear2d."}},
    {{"Constant Pad "}, {"aten.constant_pad_nd."}},
    {{"Sigmoid "}, {"aten.sigmoid."}},
    {{"Tanh "}, {"aten.tanh."}},
    {{"GELU ", "ApproxGELU "}, {"aten.gelu."}},
    {{"HardSwish "}, {"aten.hardswish."}},
};

static bool starts_with_any(const char *name, const char *const *prefixes)
{
    for (size_t i = 0; i < PREFIXES_MAX && prefixes[i]; i++)
        if (!strncmp(name, prefixes[i], strlen(prefixes[i])))
            return true;
    return false;
}

/* Whether the family's events and operators pair off. Only if `keep` do the events learn of it. */
static bool pair_off(const struct family *family, const struct opg_sites *sites,
                     const struct opg_site *call, struct opg_site **events, size_t count, bool keep)
{
    size_t end = call->first + call->count;
    for (size_t event = 0, at = call->first;; event++, at++) {
        while (event < count && !starts_with_any(events[event]->name, family->events))
            event++;
        while (at < end && !starts_with_any(sites->operators.items[at].name, family->operators))
            at++;
        if (event == count || at == end)
            return event == count && at == end;
        if (keep) {
            events[event]->match = OPG_MATCHED_BY_ORDER;
            events[event]->first = at;
            events[event]->count = 1;
        }
    }
}

bool opg_xnnpack_match(const struct opg_sites *sites, const struct opg_site *call,
                       struct opg_site **events, size_t count)
{
    for (const struct family *family = families; family < families + OPG_COUNT(families); family++)
        if (pair_off(family, sites, call, events, count, false))
            pair_off(family, sites, call, events, count, true);
        else if (family == families && count) /* these alone are never fused away */
            return false;
    return true;
}
