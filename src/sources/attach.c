#include "sources/attach.h"

#include "base/vendors.h"
#include "sources/inject.h"

void opg_sources_attach(void)
{
    if (opg_open_loaded("libcuda") || opg_open_loaded("libcudart"))
        opg_inject_cupti();
    else if (opg_open_loaded("libamdhip64"))
        opg_inject_roctracer();
}
