#include "recorder/schedule.h"

#include <sched.h>

#include "base/map.h"
#include "base/vec.h"
#include "recorder/session.h"
#include "recorder/ticks.h"

/* Whoever finds it busy skips a turn, so a step never waits. */
static _Atomic bool busy;

static struct schedule {
    struct opg_plan plan; /* of this round of `stride` windows */
    bool by_time;
    uint32_t window, chosen;
    uint32_t steps_left; /* in this window */
    unsigned shed_now;
    int64_t window_end_ns;
    int64_t last_step_ns, longest_step_ns;
} schedule;

static void log_window(struct opg_header *header, struct opg_plan plan, int64_t now_ns)
{
    uint32_t count = atomic_load_explicit(&header->window_count, memory_order_relaxed);
    struct opg_sample *window = &header->windows[count % OPG_WINDOWS_KEPT];
    window->start_ns = now_ns;
    window->shed = plan.shed;
    window->weight = plan.shed ? plan.stride : 1;
    window->end_ns = 0;
    atomic_store_explicit(&header->window_count, count + 1, memory_order_release);
}

static void end_window(struct opg_header *header, int64_t now_ns)
{
    uint32_t count = atomic_load_explicit(&header->window_count, memory_order_relaxed);
    if (count)
        header->windows[(count - 1) % OPG_WINDOWS_KEPT].end_ns = now_ns;
}

static void next_window(struct opg_header *header, struct opg_plan plan, bool by_time,
                        int64_t now_ns)
{
    if (++schedule.window >= schedule.plan.stride || !plan.shed || by_time != schedule.by_time) {
        schedule.plan = plan;
        schedule.by_time = by_time;
        schedule.window = 0;
        schedule.chosen = (uint32_t)(opg_hash_mix(opg_hash_mix(opg_counter_ticks(), 1), 2) %
                                     OPG_MAX(plan.stride, 1));
    }
    schedule.steps_left = schedule.plan.steps;
    schedule.window_end_ns = now_ns + OPG_MAX(schedule.plan.window_ms, 1) * OPG_MILLISECOND;
    unsigned shed = schedule.window == schedule.chosen || !plan.shed ? 0 : schedule.plan.shed;
    if (shed && !schedule.shed_now && !header->window_count)
        log_window(header, (struct opg_plan){0}, header->start_ns);
    if (!schedule.shed_now)
        end_window(header, now_ns);
    if (!shed)
        log_window(header, schedule.plan, now_ns);
    if (shed == schedule.shed_now)
        return;
    opg_session_shed(shed & OPG_GATE_SOURCES & ~OPG_SOURCE_BIT(OPG_SOURCE_SCOPES));
    schedule.shed_now = shed;
    header->switching_ns += (uint64_t)(opg_monotonic_ns() - now_ns);
    header->switches++;
}

void opg_schedule_step(struct opg_header *header)
{
    if (atomic_exchange_explicit(&busy, true, memory_order_acquire))
        return;
    struct opg_plan plan = atomic_load_explicit(&header->plan, memory_order_relaxed);
    int64_t now_ns = opg_monotonic_ns();
    int64_t step_ns = schedule.last_step_ns ? now_ns - schedule.last_step_ns : 0;
    schedule.longest_step_ns = OPG_MAX(step_ns, schedule.longest_step_ns / 16 * 15);
    schedule.last_step_ns = now_ns;
    if (schedule.steps_left > 1 && plan.shed && !schedule.by_time)
        schedule.steps_left--;
    else if (plan.shed || schedule.plan.shed)
        next_window(header, plan, false, now_ns);
    atomic_store_explicit(&busy, false, memory_order_release);
}

int64_t opg_schedule_time(struct opg_header *header, int64_t now_ns)
{
    if (atomic_exchange_explicit(&busy, true, memory_order_acquire))
        return now_ns + OPG_MILLISECOND;
    struct opg_plan plan = atomic_load_explicit(&header->plan, memory_order_relaxed);
    bool stepping = schedule.last_step_ns &&
                    now_ns - schedule.last_step_ns < OPG_SECOND + 8 * schedule.longest_step_ns;
    bool mine = !stepping && (plan.shed || schedule.plan.shed);
    if (mine && now_ns >= schedule.window_end_ns)
        next_window(header, plan, true, now_ns);
    int64_t wake_ns = mine ? schedule.window_end_ns : INT64_MAX;
    atomic_store_explicit(&busy, false, memory_order_release);
    return wake_ns;
}

void opg_schedule_reset(void)
{
    while (atomic_exchange(&busy, true))
        sched_yield();
    schedule = (struct schedule){0};
    busy = false;
}

void opg_schedule_after_fork(void)
{
    busy = false;
    opg_schedule_reset();
}
