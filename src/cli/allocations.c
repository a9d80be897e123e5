/* The linker's --wrap sends the command's allocations here, those of its static libraries too. */
#include "cli/allocations.h"

#include <stddef.h>

static _Atomic bool ran_out;

#define WATCH(name, parameters, arguments)                                                         \
    void *__real_##name parameters, *__wrap_##name parameters;                                     \
    void *__wrap_##name parameters                                                                 \
    {                                                                                              \
        void *block = __real_##name arguments;                                                     \
        if (!block && size)                                                                        \
            ran_out = true;                                                                        \
        return block;                                                                              \
    }

WATCH(malloc, (size_t size), (size))
WATCH(calloc, (size_t count, size_t size), (count, size))
WATCH(realloc, (void *old, size_t size), (old, size))
WATCH(reallocarray, (void *old, size_t count, size_t size), (old, count, size))

bool opg_memory_ran_out(void)
{
    return ran_out;
}
