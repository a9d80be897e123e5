/* What libopglass-inject.so forwards the vendors' entry points to. These are exported for that
 * library alone, and are no part of the API. */
#ifndef OPG_SOURCES_INJECT_H
#define OPG_SOURCES_INJECT_H

#include "opglass.h"

OPG_API int opg_inject_nvtx(const void *(*get_table)(uint32_t id));

#endif
