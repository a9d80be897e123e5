"""A trace on disk."""

from __future__ import annotations

import os

from ._report import Report


class Trace:
    """A file, or a folder of files, in any format that Opglass reads."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.path.abspath(path)

    def __repr__(self) -> str:
        return f"opglass.open({self.path!r})"

    def report(self) -> Report:
        """Says where the time went. Raises ValueError if the file cannot be read as a trace."""
        return Report(self.path)


def open(path: str | os.PathLike[str]) -> Trace:
    """Opens a trace: Opglass's own, or another profiler's. Raises OSError if it is not there."""
    os.stat(path)
    return Trace(path)
