"""A real GPU. It notices few faults itself, so each allocation lies between two red zones."""

import contextlib
import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from course_utils._build.builder import Build
from course_utils._build.nvcc import GpuTarget
from course_utils._host import torch_internals
from course_utils._host.cudnn import set_cudnn_autotuning
from course_utils._host.errors import KernelError, Reason
from course_utils._run.device.interface import Allocation, Device, Result, misplaced
from course_utils._run.launch_errors import explain_crash

_MOST_CACHED_BYTES = 256 << 20  # PyTorch would keep gigabytes from other notebooks on the card
_RED_ZONE_BYTES = 1 << 16


class Gpu(Device):
    type = "cuda"

    def __init__(self, architecture: str) -> None:
        self.target = GpuTarget(architecture)
        # NaNs, so that a stray read spoils the result; and different ones for each tensor, so that
        # copying one red zone over another shows too.
        self._canaries = itertools.cycle(range(0x7FF87FF8, 0x7FF87FFF))

    def warm_up(self) -> None:
        set_cudnn_autotuning(False)
        torch.randn(8, device="cuda").sum().item()

    def allocate(self, count: int, name: str, element_bytes: int, offset: int) -> Allocation:
        words = torch.full(
            [_RED_ZONE_BYTES // 4], next(self._canaries), dtype=torch.int32, device="cuda"
        )
        zone, name = words.view(torch.uint8), name or "tensor"
        whole = torch.cat([zone[:offset], zone, zone.new_empty(count), zone])[offset:]

        def inspect() -> None:
            for start in (count, -_RED_ZONE_BYTES):
                damage = (whole[_RED_ZONE_BYTES + start :][:_RED_ZONE_BYTES] != zone).nonzero()
                if len(damage):
                    index, size = (start + int(damage[0])) // element_bytes, count // element_bytes
                    message = f"A kernel writes {name}[{index}], but {name} has {size} elements."
                    raise KernelError(message, Reason.OUT_OF_BOUNDS)

        return Allocation(whole[_RED_ZONE_BYTES:-_RED_ZONE_BYTES], inspect)

    def stream(self) -> int:
        return torch_internals.current_stream()

    def call_launcher(
        self, built: Build, name: str, tensors: dict[str, Tensor], call: Callable[[], Result]
    ) -> Result:
        gpus = {tensor.get_device() for tensor in tensors.values()}
        if -1 in gpus or len(gpus) > 1:
            raise misplaced(name, tensors, "on one GPU")
        if gpus and gpus != {torch_internals.current_gpu()}:
            with torch.cuda.device(gpus.pop()):
                return call()
        return call()

    def call_extension(
        self, built: Build, function: Callable[..., Result], *arguments: Any
    ) -> Result:
        return function(*arguments)

    def crash(self) -> KernelError | None:
        try:
            torch.cuda.synchronize()
        except RuntimeError as error:
            return explain_crash(str(error))
        return None

    def give_back_memory(self) -> None:
        if torch.cuda.memory_reserved() - torch.cuda.memory_allocated() > _MOST_CACHED_BYTES:
            torch.cuda.empty_cache()

    def as_cuda(self) -> contextlib.nullcontext[None]:
        return contextlib.nullcontext()

    def on_side_stream(self) -> torch.cuda.StreamContext:
        torch.cuda.synchronize()
        return torch.cuda.stream(torch.cuda.Stream())
