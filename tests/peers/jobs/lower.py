"""lower.py RUNS: writes model.pte, model.etrecord and model.etdp for a small XNNPACK model."""

import sys

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from executorch.runtime import Runtime


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.heavy = torch.nn.Conv2d(8, 64, 5)
        self.head = torch.nn.Linear(64, 4)

    def forward(self, image):
        features = self.heavy(image).relu().mean((2, 3))
        return self.head(features.cumsum(1)).sigmoid()


inputs = (torch.ones(1, 8, 48, 48),)
exported = torch.export.export(Model().eval(), inputs)
lowered = to_edge_transform_and_lower(
    exported, partitioner=[XnnpackPartitioner()], generate_etrecord=True
).to_executorch()
lowered.get_etrecord().save("model.etrecord")
lowered.save("model.pte")

program = Runtime.get().load_program("model.pte", enable_etdump=True, debug_buffer_size=0)
method = program.load_method("forward")
for _ in range(int(sys.argv[1])):
    method.execute(inputs)
program.write_etdump_result_to_file("model.etdp", "debug.bin")
