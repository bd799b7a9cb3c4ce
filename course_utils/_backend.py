"""GPU or simulator: decided for a whole process, without opening a CUDA context."""

import ctypes
import functools
import warnings
from dataclasses import dataclass

import torch

from ._build import toolchain
from ._errors import CourseError
from ._settings import requested_backend

_HOPPER = "90a"  # plain sm_90 lacks wgmma
_why_gpu_was_left = ""


@dataclass(frozen=True)
class Backend:
    architecture: str | None  # as nvcc names it, "90a" say; None on the simulator
    why_simulated: str = ""

    @property
    def is_gpu(self) -> bool:
        return self.architecture is not None

    @property
    def is_hopper(self) -> bool:
        return self.architecture == _HOPPER

    @property
    def device(self) -> str:
        return "cuda" if self.is_gpu else "cpu"


@functools.cache
def backend() -> Backend:
    choice = requested_backend()
    if choice == "simulator":
        return Backend(None, "FUSED_COURSE_BACKEND asks for the simulator.")
    if _why_gpu_was_left:
        return Backend(None, _why_gpu_was_left)
    obstacle = _obstacle_to_gpu()
    if obstacle and choice == "gpu":
        raise CourseError(obstacle)
    if obstacle:
        return Backend(None, obstacle)
    major, minor = torch.cuda.get_device_capability()
    return Backend(_HOPPER if major == 9 else f"{major}{minor}")


def leave_gpu(why: str) -> None:
    """Chooses the simulator for the rest of this process."""
    global _why_gpu_was_left
    _why_gpu_was_left = why
    backend.cache_clear()


def _obstacle_to_gpu() -> str | None:
    with warnings.catch_warnings(action="ignore"):
        if not torch.cuda.is_available():
            return "PyTorch finds no GPU here."
    toolkit, driver = toolchain.nvcc_release(), _driver_release()
    if toolkit is None:
        return f"There is a GPU but no nvcc: install CUDA toolkit {driver}.x, or set CUDA_HOME."
    if toolkit > driver:
        return (
            f"nvcc is from CUDA {toolkit} but the driver runs only CUDA {driver}: "
            f"install toolkit {driver}.x or a newer driver."
        )
    return None


def _driver_release() -> int:
    version = ctypes.c_int()
    ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    return version.value // 1000
