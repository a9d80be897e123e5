#include "sources/attach.h"

#include <unistd.h>

#include "base/vendors.h"
#include "sources/inject.h"

static bool exists(const char *device)
{
    return !access(device, F_OK) || !access("/dev/dxg", F_OK); /* under WSL, one stands for all */
}

/* Frameworks load a GPU's libraries whether or not there is one. */
void opg_sources_attach(void)
{
    if (exists("/dev/nvidiactl") && (opg_open_loaded("libcuda") || opg_open_loaded("libcudart")))
        opg_inject_cupti();
    else if (exists("/dev/kfd") && opg_open_loaded("libamdhip64"))
        opg_inject_roctracer();
}
