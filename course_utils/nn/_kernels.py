"""The production kernels, each built on its first use and launched in this process."""

import functools
from typing import Any

import torch
from torch import Tensor

from course_utils._host.backend import backend
from course_utils._host.errors import CourseError
from course_utils._run import device as devices
from course_utils._run import worker
from course_utils._run.inline import load_inline

C_TYPES = {torch.float32: "float", torch.float16: "__half", torch.bfloat16: "__nv_bfloat16"}
MULTIPROCESSORS = 132  # an H100's, for choosing between kernels that are all right on any card


def kernels(device: torch.device, file: str, *flags: str) -> Any:
    """The launchers of a .cu file, for that device."""
    if not (device.type == "cpu" or backend().is_gpu):
        raise CourseError(f"The fused kernels cannot run on {device}. {backend().why_simulated}")
    return _build(file, flags)


def new_scratch(x: Tensor, bytes_for: Any, *sizes: int) -> Tensor:
    return x.new_empty(scratch_bytes(bytes_for, *sizes), dtype=torch.uint8)


@functools.lru_cache(4096)
def scratch_bytes(bytes_for: Any, *sizes: int) -> int:
    return int(bytes_for.run_here(*sizes))


def has_hopper() -> bool:
    return backend().is_hopper or not backend().is_gpu


@functools.cache
def _build(file: str, flags: tuple[str, ...]) -> Any:
    with worker.off_the_clock():
        devices.device().load_runtime()
        return load_inline("nn", cuda_sources=f"#include <course/{file}>", extra_cuda_cflags=flags)
