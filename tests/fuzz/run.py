"""run.py BUILD [SECONDS [READER...]]: fuzzes each reader. With no time, makes a short seeded run.

Seeds come from our own writers. For formats that we only read they are written out here, or taken
from ../shared/corpus if it is there.
"""

import json
import os
import struct
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import BUILD, EVENTS, ROOT, SHARED, record
from traces import LEGACY_PADDLE, field, job, write

build = Path(sys.argv[1]).resolve()
seeds = build / "seeds"


def seed(reader, name, content=None):
    path = seeds / reader / name
    path.parent.mkdir(parents=True, exist_ok=True)
    if content:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def seed_from_writers():
    sources = [
        write(
            seed("chrome", "job"),
            job(["pageable", None], steps=2)[0][:45],
            distributedInfo={"rank": 1},
        )
    ]
    for scenario in "features", "delegates":
        trace, _ = record(seeds, EVENTS, scenario)
        sources.append(seed("chrome", f"{scenario}.json"))
        subprocess.run([BUILD / "bin/opglass", "convert", trace, "-o", sources[-1]], check=True)
    trace, _ = record(seeds, EVENTS, "steps", 6, -1, 0, flags=["--mode", "aggregate"])
    sources.append(seed("xspace", "aggregate.xplane.pb"))
    subprocess.run([BUILD / "bin/opglass", "convert", trace, "-o", sources[-1]], check=True)
    for source in sources:
        for reader, suffix in ("opg", "opg"), ("xspace", "xplane.pb"), ("etdump", "etdp"):
            output = seed(reader, f"{source.name}.{suffix}")
            subprocess.run(
                [build / "bin/opglass", "convert", source, "-o", output], capture_output=True
            )
    seed("embedded", "dump", subprocess.check_output(BUILD / "tests" / "firmware"))


def seed_the_rest():
    def event(name, *numbers):
        return field(1, name) + b"".join(field(i, number) for i, number in enumerate(numbers, 2))

    work = field(2, field(1, event(b"gemm", 4, 30, 40, 0, 1, 7, 9) + field(9, field(1, 32))))
    call = field(4, field(1, event(b"cudaLaunchKernel", 12, 14, 1, 1, 9)) + work)
    node = field(1, 1) + field(2, 0) + field(3, event(b"op", 0, 10, 20, 1, 1)) + call
    seed(
        "paddle", "tree", field(1, b"1.0.2") + field(2, 0) + field(3, field(1, 1) + field(2, node))
    )
    seed("paddle-legacy", "profile", LEGACY_PADDLE)
    seed(
        "rocprof-csv",
        "kernels",
        "Agent_Id,Queue_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp\n1,1,k,1,5,9\n",
    )
    dispatch = {"agent_id": {"handle": 1}, "queue_id": {"handle": 1}, "kernel_id": 1}
    kernel = {
        "start_timestamp": 5,
        "end_timestamp": 9,
        "correlation_id": {"internal": 1},
        "dispatch_info": dispatch,
    }
    tool = {
        "agents": [{"id": {"handle": 1}, "type": 2, "product_name": "GPU"}],
        "kernel_symbols": [{"kernel_id": 1, "formatted_kernel_name": "k"}],
        "buffer_records": dict.fromkeys(
            ["kernel_dispatch", "memory_copy", "hip_api", "marker_api"], [kernel]
        ),
    }
    seed("rocprof-json", "results", json.dumps({"rocprofiler-sdk-tool": [tool]}))
    seed("rocpd", "header", b"SQLite format 3\0" + bytes(100))
    operator = {
        "target": "aten.add",
        "metadata": {
            "debug_handle": "1",
            "stack_trace": 'File "a.py", line 1',
            "nn_module_stack": "a,b,c",
        },
    }
    with zipfile.ZipFile(seed("etrecord", "record"), "w") as archive:
        archive.writestr("ETRECORD_V0", "")
        archive.writestr("debug_handle_map", '{"forward": {"4": [1]}}')
        archive.writestr(
            "delegate_map", '{"forward": {"4": {"name": "b", "delegate_map": {"2": [1]}}}}'
        )
        archive.writestr(
            "edge_dialect_exported_program/forward",
            json.dumps({"graph_module": {"graph": {"nodes": [operator]}}}),
        )
    for kind in range(16):
        long = struct.pack("<BBHIQ5Q", kind << 2 | 3, 3 * (kind == 15), 56, 2, 0, 1, 2, 3, 4, 5)
        seed("collector", str(kind), b"\3\0\0\0abc".ljust(44, b"\0") + b"\5\0\2\0" + long + b"\4\0")
    real = {
        "rocpd": "rocprof/*.rpd",
        "rocprof-csv": "rocprof/*.csv",
        "etdump": "etdump/*.etdp",
        "chrome": "onnxruntime/*",
    }
    for reader, pattern in real.items():
        for path in (SHARED / "corpus").glob(pattern):
            seed(reader, path.name, path.read_bytes())


def fuzz(reader):
    fuzzer = build / "tests" / ("collector_fuzzer" if reader == "collector" else "trace_fuzzer")
    length = [f"-max_total_time={sys.argv[2]}"] if sys.argv[2:] else ["-seed=1", "-runs=3000"]
    env = (
        {"OPGLASS_FUZZ_ETDUMP": seeds / "etdump" / "delegates.json.etdp"}
        if reader == "etrecord"
        else {}
    )
    done = subprocess.run(
        [fuzzer, *length, "-timeout=60", f"-artifact_prefix={build}/{reader}-", seeds / reader],
        env={**os.environ, **env},
        cwd=ROOT,
        stderr=subprocess.PIPE,
        errors="replace",
    )
    lines = done.stderr.splitlines()
    print(f"{reader}: " + "\n".join(lines[-60:] if done.returncode else lines[-1:]), flush=True)
    return done.returncode


seed_from_writers()
seed_the_rest()
readers = sys.argv[3:] or sorted(path.name for path in seeds.iterdir() if path.is_dir())
with ThreadPoolExecutor(os.cpu_count()) as pool:
    sys.exit(any(list(pool.map(fuzz, readers))))
