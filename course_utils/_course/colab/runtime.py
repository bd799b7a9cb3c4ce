"""Readies a Colab runtime for the lessons, once the course is installed in it."""

import importlib.metadata
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import torch

from course_utils._host import toolchain
from course_utils._host.backend import backend, driver_release
from course_utils._host.errors import CourseError

OLDEST_PYTORCH = "2.11"

_MENU = "Runtime > Change runtime type"


def prepare() -> str:
    """Returns where the kernels will run."""
    if torch.__version__ < OLDEST_PYTORCH:  # which compares as a version, and not as text
        raise CourseError(
            f"This runtime has PyTorch {torch.__version__}, and the course needs {OLDEST_PYTORCH}. "
            f"Choose the latest runtime version under {_MENU}."
        )
    toolchain.host_compiler()
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        package = f"python{sysconfig.get_python_version()}-dev"
        raise CourseError(f"Python.h is missing: run `!apt install {package}` in a new cell.")
    if toolchain.nvcc() is None:  # as in a runtime without a GPU
        _add(f"{toolchain.PIP_REQUIREMENT}==13.0.*")
    if not driver_release():
        return (
            "This runtime has no GPU, so kernels run on the simulator and their times are "
            f"estimated. For a GPU, choose T4 under {_MENU}, and run this cell again."
        )
    if not backend().is_gpu:
        return f"Kernels run on the simulator. {backend().why_simulated}"
    return f"Kernels run on this runtime's {torch.cuda.get_device_name()}."


def _add(requirement: str) -> None:
    """Holds every installed package at its version, so pip fails sooner than change one."""
    names = {package.name for package in importlib.metadata.distributions()}
    pins = "".join(f"{name}==={importlib.metadata.version(name)}\n" for name in names)
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as held:
        print(pins, file=held, flush=True)
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--constraint", held.name]
        result = subprocess.run([*pip, requirement], capture_output=True, text=True)
    if result.returncode:
        raise CourseError(
            "This runtime has no nvcc, and pip could not add one beside its packages. "
            f"Choose T4 under {_MENU}: that runtime has its own.\n{result.stderr}"
        )
