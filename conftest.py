"""Lets the tests and the lessons share the cores, and tells nbval what is a picture."""

import os

import pytest

from course_utils._display.saving import PAGE, SVG

# Before PyTorch loads. Its idle threads would otherwise spin on the other workers' cores.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")


def pytest_collectstart(collector):
    """nbval ignores PNG pictures, and should ignore the panels' SVG too."""
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += (SVG, PAGE)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A notebook's cells share a kernel, so `--dist loadgroup` must give them to one worker."""
    for item in items:
        if item.path.suffix == ".ipynb":
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
