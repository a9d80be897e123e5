#include "analysis/ranks.h"

#include <math.h>

#include "analysis/breakdown.h"
#include "analysis/statistics.h"
#include "analysis/steps.h"

/* Clocks in one cluster do not differ by this much. */
static const int64_t JOBS_APART_NS = 600000000000;

/* As a Kineto trace declares it; else 0. */
static long world_size_of(const struct opg_catalog *catalog, uint32_t process)
{
    static const char key[] = "\"world_size\":";
    const struct opg_attr *info =
        opg_catalog_get(catalog, OPG_OWNER_PROCESS, process, -1, "chrome.distributedInfo");
    if (!info || !opg_attr_is_string(info))
        return 0;
    const char *found = strstr(opg_catalog_text(catalog, (uint32_t)info->u).data, key);
    return found ? strtol(found + strlen(key), NULL, 10) : 0;
}

static struct opg_range run_of(const struct opg_worker *worker)
{
    size_t count = worker->steps.count;
    if (count)
        return (struct opg_range){worker->steps.items->start, worker->steps.items[count - 1].end};
    return worker->use ? (struct opg_range){worker->use->first_ns, worker->use->last_ns}
                       : worker->activity->window;
}

static const char *why_foreign(const struct opg_catalog *catalog, const struct opg_worker *first,
                               const struct opg_worker *worker)
{
    long size = world_size_of(catalog, first->process);
    long own_size = world_size_of(catalog, worker->process);
    struct opg_range run = run_of(first), own_run = run_of(worker);
    if (size && own_size && size != own_size)
        return "their world sizes differ";
    if (own_run.start - run.end > JOBS_APART_NS || run.start - own_run.end > JOBS_APART_NS)
        return "they ran more than ten minutes apart";
    return NULL;
}

static void state_missing(struct opg_analysis *analysis, size_t count)
{
    const struct opg_worker *workers = analysis->workers.items;
    long size =
        OPG_MAX(world_size_of(analysis->catalog, workers->process), workers[count - 1].rank + 1L);
    size_t first = 0;
    while (first < count && (size_t)workers[first].rank == first)
        first++;
    if ((size_t)size > count)
        opg_analysis_limit(analysis,
                           "%ld of %ld ranks are missing, first rank %zu, and the one that holds "
                           "the others up may be among them.",
                           size - (long)count, size, first);
}

void opg_check_ranks(struct opg_analysis *analysis)
{
    const struct opg_worker *workers = analysis->workers.items;
    size_t count = analysis->workers.count;
    if (count > 1 && workers[count - 1].rank < 0) {
        opg_analysis_limit(analysis, "Not every process has a rank, so they are not compared.");
        return;
    }
    for (size_t i = 1; i < count; i++) {
        const char *why = why_foreign(analysis->catalog, workers, &workers[i]);
        if (why)
            opg_analysis_limit(analysis,
                               "Ranks %d and %d seem to be from different jobs, as %s. Ranks are "
                               "not compared.",
                               workers->rank, workers[i].rank, why);
        else if (workers[i].rank == workers[i - 1].rank)
            opg_analysis_limit(analysis,
                               "Rank %d is repeated, so the files may be from different runs. "
                               "Ranks are not compared.",
                               workers[i].rank);
        else
            continue;
        return;
    }
    analysis->one_job = count > 1;
    if (count && workers->rank >= 0)
        state_missing(analysis, count);
}

/* The last rank to reach a collective spends the least time in it. That needs no common clock. */
static double usual_wait(struct opg_sample *waits)
{
    double median = opg_median(waits);
    return waits->count == 2 ? waits->items[1] : median;
}

/* The share of the steps in which the suspect was at least half as late as it is on the whole. */
static double constancy(struct opg_analysis *analysis, const struct opg_worker *suspect)
{
    struct opg_sample waits = {0};
    double compared = 0, late = 0;
    for (size_t s = 0; s < suspect->steps.count; s++) {
        const struct opg_step_use *own = &suspect->steps.items[s];
        waits.count = 0;
        for (size_t i = 0; opg_step_is_examined(own) && i < analysis->workers.count; i++) {
            const struct opg_step_use *step =
                opg_step_numbered(&analysis->workers.items[i], own->number);
            if (step && step->observed)
                OPG_ANALYSIS_PUSH(analysis, waits, step->split.collectives);
        }
        compared += waits.count > 1;
        late +=
            waits.count > 1 && usual_wait(&waits) - own->split.collectives > suspect->late_ns / 2;
    }
    free(waits.items);
    return compared ? late / compared : 1;
}

void opg_find_straggler(struct opg_analysis *analysis)
{
    if (!analysis->one_job || analysis->estimated)
        return;
    struct opg_sample waits = {0};
    struct opg_worker *workers = analysis->workers.items, *latest = workers;
    for (size_t i = 0; i < analysis->workers.count; i++)
        OPG_ANALYSIS_PUSH(analysis, waits, opg_typical_split(&workers[i]).collectives);
    double usual = usual_wait(&waits);
    bool all_communicate = waits.count && waits.items[0] > 0;
    free(waits.items);
    if (!all_communicate) {
        opg_analysis_limit(analysis, "Not every rank shows collectives, so none can be named as "
                                     "holding the others up.");
        return;
    }
    for (size_t i = 0; i < analysis->workers.count; i++) {
        workers[i].late_ns = fmax(usual - opg_typical_split(&workers[i]).collectives, 0);
        if (workers[i].late_ns > latest->late_ns)
            latest = &workers[i];
    }
    bool few = latest->examined < OPG_STEPS_TO_COMPARE;
    if (few)
        opg_analysis_limit(analysis, "There are too few steps to tell a slow rank from bad luck.");
    if (latest->late_ns >= (few ? 0.2 : 0.08) * opg_typical_split(latest).total &&
        constancy(analysis, latest) >= 0.75)
        analysis->straggler = latest;
}
