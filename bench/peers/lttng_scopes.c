/* Prints the nanoseconds that a scope takes under LTTng-UST, over a million. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "lttng_events.h"

#include "../../tests/programs/scenario.h"

int main(void)
{
    int64_t start = now_ns();
    for (int i = 0; i < 1000000; i++) {
        lttng_ust_tracepoint(bench, begin, i % 200);
        lttng_ust_tracepoint(bench, end);
    }
    printf("%.1f\n", (double)(now_ns() - start) / 1e6);
    return 0;
}
