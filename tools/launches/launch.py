"""One launch: a launcher of a family's file, and the work that it is given."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from course_utils import load_inline
from course_utils._run.launcher import Launcher

from .work import Argument, Operation, Task

KERNELS = Path(__file__).with_name("families")


@functools.cache
def built(family: str) -> Any:
    source = (KERNELS / f"{family}.cu").read_text()
    return load_inline(family, cuda_sources=source, extra_include_paths=[str(KERNELS)])


@functools.lru_cache(maxsize=1)  # a work's versions come one after another
def _drawn(operation: Operation, sizes: tuple[int, ...]) -> Task:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return operation(*sizes)


@dataclass(frozen=True)
class Launch:
    family: str
    version: str
    operation: Operation
    sizes: tuple[int, ...]
    is_set_aside: bool

    @property
    def work(self) -> str:
        """Shared by the versions that compute the same thing from the same inputs."""
        return f"{self.operation.__name__}_{'x'.join(map(str, self.sizes))}"

    @property
    def name(self) -> str:
        return f"{self.work}.{self.version}"

    def launcher(self) -> Launcher:
        launcher: Launcher = getattr(built(self.family), self.version)
        return launcher

    def arguments(self, device: str) -> list[Argument]:
        """Fresh copies, with the same values on any device. The first is the output."""
        drawn = _drawn(self.operation, self.sizes).arguments
        return [a.to(device, copy=True) if isinstance(a, Tensor) else a for a in drawn]

    def expected(self, device: str) -> Tensor:
        """The output after one call, by PyTorch in 64 bits."""
        task = _drawn(self.operation, self.sizes)
        inputs = [a.to(device) for a in task.arguments[1:] if isinstance(a, Tensor)]
        return task.reference(*(x.double() if x.is_floating_point() else x.long() for x in inputs))
