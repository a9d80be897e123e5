#include "model/nester.h"

#define NEVER INT64_MAX
#define NESTING_KINDS                                                                              \
    (OPG_KIND_BIT(OPG_KIND_SCOPE) | OPG_KIND_BIT(OPG_KIND_OP) | OPG_KIND_BIT(OPG_KIND_API) |       \
     OPG_KIND_BIT(OPG_KIND_DELEGATE))

enum {
    ROUND_EVENTS = 4096
};

struct opg_nester_track {
    uint32_t track;
    bool is_thread;
    uint64_t ordinal;
    OPG_VEC(int64_t) ends;
    OPG_VEC(struct opg_event) events;
    OPG_VEC(struct opg_attr) attrs;
};

static struct opg_nester_track *state_of(struct opg_nester *nester, uint32_t track)
{
    if (!nester->tracks.count || nester->tracks.items[nester->latest].track != track) {
        const uint32_t *known = opg_map_find(&nester->by_track, 0, track);
        nester->latest = known ? *known : (uint32_t)nester->tracks.count;
        struct opg_nester_track added = {.track = track,
                                         .is_thread = nester->catalog->tracks.items[track].type ==
                                                      OPG_TRACK_THREAD};
        if (!known && (!OPG_VEC_PUSH(nester->tracks, added) ||
                       !opg_map_put(&nester->by_track, 0, track, nester->latest)))
            return NULL;
    }
    return &nester->tracks.items[nester->latest];
}

static bool end_until(struct opg_nester_track *state, int64_t time)
{
    while (state->ends.count && state->ends.items[state->ends.count - 1] <= time) {
        struct opg_event end = {.time = state->ends.items[--state->ends.count],
                                .ordinal = state->ordinal++,
                                .type = OPG_EVENT_END};
        if (!OPG_VEC_PUSH(state->events, end))
            return false;
    }
    return true;
}

static int hand_over(struct opg_nester *nester, struct opg_nester_track *state, int64_t time,
                     struct opg_error *error)
{
    if (!end_until(state, time))
        return opg_fail_memory(error);
    struct opg_batch batch = {.track = state->track,
                              .events = state->events.items,
                              .count = state->events.count,
                              .attrs = state->attrs.items};
    state->events.count = state->attrs.count = 0;
    if (batch.count)
        return nester->sink->batch(nester->sink->context, &batch, error);
    /* A quiet track gives its buffers back, since there may be thousands. */
    OPG_VEC_FREE(state->events);
    OPG_VEC_FREE(state->attrs);
    return 0;
}

/* Threads go first, so that launches mostly come before their work. */
static int end_round(struct opg_nester *nester, int64_t time, struct opg_error *error)
{
    int status = 0;
    for (int threads = 1; threads >= 0; threads--)
        for (size_t i = 0; !status && i < nester->tracks.count; i++)
            if (nester->tracks.items[i].is_thread == threads)
                status = hand_over(nester, &nester->tracks.items[i], time, error);
    nester->held = 0;
    return status;
}

static bool nest(struct opg_nester_track *state, struct opg_event *event)
{
    bool open = event->type == OPG_EVENT_BEGIN;
    if (!open && event->type != OPG_EVENT_SPAN)
        return true;
    int64_t end = open ? NEVER : event->time + event->duration;
    size_t depth = state->ends.count;
    bool fits = state->is_thread && (OPG_KIND_BIT(event->kind) & NESTING_KINDS) &&
                depth < OPG_DEPTH_MAX && (!depth || end <= state->ends.items[depth - 1]);
    if (!fits && !open)
        return true;
    event->type = fits ? OPG_EVENT_BEGIN : OPG_EVENT_UNFINISHED;
    event->duration = 0;
    return !fits || OPG_VEC_PUSH(state->ends, end);
}

int opg_nester_add(struct opg_nester *nester, uint32_t track, struct opg_event event,
                   const struct opg_attr *attrs, struct opg_error *error)
{
    struct opg_nester_track *state = state_of(nester, track);
    if (!state || !end_until(state, event.time) || !nest(state, &event))
        return opg_fail_memory(error);
    event.ordinal = state->ordinal++;
    event.first_attr = (uint32_t)state->attrs.count;
    if (!OPG_VEC_APPEND(state->attrs, attrs, event.attr_count) ||
        !OPG_VEC_PUSH(state->events, event))
        return opg_fail_memory(error);
    if (++nester->held < ROUND_EVENTS + nester->tracks.count)
        return 0;
    return end_round(nester, event.time, error);
}

int opg_nester_finish(struct opg_nester *nester, struct opg_error *error)
{
    return end_round(nester, NEVER - 1, error);
}

void opg_nester_free(struct opg_nester *nester)
{
    for (size_t i = 0; i < nester->tracks.count; i++) {
        free(nester->tracks.items[i].ends.items);
        free(nester->tracks.items[i].events.items);
        free(nester->tracks.items[i].attrs.items);
    }
    free(nester->tracks.items);
    opg_map_free(&nester->by_track);
}
