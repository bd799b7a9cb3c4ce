"""GPU or simulator: decided for a whole process, without opening a CUDA context."""

import ctypes
import functools
import os
import re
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
    with warnings.catch_warnings(record=True, action="always") as complaints:
        if not torch.cuda.is_available():
            return _why_pytorch_has_no_gpu([str(complaint.message) for complaint in complaints])
    toolkit, driver = toolchain.nvcc_release(), driver_release()
    if toolkit is None:
        remedy = f"install CUDA toolkit {driver}.x, or set CUDA_HOME"
        if str(torch.version.cuda).startswith("13."):  # pip has no nvcc for CUDA 12
            remedy = 'run `pip install "cuda-toolkit[nvcc,cccl]"`, or set CUDA_HOME'
        return f"There is a GPU but no nvcc: {remedy}."
    if toolkit > driver:
        return (
            f"nvcc is from CUDA {toolkit} but the driver runs only CUDA {driver}: "
            f"install toolkit {driver}.x or a newer driver."
        )
    return _obstacle_to_card(toolkit)


def _why_pytorch_has_no_gpu(complaints: list[str]) -> str:
    driver = driver_release()
    if not driver:
        return "PyTorch finds no GPU here. If there is an NVIDIA card, install its driver."
    if torch.version.cuda is None:
        return "There is an NVIDIA driver, but this PyTorch is the CPU build: install a CUDA build."
    if driver < int(torch.version.cuda.partition(".")[0]):
        return (
            f"PyTorch is built for CUDA {torch.version.cuda} but the driver runs only CUDA "
            f"{driver}: update the driver, or install a PyTorch built for CUDA {driver}."
        )
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None and not complaints:
        return f"CUDA_VISIBLE_DEVICES is {visible!r}, which leaves PyTorch no GPU: unset it."
    said = complaints[0].partition(" (Triggered")[0] if complaints else "It finds no card."
    return f"There is an NVIDIA driver, but PyTorch cannot use it; see `nvidia-smi`. {said}"


def _obstacle_to_card(toolkit: int) -> str | None:
    card = "{}{}".format(*torch.cuda.get_device_capability())
    built_for = re.findall(r"\d+", " ".join(torch.cuda.get_arch_list()))
    if int(card) < min(map(int, built_for), default=0):
        return f"This GPU (sm_{card}) is too old for this PyTorch: install one that supports it."
    if f"sm_{card}" not in toolchain.nvcc_architectures():
        return f"This nvcc (CUDA {toolkit}) cannot compile for sm_{card}: install one that can."
    return None


def driver_release() -> int:
    """The newest CUDA that the driver runs, or 0 if there is no driver."""
    version = ctypes.c_int()
    try:
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    except OSError:
        return 0
    return version.value // 1000
