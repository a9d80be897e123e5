/* Preloaded, it sets the wall clock back an hour, a tenth of a second after its first reading. */
#include <dlfcn.h>
#include <stdint.h>
#include <time.h>

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    static _Atomic int64_t first_ms;
    int (*real)(clockid_t, struct timespec *) = dlsym(RTLD_NEXT, "clock_gettime");
    int status = real(clock_id, tp);
    if (status || clock_id != CLOCK_REALTIME)
        return status;
    int64_t now_ms = tp->tv_sec * 1000 + tp->tv_nsec / 1000000;
    if (!first_ms)
        first_ms = now_ms;
    tp->tv_sec -= now_ms - first_ms > 100 ? 3600 : 0;
    return 0;
}
