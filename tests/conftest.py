"""The tests run on whichever back end the host has. Markers pick out those that need one."""

import functools
import os
import subprocess
import sys

import pytest
import torch
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from course_utils import load_inline, problem
from course_utils._host import toolchain
from course_utils._host.backend import backend
from course_utils._host.digest import digest
from course_utils._run.launcher import Launcher
from tools import ROOT


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not backend().is_gpu:
        pytest.skip("needs a GPU")
    if item.get_closest_marker("simulator") and backend().is_gpu:
        pytest.skip("needs the simulator: set FUSED_COURSE_BACKEND=simulator")
    if item.get_closest_marker("hopper") and backend().is_gpu and not backend().is_hopper:
        pytest.skip("needs a Hopper GPU, or FUSED_COURSE_BACKEND=simulator")


def pytest_runtest_teardown(item):
    if item.get_closest_marker("gpu"):
        torch.cuda.empty_cache()  # lessons in other workers need that memory


@pytest.fixture(scope="session")
def cuda():
    """Builds plain CUDA text."""
    return lambda source, *flags, **options: load_inline(
        "test", cuda_sources=source, extra_cuda_cflags=flags, **options
    )


@pytest.fixture
def assert_nvcc_compiles(tmp_path, cache):
    """A success is kept in pytest's cache, until the text, its headers or a tool changes."""

    def compile_once(text, flags, headers=(), output="-c"):
        nvcc = toolchain.require_nvcc()
        command = [nvcc, "-std=c++20", *flags, output, "cell.cu"]
        tools = [toolchain.version_text(name) for name in (nvcc, toolchain.host_compiler())]
        key = f"nvcc/{digest(text, headers, command, tools, torch.__version__)}"
        if not cache.get(key, False):
            (tmp_path / "cell.cu").write_text(text)
            result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
            assert result.returncode == 0, result.stdout + result.stderr
            cache.set(key, True)

    return compile_once


@pytest.fixture
def launches(monkeypatch):
    """The kernels that course_utils.nn has run. Without a GPU, it runs them on the simulator."""
    monkeypatch.setattr("course_utils.nn._routing.is_simulating", not backend().is_gpu)
    monkeypatch.setattr("course_utils.nn._repeats._known", {})
    names = []

    def noting(launcher, run, *values):
        result = run(launcher, *values)
        if "scratch" not in launcher.__name__:
            names.append(launcher.__name__)
        return result

    for run in (Launcher.run_here, Launcher.run_at):
        monkeypatch.setattr(Launcher, run.__name__, functools.partialmethod(noting, run))
    torch.manual_seed(0)
    return names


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


@pytest.fixture
def shell(monkeypatch, tmp_path_factory):
    """An IPython of its own, in this process."""
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path_factory.mktemp("ipython")))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # IPython replaces it
    shell = InteractiveShell(config=Config(HistoryManager={"enabled": False}))
    yield shell
    shell.cleanup()


@pytest.fixture
def problem_of(tmp_path):
    """A problem of only KernelBench's three names, from its forward's body and its inputs."""

    def write(body, init="pass", **inputs):
        lines = [
            "import torch",
            "import torch.nn.functional as F",
            "from torch import nn",
            "class Model(nn.Module):",
            f"    def __init__(self): super().__init__(); {init}",
            f"    def forward(self, {', '.join(inputs)}): {body}",
            f"def get_inputs(): return [{', '.join(inputs.values())}]",
            "def get_init_inputs(): return []",
        ]
        (tmp_path / "task.py").write_text("\n".join(lines))
        return problem(tmp_path / "task.py")

    return write
