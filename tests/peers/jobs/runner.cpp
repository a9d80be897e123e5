// Runs model.pte five times on ExecuTorch's runtime, with Opglass as its tracer.
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor_ptr_maker.h>

#include "opglass_executorch.h"

using executorch::extension::Module;

int main()
{
    Module module("model.pte", Module::LoadMode::File, std::make_unique<opglass::EventTracer>());
    auto image = executorch::extension::ones({1, 8, 48, 48});
    for (int run = 0; run < 5; run++)
        if (!module.forward(image).ok())
            return 1;
    return 0;
}
