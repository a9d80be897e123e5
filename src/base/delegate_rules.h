/* What both recorders accept of a delegate's event. It needs no library, not even for doubles. */
#ifndef OPG_BASE_DELEGATE_RULES_H
#define OPG_BASE_DELEGATE_RULES_H

#include <stdbool.h>

#include "opglass_delegate.h"

static inline bool opg_has_one_id(int32_t id, uint32_t name)
{
    return (id == OPG_NO_DELEGATE_ID) == (name != 0);
}

static inline uint64_t opg_double_bits(double value)
{
    union {
        double value;
        uint64_t bits;
    } both = {value};
    return both.bits;
}

/* Finite, and above 0. */
static inline bool opg_is_time_unit(double ns_per_tick)
{
    return opg_double_bits(ns_per_tick) - 1 < UINT64_C(0x7ff0000000000000) - 1;
}

#endif
