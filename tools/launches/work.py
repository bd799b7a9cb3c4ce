"""What a family's launchers compute, and from what."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

Argument = Tensor | int


@dataclass(frozen=True)
class Task:
    arguments: list[Argument]  # the output comes first, and holds zeros
    reference: Callable[..., Tensor]  # of the other tensors, as float64 or int64


Operation = Callable[..., Task]  # of the sizes


@dataclass(frozen=True)
class Work:
    operation: Operation
    sizes: tuple[int, ...]
    versions: str  # the names of the launchers that do it, with spaces between


def reals(*shape: int, bound: float = 1.0) -> Tensor:
    return torch.empty(shape).uniform_(-bound, bound)


def integers(end: int, *shape: int) -> Tensor:
    return torch.randint(end, shape, dtype=torch.int32)


def counts(*shape: int) -> Tensor:
    return torch.zeros(shape, dtype=torch.int32)
