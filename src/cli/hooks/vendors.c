#include "cli/hooks/vendors.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/hooks/variables.h"

/* NVIDIA's variables name one library, so another profiler's setting stands. AMD's are lists, and
 * the HSA runtime reads its own only when no tool has taken rocprofiler-sdk. */
int opg_hook_vendors(const char *library_folder, struct opg_error *error)
{
    char stub[PATH_MAX + 32], quoted[PATH_MAX + 64];
    snprintf(stub, sizeof stub, "%s/libopglass-inject.so", library_folder);
    snprintf(quoted, sizeof quoted, "\"%s\"", stub);
    if (access(stub, R_OK))
        return opg_fail(error, OPG_EIO, "the installation is incomplete: %s: %m", stub);
    if (setenv("NVTX_INJECTION64_PATH", stub, 0) || setenv("CUDA_INJECTION64_PATH", stub, 0) ||
        !opg_prepend_to_variable("ROCP_TOOL_LIBRARIES", stub, ':') ||
        !opg_prepend_to_variable("HSA_TOOLS_LIB", strchr(stub, ' ') ? quoted : stub, ' '))
        return opg_fail_memory(error);
    return 0;
}
