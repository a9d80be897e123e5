/* cmocka with the headers that it needs first, and a seeded generator. */
#ifndef OPG_TESTS_UNIT_H
#define OPG_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

/* Like assert_true(), but analysers can see that it does not return on failure. */
#define require(condition) ((condition) ? (void)0 : (_fail(__FILE__, __LINE__), abort()))

static inline uint64_t next_random(uint64_t *state)
{
    uint64_t value = *state += 0x9e3779b97f4a7c15u;
    value = (value ^ value >> 32) * 0xd6e8feb86659fd93u;
    value = (value ^ value >> 32) * 0xd6e8feb86659fd93u;
    return value ^ value >> 32;
}

#endif
