/* Has NVTX, CUDA and ROCm load Opglass into the programs that this process starts. */
#ifndef OPG_CLI_HOOKS_VENDORS_H
#define OPG_CLI_HOOKS_VENDORS_H

#include "base/error.h"

/* Sets the vendors' variables. `library_folder` is the absolute folder of libopglass.so.0. */
int opg_hook_vendors(const char *library_folder, struct opg_error *error);

#endif
