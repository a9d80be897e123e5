/* The arguments that sources put on events. The keys are Kineto's and XLA's where they have one. */
#ifndef OPG_SOURCES_ARGS_H
#define OPG_SOURCES_ARGS_H

#include <stdatomic.h>

#include "opglass.h"

/* A text that is interned when it is first used. */
struct opg_lazy_name {
    const char *text;
    _Atomic uint32_t id;
};

static inline uint32_t opg_lazy(struct opg_lazy_name *name)
{
    uint32_t id = atomic_load_explicit(&name->id, memory_order_acquire);
    if (!id)
        name->id = id = opg_name(name->text);
    return id;
}

static inline struct opg_arg opg_int_arg(struct opg_lazy_name *key, int64_t value)
{
    return (struct opg_arg){opg_lazy(key), OPG_ARG_INT, {.i = value}};
}

static inline struct opg_arg opg_text_arg(uint32_t key, const char *text, size_t size)
{
    return (struct opg_arg){key, OPG_ARG_TEXT, {.bytes = {text, size}}};
}

#endif
