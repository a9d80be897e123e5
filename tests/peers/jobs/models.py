"""models.py JOB [FOLDER]: runs a job in the range "measured"; with FOLDER, under Kineto."""

import contextlib
import os
import sys

import torch


def resnet():
    import torchvision

    model, images = torchvision.models.resnet18(num_classes=10), torch.ones(2, 3, 32, 32)
    return training(model, images)


def training(model, inputs):
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01)

    def run():
        for _ in range(3):
            optimiser.zero_grad()
            model(inputs).sum().backward()
            optimiser.step()

    return run


def distilgpt2():
    import nvtx
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    prompt = torch.tensor([[464, 2068, 7586]])
    model.forward = nvtx.annotate("token", domain="model")(model.forward)
    return lambda: model.generate(prompt, min_new_tokens=5, max_new_tokens=5, pad_token_id=0)


def ddp():
    torch.distributed.init_process_group("gloo")
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 64))
    return training(model, torch.ones(8, 64))


run = globals()[sys.argv[1]]()
profiler = torch.profiler.profile() if sys.argv[2:] else contextlib.nullcontext()
with profiler, torch.profiler.record_function("measured"):
    run()
if sys.argv[2:]:
    profiler.export_chrome_trace(f"{sys.argv[2]}/theirs-{os.environ.get('RANK', 0)}.json")
if torch.distributed.is_initialized():
    torch.distributed.destroy_process_group()
