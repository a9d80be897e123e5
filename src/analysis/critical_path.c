/* Walks back from the step's end. A thread leads to the device at a wait; device work leads to
 * whichever came last of its launch and the work before it. */
#include "analysis/critical_path.h"

#include <math.h>

#include "analysis/steps.h"

enum {
    NEIGHBOURS = 256,      /* how far back to look for the work that ended last */
    SAME_STREAM_NS = 10000 /* work this close behind its own stream's was waiting for that */
};

struct walk {
    const struct opg_activity *activity;
    struct opg_critical_path *path;
    struct opg_map index;
    bool has_device, failed;
    int64_t time;                /* all after it is accounted for */
    const struct opg_work *work; /* where the walk is; if NULL, it is on `thread` */
    uint32_t thread;
};

static void go_back(struct walk *walk, int64_t time, uint32_t track, uint32_t name)
{
    int64_t ns = walk->time - OPG_MAX(time, walk->path->moment.range.start);
    if (ns <= 0)
        return;
    walk->time -= ns;
    const uint32_t *known = opg_map_find(&walk->index, track, name);
    if (known && walk->path->parts.items)
        walk->path->parts.items[*known].ns += ns;
    else
        walk->failed |=
            !OPG_VEC_PUSH(walk->path->parts, (struct opg_path_part){track, name, ns}) ||
            !opg_map_put(&walk->index, track, name, (uint32_t)walk->path->parts.count - 1);
}

/* Of the first `count`, the work that ended last by `time`, on `track` if that is close. */
static const struct opg_work *last_ended(const struct opg_activity *activity, size_t count,
                                         int64_t time, uint32_t track)
{
    const struct opg_work *last = NULL;
    for (size_t i = count; i && count - i < NEIGHBOURS; i--) {
        const struct opg_work *work = &activity->work.items[i - 1];
        if (work->track == track && time - work->end < SAME_STREAM_NS)
            return work;
        if (work->end <= time && (!last || work->end > last->end))
            last = work;
    }
    return last;
}

static void leave_work(struct walk *walk)
{
    const struct opg_activity *activity = walk->activity;
    const struct opg_work *work = walk->work;
    const struct opg_host_span *call = opg_launch_of(activity, work);
    go_back(walk, work->start, work->track, work->name);
    walk->work =
        last_ended(activity, (size_t)(work - activity->work.items), work->start, work->track);
    if (call && (!walk->work || walk->work->end < OPG_MIN(call->end, work->start))) {
        walk->work = NULL;
        walk->thread = work->thread;
    }
    go_back(walk, walk->work ? walk->work->end : call ? call->end : INT64_MIN, work->track, 0);
}

/* The innermost span open just before `time`; `since` is when the answer last changed. */
static const struct opg_host_span *span_before(const struct opg_thread *thread, int64_t time,
                                               int64_t *since)
{
    size_t begun = OPG_COUNT_BEFORE(thread->spans, time);
    const struct opg_host_span *span = begun ? &thread->spans.items[begun - 1] : NULL;
    *since = span ? span->start : INT64_MIN;
    for (; span && span->end < time; span = opg_thread_span(thread, span->parent))
        *since = OPG_MAX(*since, span->end);
    return span;
}

/* A main thread that sleeps while another launches, as in a backward pass, is waiting for it. */
static uint32_t latest_launcher(const struct walk *walk, int64_t *since)
{
    for (uint32_t i = 0; i < walk->activity->threads.count; i++) {
        const struct opg_thread *thread = &walk->activity->threads.items[i];
        size_t begun = OPG_COUNT_BEFORE(thread->spans, walk->time);
        if (i == walk->thread || !thread->launches || !begun ||
            thread->spans.items[begun - 1].start <= *since)
            continue;
        if (span_before(thread, walk->time, since))
            *since = walk->time;
        return i;
    }
    return walk->thread;
}

static void leave_span(struct walk *walk)
{
    const struct opg_activity *activity = walk->activity;
    const struct opg_thread *thread = &activity->threads.items[walk->thread];
    int64_t since;
    const struct opg_host_span *span = span_before(thread, walk->time, &since);
    const struct opg_host_span *place = span ? opg_thread_span(thread, span->owner) : NULL;
    if (span && walk->has_device &&
        (span->role == OPG_ROLE_WAIT || span->role == OPG_ROLE_PAGEABLE)) {
        const struct opg_work *awaited = last_ended(
            activity, OPG_COUNT_BEFORE(activity->work, walk->time), walk->time, OPG_NONE);
        if (awaited && awaited->end > since) {
            walk->work = awaited;
            since = awaited->end;
        }
    } else if (walk->thread == activity->main_thread && (!span || span->kind == OPG_KIND_SCOPE)) {
        walk->thread = latest_launcher(walk, &since);
    } else if (!span) {
        int64_t main_since;
        span_before(&activity->threads.items[activity->main_thread], walk->time, &main_since);
        if (main_since >= since) {
            walk->thread = activity->main_thread;
            return;
        }
    }
    go_back(walk, since, thread->track, place ? place->name : 0);
}

static struct opg_moment typical_step(const struct opg_worker *worker)
{
    struct opg_moment moment = {worker, OPG_NO_STEP, worker->extent};
    double nearest = INFINITY;
    for (size_t i = 0; i < worker->steps.count; i++) {
        const struct opg_step_use *step = &worker->steps.items[i];
        double distance = fabs(opg_step_ns(step) - worker->median_ns);
        if (opg_step_is_examined(step) && distance < nearest) {
            nearest = distance;
            moment = (struct opg_moment){worker, step->number, opg_step_range(step)};
        }
    }
    return moment;
}

/* If the device is still at work when the step ends, it is the device that sets the pace. */
static const struct opg_work *work_at_end(const struct walk *walk)
{
    size_t count = walk->has_device ? OPG_COUNT_BEFORE(walk->activity->work, walk->time) : 0;
    const struct opg_work *last = last_ended(walk->activity, count, INT64_MAX, OPG_NONE);
    bool no_host = walk->activity->main_thread == OPG_NONE;
    return last && (no_host || last->end > walk->time - SAME_STREAM_NS) ? last : NULL;
}

static int costliest_first(const void *a, const void *b)
{
    return OPG_COMPARE(((const struct opg_path_part *)b)->ns,
                       ((const struct opg_path_part *)a)->ns);
}

int opg_find_critical_path(const struct opg_analysis *analysis, struct opg_critical_path *path,
                           struct opg_error *error)
{
    *path = (struct opg_critical_path){.moment = {.step = OPG_NO_STEP}};
    if (!analysis->workers.count || analysis->estimated || analysis->filtered)
        return 0;
    const struct opg_worker *worker =
        analysis->straggler ? analysis->straggler : analysis->workers.items;
    path->moment = typical_step(worker);
    struct walk walk = {.activity = worker->activity,
                        .path = path,
                        .has_device = worker->use,
                        .time = path->moment.range.end,
                        .thread = worker->activity->main_thread};
    walk.work = work_at_end(&walk);
    if (walk.work)
        go_back(&walk, walk.work->end, walk.work->track, 0);
    while (walk.time > path->moment.range.start && (walk.work || walk.thread != OPG_NONE))
        (walk.work ? leave_work : leave_span)(&walk);
    opg_map_free(&walk.index);
    OPG_VEC_SORT(path->parts, costliest_first);
    return walk.failed ? opg_fail_memory(error) : 0;
}
