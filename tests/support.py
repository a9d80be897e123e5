"""What the command's tests share."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("OPGLASS_BUILD", ROOT / "build"))
OPGLASS = BUILD / "bin" / "opglass"
SHARED = ROOT.parent / "shared"
SANITIZED = "OPGLASS_SANITIZE:STRING=\n" not in (BUILD / "CMakeCache.txt").read_text()


def opglass(*arguments, status=0, timeout=120, **options):
    """Runs the command and checks its exit status; None accepts any."""
    result = subprocess.run(
        [OPGLASS, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        timeout=timeout,
        **options,
    )
    assert status is None or result.returncode == status, (result.returncode, result.stderr)
    return result


def report(*arguments):
    return json.loads(opglass("report", "--json", *arguments).stdout)


def by_name(rows):
    return {row["name"]: row for row in rows}


def shared(path):
    """A file under ../shared; skips the test if it is not there."""
    if not (SHARED / path).exists():
        pytest.skip(f"../shared/{path} is not here")
    return SHARED / path
