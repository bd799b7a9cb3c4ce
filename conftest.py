"""Lets the tests and the lessons share the cores, and tells nbval what to ignore."""

import os

import pytest

from course_utils._display.saving import PAGE, SVG
from tools.recording import without_waits

# Before PyTorch loads. Its idle threads would otherwise spin on the other workers' cores.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")


def pytest_collectstart(collector):
    """nbval ignores PNG pictures, and should ignore the panels' SVG too."""
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += (SVG, PAGE)


def pytest_itemcollected(item):
    if compare := getattr(item, "compare_outputs", None):
        item.compare_outputs = lambda ran, stored: compare(without_waits(ran), stored)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`--dist loadgroup` gives one worker a notebook's cells, which share a kernel, or the tests
    that share a build, for which other workers would only wait. Tests that need a GPU take
    turns too, since several at once can fill its memory."""
    for item in items:
        if item.path.suffix == ".ipynb" or _shares_a_build(item):
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
        elif item.get_closest_marker("gpu"):
            item.add_marker(pytest.mark.xdist_group("gpu"))


def _shares_a_build(item):
    fixtures = item._fixtureinfo.name2fixturedefs if isinstance(item, pytest.Function) else {}
    return any(f.scope == "module" and "cuda" in f.argnames for *_, f in fixtures.values())
