"""loader.py fork|spawn: a loader's worker makes five batches, and is killed in the sixth."""

import contextlib
import os
import signal
import sys

import torch


class Data(torch.utils.data.IterableDataset):
    def __iter__(self):
        for _ in range(5):
            yield torch.ones(3).cos().tolist()
        os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    with contextlib.suppress(RuntimeError):
        list(
            torch.utils.data.DataLoader(
                Data(), None, num_workers=1, multiprocessing_context=sys.argv[1]
            )
        )
