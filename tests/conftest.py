"""The tests run on whichever back end the host has. Markers pick out those that need one."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from course_utils import load_inline
from course_utils._backend import backend

ROOT = Path(__file__).resolve().parents[1]


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not backend().is_gpu:
        pytest.skip("needs a GPU")
    if item.get_closest_marker("simulator") and backend().is_gpu:
        pytest.skip("needs the simulator: set FUSED_COURSE_BACKEND=simulator")


@pytest.fixture(scope="session")
def cuda():
    """Builds plain CUDA text."""
    return lambda source, *flags, **options: load_inline(
        "test", cuda_sources=source, extra_cuda_cflags=flags, **options
    )


@pytest.fixture
def python(tmp_path):
    """Starts a script in a new process, as after a restart."""

    def start(script, **environment):
        path = os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")])
        return subprocess.Popen(
            [sys.executable, "-c", script],
            env={**os.environ, "PYTHONPATH": path, **environment},
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    return start
