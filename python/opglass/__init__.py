"""Opglass, a profiler for ML runtimes that is cheap enough to leave on."""

from ._report import Report
from ._trace import Trace, open

__all__ = ["Report", "Trace", "open"]
