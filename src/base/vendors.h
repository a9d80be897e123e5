/* Finds the GPU vendors' libraries, for the sources and for `doctor`. Each function that opens one
 * gives a handle for dlsym(), or NULL. */
#ifndef OPG_BASE_VENDORS_H
#define OPG_BASE_VENDORS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* One that the process has loaded already, by its name up to ".so". */
void *opg_open_loaded(const char *name);
/* OPGLASS_CUPTI; else the loaded one, the one beside the CUDA runtime, or the system's. */
void *opg_open_cupti(void);
/* The loaded one, the one beside the HIP runtime, the system's, or the one under ROCM_PATH. */
void *opg_open_rocm(const char *name, const char *version);
const char *opg_library_path(void *library);

/* Fills a struct of function pointers, named by the words of `names` after `prefix`.
 * False if one is missing. */
bool opg_bind(void *library, const char *prefix, const char *names, void *functions);

/* CUDA 12.0 to 12.9, and 13.x: all have the same fields where Opglass reads. */
static inline bool opg_cupti_version_known(uint32_t version)
{
    return (version >= 18 && version <= 29) || version / 10000 == 13;
}

#endif
