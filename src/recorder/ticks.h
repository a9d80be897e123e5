/* The clock of the hot path: the processor's counter, or CLOCK_MONOTONIC where that is unfit. */
#ifndef OPG_RECORDER_TICKS_H
#define OPG_RECORDER_TICKS_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define OPG_MILLISECOND INT64_C(1000000)
#define OPG_SECOND INT64_C(1000000000)

static inline int64_t opg_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * OPG_SECOND + now.tv_nsec;
}

static inline int64_t opg_monotonic_ns(void)
{
    return opg_clock_ns(CLOCK_MONOTONIC);
}

static inline uint64_t opg_counter_ticks(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
    return (uint64_t)opg_monotonic_ns();
#endif
}

static inline uint64_t opg_ticks(bool use_counter)
{
    return use_counter ? opg_counter_ticks() : (uint64_t)opg_monotonic_ns();
}

#endif
