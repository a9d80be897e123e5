/* What libopglass-inject.so forwards the vendors' entry points to. These are exported for that
 * library alone, and are no part of the API. */
#ifndef OPG_SOURCES_INJECT_H
#define OPG_SOURCES_INJECT_H

#include "opglass.h"

OPG_API int opg_inject_nvtx(const void *(*get_table)(uint32_t id));
OPG_API void opg_inject_cupti(void);
OPG_API const void *opg_inject_rocprofiler(void *client);
OPG_API void opg_inject_roctracer(void);

#endif
