"""Each allocation in turn fails, through tests/programs/preload/failing_malloc.c."""

import os
import subprocess

import pytest
from support import BUILD, EVENTS, OPGLASS, ROOT, SANITIZED, opglass
from traces import job, write

pytestmark = pytest.mark.skipif(SANITIZED, reason="the sanitizers bring their own allocator")
SAMPLES = ROOT / "tests" / "samples"


def runs_that_fail(folder, *command):
    env = {**os.environ, "LD_PRELOAD": str(BUILD / "tests/vendors/libfailing_malloc.so")}
    for number in range(1, 100000):
        done = subprocess.run(
            command,
            env={**env, "FAIL_AT": str(number)},
            cwd=folder,
            capture_output=True,
            text=True,
            timeout=60,
        )
        if "failing_malloc: failed" not in done.stderr:
            assert number > 20
            return
        yield number, done


@pytest.mark.parametrize(
    "arguments",
    [
        "report --json --tree --critical-path a.json",
        "report flight.opg",
        "report --html /dev/stdout a.xplane.pb",
        "diff --json a.json flight.opg",
        *(f"convert timeline.opg --to {name} -o -" for name in ("json", "folded")),
    ],
)
def test_the_command_gives_the_right_answer_or_an_error(tmp_path, arguments):
    write(tmp_path / "a.json", job(["pause"], steps=9)[0])
    opglass("convert", "a.json", "--steps", "1:2", "-o", "a.xplane.pb", cwd=tmp_path)
    for name in "flight.opg", "timeline.opg":
        (tmp_path / name).symlink_to(SAMPLES / f"v1-{name}")
    right = opglass(*arguments.split(), cwd=tmp_path).stdout
    for number, done in runs_that_fail(tmp_path, OPGLASS, *arguments.split()):
        assert done.returncode == 2 or (done.returncode, done.stdout) == (0, right), number


def test_a_recorded_program_runs_on(tmp_path):
    for number, done in runs_that_fail(tmp_path, EVENTS, "tries"):
        assert (done.returncode, done.stdout) == (0, "survived\n"), number
