"""The GPU sources against their stand-ins, and lanes. A launch makes two records: call and work."""

from pathlib import Path

from harness import BUILD, OPGLASS, Run, figure, generate, recording, report, run

VENDORS = BUILD / "tests" / "vendors"
CALLS = {
    "cupti": "cudaLaunchKernel",
    "rocprofiler-sdk": "hipLaunchKernel",
    "roctracer64": "hipLaunchKernel",
}


def flood(trace: Path, vendor: str, count: int, rate: int, *flags: str) -> Run:
    library = VENDORS / f"lib{vendor}.so"
    script = f"init\nflood {count} {rate}\t{CALLS[vendor]}\n"
    return run(
        *recording(trace, *flags),
        VENDORS / "replay",
        library,
        stdin=script,
        env={"OPGLASS_CUPTI": str(library)},
    )


def main(scratch: Path) -> None:
    trace = scratch / "a.opg"
    for vendor in CALLS:
        peaks = []
        for launches in 2 * 10**6, 20 * 10**6:
            done = flood(trace, vendor, launches, 2_550_000)
            peaks.append(done.peak_mib)
        dropped = report(trace)["health"]["dropped"]
        figure(
            f"{vendor}: records kept a second, offered 5.1M",
            float(done.stdout) * (2 - dropped / launches) / 1e6,
            "M/s",
            at_least=5,
            detail=f"{dropped} dropped; {peaks[0]:.0f} MiB at 4M, {peaks[1]:.0f} at 40M",
        )

    peaks = [
        flood(trace, "cupti", n * 10**6, 10**6, "--mode", "aggregate", "--overhead", "off").peak_mib
        for n in (5, 50)
    ]
    dropped = report(trace)["health"]["dropped"]
    figure(
        "aggregate memory at 50M kernels",
        peaks[1],
        "MiB",
        at_most=64,
        detail=f"{peaks[0]:.0f} at 5M, {trace.stat().st_size} B on disk, {dropped} dropped",
    )

    seconds = []
    for count in 10**6, 10**7:
        generate(trace, "ties", count)
        seconds.append(
            run(OPGLASS, "convert", trace, "-o", "/dev/null", "--to", "perfetto", repeat=3).seconds
        )
    figure(
        "exporting 10M tied kernels, over 1M (n log n is 11.7)",
        seconds[1] / seconds[0],
        "x",
        at_most=11.7,
        detail=f"{seconds[1]:.1f} s",
    )
