"""The layers, and the promise that a released trace opens for ever."""

import json
import re

import pytest
from support import ROOT, report

MAY_USE = {
    "base": [],
    "model": ["base"],
    "recorder": ["base"],
    "freestanding": ["base"],
    "sources": ["base", "recorder"],
    "inject": ["sources/inject.h"],
    "collector": [
        "base",
        "model",
        "formats/opg",
        "recorder/layout.h",
        "recorder/ticks.h",
        "recorder/channel.h",
    ],
    "library": ["base", "recorder", "sources", "collector"],
    "formats": ["base", "model", "freestanding/dump.h"],
    "analysis": ["base", "model", "formats"],
    "query": ["base", "model", "formats"],
    "cli": [
        "base",
        "model",
        "formats",
        "analysis",
        "query",
        "collector",
        "recorder/channel.h",
        "recorder/ticks.h",
    ],
}


def test_each_layer_uses_only_those_below_it():
    for path in (ROOT / "src").rglob("*.[ch]"):
        layer = path.relative_to(ROOT / "src").parts[0]
        for header in re.findall(r'#include "(\w+/.*)"', path.read_text()):
            assert header.startswith((layer, *MAY_USE[layer])), f"{path} includes {header}"


def assert_holds(actual, expected):
    """Later releases may add keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(actual[key], value)
    elif isinstance(expected, list):
        assert len(actual) == len(expected)
        for pair in zip(actual, expected):
            assert_holds(*pair)
    else:
        assert actual == expected


@pytest.mark.parametrize(
    "expected", sorted((ROOT / "tests" / "samples").glob("*.json")), ids=lambda path: path.stem
)
def test_a_released_trace_gives_its_report(expected):
    assert_holds(report(expected.with_suffix("")), json.loads(expected.read_text()))
