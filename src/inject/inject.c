/* The library that vendors' runtimes load. It reaches the recorder by its SONAME, so a process has
 * one recorder even if the program brought its own copy. The entry points are not in libopglass
 * itself, where ROCm would find them in every program that links it. */
#include "sources/inject.h"

OPG_API int InitializeInjectionNvtx2(const void *(*get_table)(uint32_t id));

int InitializeInjectionNvtx2(const void *(*get_table)(uint32_t id))
{
    return opg_inject_nvtx(get_table);
}
