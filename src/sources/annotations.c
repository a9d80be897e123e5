#include "sources/annotations.h"

#include <pthread.h>
#include <stdlib.h>

#include "recorder/source.h"

enum {
    TRACKED_MAX = 256,
    COST_NS = 45
};

struct open_range {
    const void *domain;
    uint32_t name;
    int level;
};

struct stack {
    size_t depth; /* ranges past TRACKED_MAX are taken to end in order */
    struct open_range ranges[TRACKED_MAX];
};

/* On the heap, because a library that is loaded late has little static TLS. */
static _Thread_local struct stack *own_stack __attribute__((tls_model("initial-exec")));
static pthread_key_t exit_key;
static bool has_exit_key;

static void on_thread_exit(void *stack)
{
    own_stack = NULL;
    free(stack);
}

/* The recorder ignores the ends of the scopes that a child inherits. */
static void forget_inherited(void)
{
    if (own_stack)
        own_stack->depth = 0;
}

static void start(void)
{
    has_exit_key = !pthread_key_create(&exit_key, on_thread_exit);
    pthread_atfork(NULL, NULL, forget_inherited);
    opg_source_register(OPG_SOURCE_ANNOTATIONS, &(struct opg_source_hooks){.cost_ns = COST_NS});
}

void opg_annotations_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
}

static struct stack *new_stack(void)
{
    own_stack = calloc(1, sizeof *own_stack);
    if (own_stack && has_exit_key)
        pthread_setspecific(exit_key, own_stack);
    return own_stack;
}

/* How many ranges there are up to and with the domain's innermost; 0 if it has none. */
static size_t reach_of(const struct stack *stack, const void *domain)
{
    size_t reach = stack->depth;
    while (reach && stack->ranges[reach - 1].domain != domain)
        reach--;
    return reach;
}

int opg_annotation_push(const struct opg_annotation *annotation)
{
    struct stack *stack = own_stack ? own_stack : new_stack();
    if (!stack) {
        opg_source_dropped(OPG_SOURCE_ANNOTATIONS, 1);
        return -1;
    }
    int level = (int)stack->depth;
    if (stack->depth < TRACKED_MAX) {
        size_t reach = reach_of(stack, annotation->domain);
        level = reach ? stack->ranges[reach - 1].level + 1 : 0;
        stack->ranges[stack->depth] =
            (struct open_range){annotation->domain, annotation->name, level};
    }
    stack->depth++;
    opg_source_scope_begin(OPG_SOURCE_ANNOTATIONS, annotation->name, annotation->args,
                           annotation->arg_count);
    return level;
}

int opg_annotation_pop(const void *domain)
{
    struct stack *stack = own_stack;
    if (stack && stack->depth > TRACKED_MAX) {
        opg_end();
        return (int)--stack->depth;
    }
    size_t reach = stack ? reach_of(stack, domain) : 0;
    if (!reach)
        return -1;
    int level = stack->ranges[reach - 1].level;
    for (size_t i = reach; i <= stack->depth; i++)
        opg_end();
    for (size_t i = reach; i < stack->depth; i++) {
        static struct opg_lazy_name continued = {"continued", 0};
        struct opg_arg arg = {opg_lazy(&continued), OPG_ARG_BOOL, {.i = 1}};
        stack->ranges[i - 1] = stack->ranges[i];
        opg_source_scope_begin(OPG_SOURCE_ANNOTATIONS, stack->ranges[i].name, &arg, 1);
    }
    stack->depth--;
    return level;
}
