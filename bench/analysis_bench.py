"""The analysis, beside HolisticTraceAnalysis."""

import shutil
import subprocess
from pathlib import Path

from harness import CORPUS, OPGLASS, PYTHON, figure, run

HTA = """import sys, time; from hta.trace_analysis import TraceAnalysis
t = time.perf_counter(); a = TraceAnalysis(trace_dir=sys.argv[1])
a.get_temporal_breakdown(visualize=False); a.get_comm_comp_overlap(visualize=False)
a.get_idle_time_breakdown(ranks=list(a.t.traces), visualize=False)
print(time.perf_counter() - t)"""


def beside_hta(scratch: Path) -> None:
    (scratch / "large").mkdir()
    shutil.copy(CORPUS / "kineto/amd-mi300-resnet-train.json.gz", scratch / "large")
    for name, folder in ("two ranks", CORPUS / "kineto/multirank"), ("ResNet", scratch / "large"):
        ours, theirs = (
            run(OPGLASS, "report", folder, repeat=9),
            run(PYTHON, "-c", HTA, folder, repeat=3),
        )
        seconds = float(theirs.stdout.split()[-1])
        figure(
            f"{name}: times faster than HTA, its imports left out",
            seconds / ours.seconds,
            "x",
            at_least=30,
            detail=f"{ours.seconds * 1e3:.0f} and {seconds * 1e3:.0f} ms; "
            f"{theirs.seconds / ours.seconds:.0f} x with them",
        )
        figure(f"{name}: memory over HTA's", ours.peak_mib / theirs.peak_mib, "x", at_most=0.1)


def main(scratch: Path) -> None:
    import traces

    if CORPUS.exists():
        beside_hta(scratch)
    else:
        print("  HTA is skipped: ../shared/corpus is not here")

    runs = []
    for ranks in 128, 1024:
        folder = traces.write_job(
            scratch / str(ranks), [None] * (ranks - 1) + ["loader"], steps=100
        )
        runs.append(run(OPGLASS, "report", "--html", scratch / "a.html", folder, repeat=3))
    figure("1,024 ranks of 3,600 events: memory", runs[1].peak_mib, "MiB", at_most=2048)
    figure(
        "their time an event, over that of 128 ranks",
        runs[1].seconds / runs[0].seconds / 8,
        "x",
        at_most=1.3,
        detail=f"{runs[1].seconds:.1f} s",
    )
    figure("their HTML", (scratch / "a.html").stat().st_size / 1e6, "MB", at_most=5)

    def trips(seed: int, scale: float) -> bool:
        for side, name in enumerate(["base", "new"]):
            [events] = traces.job(steps=40, noise=0.01, seed=2 * seed + side, scale=scale**side)
            traces.write(scratch / name, events)
        command = [str(OPGLASS), "diff", "--fail-above", "2%", "base", "new"]
        return subprocess.run(command, cwd=scratch, capture_output=True).returncode == 1

    figure("diff: false alarms in 100", sum(trips(seed, 1) for seed in range(100)), "", at_most=5)
    figure(
        "diff: 4% regressions caught of 100",
        sum(trips(seed, 1.04) for seed in range(100)),
        "",
        at_least=95,
    )
