#include "collector/estimator.h"

enum {
    WINDOWS_MAX = 4096,
    TALLIES_MAX = 65536
};

struct opg_tally {
    struct opg_estimate unseen;   /* since the last take */
    uint64_t window;              /* the latest that it was seen in, counting from 1 */
    uint32_t weight;              /* of that window */
    double total_ns, previous_ns; /* in that window, and in the one just before */
};

struct opened {
    int64_t start_ns;
    uint32_t name, kind;
};

struct opg_tally_stack {
    OPG_VEC(struct opened) scopes;
};

static struct opg_observed_window window_from(const struct opg_sample *sample, int64_t offset_ns)
{
    int64_t start_ns = sample->start_ns, end_ns = sample->end_ns;
    uint32_t weight = sample->weight;
    return (struct opg_observed_window){opg_add_ns(start_ns, offset_ns),
                                        end_ns ? opg_add_ns(end_ns, offset_ns) : INT64_MAX,
                                        sample->shed, OPG_MAX(weight, 1)};
}

void opg_estimator_read_windows(struct opg_estimator *estimator, const struct opg_header *header,
                                int64_t unix_offset_ns)
{
    uint32_t count = atomic_load_explicit(&header->window_count, memory_order_acquire);
    uint32_t next = count - OPG_MIN(count - estimator->windows_read, OPG_WINDOWS_KEPT - 1);
    if (estimator->windows.count && next == estimator->windows_read)
        estimator->windows.items[estimator->windows.count - 1] =
            window_from(&header->windows[(next - 1) % OPG_WINDOWS_KEPT], unix_offset_ns);
    if (estimator->windows.count > WINDOWS_MAX) {
        estimator->forgotten += WINDOWS_MAX / 2;
        estimator->windows.count -= WINDOWS_MAX / 2;
        memmove(estimator->windows.items, estimator->windows.items + WINDOWS_MAX / 2,
                estimator->windows.count * sizeof *estimator->windows.items);
    }
    for (; next != count; next++) {
        struct opg_observed_window window =
            window_from(&header->windows[next % OPG_WINDOWS_KEPT], unix_offset_ns);
        estimator->has_shed |= window.weight > 1;
        estimator->failed |= !OPG_VEC_PUSH(estimator->windows, window);
    }
    estimator->windows_read = count;
}

/* The last that starts by then, or NULL. */
static const struct opg_observed_window *window_at(const struct opg_estimator *self, int64_t time)
{
    size_t low = 0, high = self->windows.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (self->windows.items[middle].start_ns <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &self->windows.items[low - 1] : NULL;
}

bool opg_estimator_saw(const struct opg_estimator *estimator, int64_t time)
{
    const struct opg_observed_window *window = window_at(estimator, time);
    return !window || time < window->end_ns;
}

static double variance_between(double a_ns, double b_ns, double weight)
{
    return weight * (weight - 1) * (a_ns - b_ns) * (a_ns - b_ns) / 2;
}

/* A window in which the name is absent counts as 0, and so does the end of the run. */
static void move_to_window(struct opg_tally *tally, uint64_t window, uint32_t weight)
{
    bool adjacent = window == tally->window + 1;
    tally->unseen.variance += variance_between(tally->total_ns, tally->previous_ns, tally->weight);
    if (!adjacent)
        tally->unseen.variance += variance_between(tally->total_ns, 0, tally->weight);
    tally->previous_ns = adjacent ? tally->total_ns : 0;
    tally->total_ns = 0;
    tally->window = window;
    tally->weight = weight;
}

static struct opg_tally *tally_of(struct opg_estimator *self, uint32_t kind, uint32_t name)
{
    const uint32_t *known = opg_map_find(&self->tally_index, kind, name);
    if (known || self->tallies.count == TALLIES_MAX)
        return known ? &self->tallies.items[*known] : NULL;
    uint32_t index = (uint32_t)self->tallies.count;
    self->failed |=
        !OPG_VEC_PUSH(self->tallies, (struct opg_tally){.unseen = {.kind = kind, .name = name}}) ||
        !opg_map_put(&self->tally_index, kind, name, index);
    return self->failed ? NULL : &self->tallies.items[index];
}

static void count(struct opg_estimator *self, struct opened what, int64_t duration_ns)
{
    unsigned source = what.kind == OPG_KIND_OP             ? OPG_SOURCE_OPERATORS
                      : what.kind == OPG_KIND_API          ? OPG_SOURCE_API
                      : opg_kind_is_device_work(what.kind) ? OPG_SOURCE_DEVICE
                                                           : OPG_SOURCE_SCOPES;
    const struct opg_observed_window *window =
        source == OPG_SOURCE_SCOPES ? NULL : window_at(self, what.start_ns);
    if (!window || window->weight == 1 || !(window->shed & OPG_SOURCE_BIT(source)))
        return;
    struct opg_tally *tally = tally_of(self, what.kind, what.name);
    if (!tally)
        return;
    uint64_t number = self->forgotten + (uint64_t)(window - self->windows.items) + 1;
    if (number > tally->window)
        move_to_window(tally, number, window->weight);
    tally->total_ns += (double)duration_ns;
    tally->unseen.count += window->weight - 1;
    tally->unseen.total_ns += (window->weight - 1) * (double)duration_ns;
}

static struct opg_tally_stack *stack_of(struct opg_estimator *self, uint32_t track)
{
    const uint32_t *known = opg_map_find(&self->stack_index, 0, track);
    uint32_t index = known ? *known : (uint32_t)self->stacks.count;
    self->failed |= !OPG_VEC_REACH(self->stacks, index) ||
                    (!known && !opg_map_put(&self->stack_index, 0, track, index));
    return self->failed ? NULL : &self->stacks.items[index];
}

void opg_estimator_add(struct opg_estimator *estimator, const struct opg_batch *batch)
{
    struct opg_tally_stack *stack = estimator->has_shed ? stack_of(estimator, batch->track) : NULL;
    for (size_t i = 0; stack && i < batch->count; i++) {
        const struct opg_event *event = &batch->events[i];
        struct opened opened = {event->time, event->name, event->kind};
        if (event->type == OPG_EVENT_BEGIN) {
            estimator->failed |= !OPG_VEC_PUSH(stack->scopes, opened);
        } else if (event->type == OPG_EVENT_SPAN) {
            count(estimator, opened, event->duration);
        } else if (event->type == OPG_EVENT_END && stack->scopes.count) {
            opened = stack->scopes.items[--stack->scopes.count];
            count(estimator, opened, event->time - opened.start_ns);
        } else if (event->type == OPG_EVENT_ABANDON) {
            stack->scopes.count -= stack->scopes.count > 0;
        }
    }
}

bool opg_estimator_take(struct opg_estimator *estimator, bool last, struct opg_summary *period)
{
    for (size_t i = 0; i < estimator->tallies.count; i++) {
        struct opg_tally *tally = &estimator->tallies.items[i];
        if (last)
            move_to_window(tally, 0, 1);
        if (tally->unseen.count || tally->unseen.variance)
            estimator->failed |= !opg_summary_add_estimate(period, tally->unseen);
        tally->unseen.count = tally->unseen.total_ns = tally->unseen.variance = 0;
    }
    return !estimator->failed;
}

void opg_estimator_free(struct opg_estimator *estimator)
{
    for (size_t i = 0; i < estimator->stacks.count; i++)
        free(estimator->stacks.items[i].scopes.items);
    free(estimator->stacks.items);
    free(estimator->windows.items);
    free(estimator->tallies.items);
    opg_map_free(&estimator->tally_index);
    opg_map_free(&estimator->stack_index);
}
