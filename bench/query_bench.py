"""SQL and Arrow, beside pandas."""

from pathlib import Path

from harness import OPGLASS, PYTHON, figure, generate, run

STREAM = """import sys, time, opglass, pyarrow
t = time.perf_counter(); rows = sum(len(b) for b in opglass.open(sys.argv[1]).spans().batches())
print(rows / (time.perf_counter() - t))"""
PANDAS = """import json, sys, time, pandas
t = time.perf_counter(); events = pandas.DataFrame(json.load(open(sys.argv[1]))["traceEvents"])
events.groupby("name")["dur"].agg(["count", "sum"]); print(time.perf_counter() - t)"""


def main(scratch: Path) -> None:
    short, long = (generate(scratch / f"{n}.opg", "scopes", n * 10**6) for n in (10, 100))
    done = run(PYTHON, "-c", STREAM, long)
    figure("spans() over 100M rows", float(done.stdout) / 1e6, "M/s", at_least=10)
    figure("its memory, with Python and pyarrow", done.peak_mib, "MiB", at_most=300)

    run(OPGLASS, "convert", short, "-o", scratch / "a.json")
    theirs = float(run(PYTHON, "-c", PANDAS, scratch / "a.json").stdout)
    ours = run(
        OPGLASS,
        "sql",
        short,
        "select name, count(*), sum(duration_ns) from spans group by name",
        repeat=3,
    ).seconds
    figure(
        "a group-by over 10M spans, times faster than pandas",
        theirs / ours,
        "x",
        at_least=5,
        detail=f"{ours:.1f} and {theirs:.1f} s",
    )

    query = "select count(*), sum(duration_ns) from spans"
    one = run(OPGLASS, "sql", long, query + " where step = 5000", repeat=5).seconds
    whole = run(OPGLASS, "sql", long, query).seconds
    figure(
        "a query on one step of 10,000, over one on all",
        one / whole,
        "x",
        at_most=0.01,
        detail=f"{one * 1e3:.0f} ms and {whole:.1f} s",
    )
