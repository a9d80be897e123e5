/* Opglass on a device with no operating system. Compile src/freestanding/recorder.c into the
 * firmware. It has opg_name(), opg_begin(), opg_end(), OPG_SCOPE, opg_step(), opg_counter() and all
 * of opglass_delegate.h, for one thread and no interrupt handlers. */
#ifndef OPGLASS_EMBEDDED_H
#define OPGLASS_EMBEDDED_H

#include "opglass_delegate.h"

#ifdef __cplusplus
extern "C" {
#endif

struct opg_device_clock {
    uint64_t (*now)(void);
    uint32_t ticks_per_second;
    uint32_t bits; /* at which it wraps, from 8 to 64; record something in every turn */
};

/* Starts recording into `buffer`, which must be aligned to 4 bytes and hold 64 at least. Call it
 * once, before opg_name(): names are kept in the buffer. Gives 0, OPG_EINVAL or OPG_ESTATE. */
OPG_API int opg_embedded_start(void *buffer, size_t size, const struct opg_device_clock *clock);
/* So many bytes from the buffer's start are the dump. A copy of the whole buffer, taken at any
 * moment by a debugger, is one too. */
OPG_API size_t opg_embedded_size(void);

#ifdef __cplusplus
}
#endif

#endif
