"""The GPU sources against their stand-ins, and lanes. A launch is two records: its call and its work."""

from pathlib import Path

from harness import BUILD, OPGLASS, Run, figure, generate, recording, report, run

VENDORS = BUILD / "tests" / "vendors"
CALLS = {"cupti": "cudaLaunchKernel", "rocprofiler-sdk": "hipLaunchKernel", "roctracer64": "hipLaunchKernel"}


def flood(trace: Path, vendor: str, count: int, rate: int, *flags: str) -> Run:
    library = VENDORS / f"lib{vendor}.so"
    script = f"init\nflood {count} {rate}\t{CALLS[vendor]}\n"
    return run(*recording(trace, *flags), VENDORS / "replay", library, stdin=script, env={"OPGLASS_CUPTI": str(library)})


def main(scratch: Path) -> None:
    trace = scratch / "a.opg"
    for vendor in CALLS:
        short = flood(trace, vendor, 2 * 10**6, 5_100_000)
        long = flood(trace, vendor, 20 * 10**6, 5_100_000)
        kept = report(trace)["kernels"][0]["count"]
        figure(f"{vendor}: kernels kept a second, each with its launch", float(long.stdout) * kept / 20e12, "M/s", at_least=5,
               detail=f"{20 * 10**6 - kept} dropped; {short.peak_mib:.0f} MiB at 2M, {long.peak_mib:.0f} at 20M")

    peaks = [flood(trace, "cupti", n * 10**6, 2 * 10**6, "--mode", "aggregate", "--overhead", "off").peak_mib for n in (5, 50)]
    dropped = report(trace)["health"]["dropped"]
    figure("aggregate memory at 50M kernels, over that at 5M", peaks[1] / peaks[0], "x", at_most=1.2,
           detail=f"{peaks[1]:.0f} MiB, {trace.stat().st_size} B on disk, {dropped} dropped")

    seconds = []
    for count in 10**6, 10**7:
        generate(trace, "ties", count)
        seconds.append(run(OPGLASS, "convert", trace, "-o", scratch / "a.pftrace").seconds)
    figure("exporting 10M tied kernels, over 1M (n log n is 11.7)", seconds[1] / seconds[0], "x", at_most=11.7, detail=f"{seconds[1]:.1f} s")
