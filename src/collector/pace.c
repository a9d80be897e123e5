#include "collector/pace.h"

#include "base/vec.h"

enum {
    STEPS_FOR_A_BASELINE = 8,
    MADS_FOR_SIX_DEVIATIONS = 9
};

void opg_pace_add(struct opg_pace *pace, int64_t number, int64_t start_ns, int64_t duration_ns)
{
    pace->durations_ns[pace->count++ % OPG_PACE_STEPS] = duration_ns;
    pace->number = number;
    pace->start_ns = start_ns;
    pace->end_ns = start_ns + duration_ns;
}

static int64_t median_distance(const struct opg_pace *pace, int64_t from_ns)
{
    int64_t distances[OPG_PACE_STEPS] = {0};
    size_t count = OPG_MIN(pace->count, OPG_PACE_STEPS);
    for (size_t i = 0; i < count; i++)
        distances[i] = llabs(pace->durations_ns[i] - from_ns);
    qsort(distances, count, sizeof *distances, opg_by_leading_int64);
    return distances[count / 2];
}

int64_t opg_pace_usual_ns(const struct opg_pace *pace)
{
    return median_distance(pace, 0);
}

bool opg_pace_is_slow(const struct opg_pace *pace, int64_t duration_ns, int64_t excess_ns)
{
    if (pace->count < STEPS_FOR_A_BASELINE || duration_ns < excess_ns)
        return false;
    int64_t usual_ns = opg_pace_usual_ns(pace), over_ns = duration_ns - usual_ns;
    return over_ns >= excess_ns && over_ns >= usual_ns / 2 &&
           over_ns / MADS_FOR_SIX_DEVIATIONS >= median_distance(pace, usual_ns);
}
