"""Readies a Colab runtime for the lessons, once the course is installed in it."""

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


def prepare(spare_toolkit: Path) -> str:
    """Returns where the kernels will run. If it makes `spare_toolkit`, that is to be CUDA_HOME."""
    if torch.__version__ < OLDEST_PYTORCH:  # which compares as a version, and not as text
        raise CourseError(
            f"This runtime has PyTorch {torch.__version__}, and the course needs {OLDEST_PYTORCH}. "
            f"Choose the latest runtime version under {_MENU}."
        )
    toolchain.host_compiler()
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        package = f"python{sysconfig.get_python_version()}-dev"
        raise CourseError(f"Python.h is missing: run `!apt install {package}` in a new cell.")
    if not spare_toolkit.exists() and not _has_working_nvcc():
        _install_toolkit(spare_toolkit)
    if spare_toolkit.exists():
        with toolchain.cpp_extension() as extension:
            extension.CUDA_HOME = str(spare_toolkit)  # type: ignore[attr-defined]
    if not driver_release():
        return (
            "This runtime has no GPU, so kernels run on the simulator and their times are "
            f"estimated. For a GPU, choose T4 under {_MENU}, and run this cell again."
        )
    if not backend().is_gpu:
        return f"Kernels run on the simulator. {backend().why_simulated}"
    return f"Kernels run on this runtime's {torch.cuda.get_device_name()}."


def _has_working_nvcc() -> bool:
    """A runtime without a GPU has none. With one, pip's has another version's headers, and
    compiles no launch, so it is of no use if the system's is missing."""
    if not (nvcc := toolchain.nvcc()):
        return False
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.cu").write_text("__global__ void k() {}\nvoid f() { k<<<1, 1>>>(); }\n")
        return not subprocess.run([nvcc, "-c", "a.cu"], cwd=folder, capture_output=True).returncode


def _install_toolkit(home: Path) -> None:
    """In a folder of its own, so that no installed package changes."""
    with tempfile.TemporaryDirectory(dir=home.parent) as folder:
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", folder]
        command = [*pip, f"{toolchain.PIP_REQUIREMENT}==13.0.*"]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            raise CourseError(
                "This runtime has no working nvcc, and pip could not fetch one. Run this cell "
                f"again, or choose another runtime under {_MENU}.\n{result.stderr}"
            )
        toolkit = Path(folder, "nvidia/cu13")
        (toolkit / "lib/libcudart.so").symlink_to("libcudart.so.13")  # for -lcudart
        toolkit.rename(home)
