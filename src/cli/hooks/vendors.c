#include "cli/hooks/vendors.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int opg_hook_vendors(const char *library_folder, struct opg_error *error)
{
    char stub[PATH_MAX];
    snprintf(stub, sizeof stub, "%s/libopglass-inject.so", library_folder);
    if (access(stub, R_OK))
        return 0;
    if (setenv("NVTX_INJECTION64_PATH", stub, 0) || setenv("CUDA_INJECTION64_PATH", stub, 0))
        return opg_fail_memory(error);
    return 0;
}
