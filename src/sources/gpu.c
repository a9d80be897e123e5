#include "sources/gpu.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/vec.h"
#include "opglass_gpu.h"
#include "recorder/ticks.h"

enum {
    CALL_DEPTH_MAX = 4,
    PATIENCE_MS = 2000
};

static _Atomic(const struct opg_gpu_source *) source;
static _Atomic bool wanted, yielded, takes_calls;
static _Atomic uint32_t calls_in_flight;
/* Whoever raises this from 0 makes the changes for the others too, and alone writes the rest. */
static _Atomic uint32_t notices;
static _Atomic bool held, refused;
static bool calls_on, work_on;

static _Thread_local struct {
    uint32_t depth, names[CALL_DEPTH_MAX];
    uint64_t correlation; /* of the outermost */
} open_calls;

static void set_blind(bool blind)
{
    opg_source_blind(OPG_SOURCE_API, blind);
    opg_source_blind(OPG_SOURCE_DEVICE, blind);
}

/* Calls stay hooked while one is in flight, or its exit would never come. */
static void apply(const struct opg_gpu_source *gpu)
{
    bool hold = !gpu->acquire || (!yielded && opg_is_recording());
    if (hold && !held && !refused) {
        held = !gpu->acquire || gpu->acquire();
        refused = !held;
        set_blind(refused);
    }
    refused = refused && hold;
    bool on = held && hold && wanted;
    takes_calls = on;
    if (on && !work_on)
        gpu->trace_work(work_on = true);
    if (on != calls_on && (on || !calls_in_flight))
        gpu->trace_calls(calls_on = on);
    if (!on && work_on && !calls_on)
        gpu->trace_work(work_on = false);
    if (held && !hold && !calls_on) {
        gpu->flush(true);
        gpu->release();
        held = false;
        set_blind(yielded);
    }
}

static void settle(void)
{
    const struct opg_gpu_source *gpu = source;
    if (gpu && notices++ == 0)
        for (uint32_t seen = 1; seen; seen = atomic_fetch_sub(&notices, seen) - seen)
            apply(gpu);
}

static void observe(void *context, bool is_wanted)
{
    (void)context;
    wanted = is_wanted;
    settle();
}

static void flush(void *context, bool force)
{
    const struct opg_gpu_source *gpu = context;
    if (source && held && !yielded)
        gpu->flush(force);
    settle();
}

/* A GPU runtime does not survive fork(). */
static void after_fork_in_child(void)
{
    source = NULL;
    takes_calls = false;
}

bool opg_gpu_start(const struct opg_gpu_source *gpu)
{
    const struct opg_gpu_source *none = NULL;
    if (!atomic_compare_exchange_strong(&source, &none, gpu))
        return false;
    pthread_atfork(NULL, NULL, after_fork_in_child);
    set_blind(yielded && gpu->acquire);
    opg_source_register(OPG_SOURCE_API, &(struct opg_source_hooks){.cost_ns = gpu->call_ns});
    opg_source_register(OPG_SOURCE_DEVICE,
                        &(struct opg_source_hooks){observe, flush, (void *)gpu, gpu->work_ns});
    return true;
}

bool opg_gpu_has_source(void)
{
    return source;
}

void opg_gpu_unavailable(const char *format, ...)
{
    char cause[512], message[600];
    va_list values;
    va_start(values, format);
    vsnprintf(cause, sizeof cause, format, values);
    va_end(values);
    snprintf(message, sizeof message, "The GPU was not traced: %s.", cause);
    opg_note(message);
    set_blind(true);
    if (!source) /* so that the trace knows that there was something to see */
        opg_source_register(OPG_SOURCE_DEVICE, &(struct opg_source_hooks){0});
}

static void wait_until_held_is(bool goal)
{
    for (int waited = 0; source && source->acquire && waited < PATIENCE_MS; waited++) {
        settle();
        if (!notices && (held == goal || refused || !opg_is_recording()))
            return;
        nanosleep(&(struct timespec){.tv_nsec = OPG_MILLISECOND}, NULL);
    }
}

void opg_gpu_yield(void)
{
    if (!atomic_exchange(&yielded, true) && source && source->acquire)
        opg_note("GPU tracing was handed to another profiler for a time, so it has a gap.");
    wait_until_held_is(false);
}

int opg_gpu_reclaim(void)
{
    yielded = false;
    refused = false;
    wait_until_held_is(true);
    return refused ? OPG_ESTATE : 0;
}

bool opg_gpu_call_matters(const char *name)
{
    static const char *const parts[] = {"Launch", "Memcpy", "Memset", "Synchronize",
                                        "Malloc", "Alloc",  "Free",   "WaitEvent"};
    /* These make no work of their own, or only come inside one that does. */
    if (*name == '_' || strstr(name, "Node") || strstr(name, "Allocation") ||
        strstr(name, "LaunchHostFunc"))
        return false;
    for (size_t i = 0; i < OPG_COUNT(parts); i++)
        if (strstr(name, parts[i]))
            return true;
    return false;
}

void opg_gpu_call_enter(uint32_t name, uint64_t correlation)
{
    uint32_t depth = open_calls.depth;
    if (depth == CALL_DEPTH_MAX || (depth && open_calls.correlation == correlation))
        return;
    calls_in_flight++;
    if (!takes_calls) {
        calls_in_flight--;
        return;
    }
    open_calls.correlation = depth ? open_calls.correlation : correlation;
    open_calls.names[open_calls.depth++] = name;
    opg_api_begin(name, correlation);
}

void opg_gpu_call_exit(uint32_t name, uint64_t correlation)
{
    uint32_t depth = open_calls.depth;
    if (!depth || open_calls.names[depth - 1] != name ||
        (depth == 1 && open_calls.correlation != correlation))
        return;
    opg_end();
    open_calls.depth--;
    calls_in_flight--;
}

int64_t opg_gpu_clock_offset(uint64_t (*read)(void))
{
    int64_t offset_ns = 0, narrowest_ns = INT64_MAX;
    for (int i = 0; i < 5; i++) {
        int64_t before = opg_monotonic_ns(), theirs = (int64_t)read();
        int64_t width_ns = opg_monotonic_ns() - before;
        if (theirs && width_ns < narrowest_ns) {
            narrowest_ns = width_ns;
            offset_ns = before + width_ns / 2 - theirs;
        }
    }
    return offset_ns;
}

int64_t opg_gpu_steady_offset(_Atomic int64_t *kept_ns, uint64_t (*read)(void))
{
    int64_t offset_ns = opg_gpu_clock_offset(read);
    if (llabs(offset_ns - *kept_ns) > OPG_MILLISECOND / 10)
        *kept_ns = offset_ns;
    return *kept_ns;
}
