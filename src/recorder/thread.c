#include "recorder/thread.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#define NO_GATE UINT64_MAX

static struct opg_thread unregistered = {.gate = NO_GATE};
_Thread_local struct opg_thread *opg_self = &unregistered;
static _Thread_local uint32_t thread_name;
/* An allocator that is itself instrumented would otherwise come back here for ever. */
static _Thread_local volatile bool registering;
static pthread_key_t exit_key;
static pthread_once_t exit_key_once = PTHREAD_ONCE_INIT;
static bool has_exit_key;

static void leave_region(struct opg_thread *self)
{
    if (self->region)
        opg_queue_close(&self->queue);
    opg_region_release(self->region);
    *self = (struct opg_thread){.gate = NO_GATE};
}

static void on_thread_exit(void *self)
{
    opg_self = &unregistered;
    leave_region(self);
    free(self);
}

static void create_exit_key(void)
{
    has_exit_key = !pthread_key_create(&exit_key, on_thread_exit);
}

static struct opg_thread *register_thread(void)
{
    struct opg_thread *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->gate = NO_GATE;
    pthread_once(&exit_key_once, create_exit_key);
    if (has_exit_key)
        pthread_setspecific(exit_key, self);
    return opg_self = self;
}

static struct opg_thread *join_region(void)
{
    struct opg_thread *self = opg_self == &unregistered ? register_thread() : opg_self;
    uint64_t gate;
    struct opg_region *region = opg_session_hold(&gate);
    if (!self) {
        if (region)
            opg_region_header(region)->sources[OPG_SOURCE_SCOPES].dropped_unknown++;
        opg_region_release(region);
        return NULL;
    }
    leave_region(self);
    if (!region)
        return NULL;
    self->region = region;
    self->gate = gate;
    opg_queue_open(&self->queue, &region->pool, thread_name);
    return self;
}

struct opg_thread *opg_thread_refresh(void)
{
    uint64_t gate = opg_gate;
    if (!(gate & OPG_GATE_OPEN) || registering)
        return NULL;
    if (OPG_GATE_SERIAL(gate) == OPG_GATE_SERIAL(opg_self->gate)) {
        opg_self->gate = gate;
        return opg_self;
    }
    int saved_errno = errno;
    registering = true;
    struct opg_thread *self = join_region();
    registering = false;
    errno = saved_errno;
    return self;
}

void opg_thread_hide(struct opg_thread *self)
{
    if (self->depth < OPG_NESTING_MAX)
        self->hidden[self->depth / 64] |= UINT64_C(1) << self->depth % 64;
    self->floor = self->depth += self->depth < UINT32_MAX;
}

void opg_thread_unhide(struct opg_thread *self)
{
    if (!self->depth)
        return;
    self->floor = --self->depth;
    if (self->depth > OPG_NESTING_MAX)
        return;
    if (self->depth < OPG_NESTING_MAX)
        self->hidden[self->depth / 64] &= ~(UINT64_C(1) << self->depth % 64);
    uint32_t words = (self->depth + 63) / 64;
    while (words && !self->hidden[words - 1])
        words--;
    self->floor = words ? 64 * words - (uint32_t)__builtin_clzll(self->hidden[words - 1]) : 0;
}

void opg_thread_set_name(uint32_t name)
{
    thread_name = name;
}

void opg_thread_forget(void)
{
    if (opg_self == &unregistered)
        return;
    opg_region_release(opg_self->region);
    *opg_self = (struct opg_thread){.gate = NO_GATE};
}
