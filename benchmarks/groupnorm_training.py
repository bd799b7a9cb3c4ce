"""GroupNormSiLU's forward and backward passes, in float32."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from course_utils import Case, problem
from course_utils.nn import GroupNormSiLU


def gradient(layer: Callable[[Tensor], Tensor], norm: Any, x: Tensor, dy: Tensor) -> Tensor:
    """All three gradients are computed, and that of x is checked."""
    leaves = [tensor.requires_grad_() for tensor in (x.detach(), norm.weight, norm.bias)]
    with torch.enable_grad():
        return torch.autograd.grad(layer(leaves[0]), leaves, dy)[0]


class Model(nn.Module):
    def __init__(self, num_channels: int, num_groups: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(num_groups, num_channels)

    def forward(self, x: Tensor, dy: Tensor) -> Tensor:
        return gradient(lambda x: F.silu(self.norm(x)), self.norm, x, dy)


def values(shape: tuple[int, ...]) -> list[Tensor]:
    return [torch.randn(shape), torch.randn(shape)]


def get_inputs() -> list[Tensor]:
    return values((8, 256, 24, 24))


def get_init_inputs() -> list[Any]:
    return [256, 32]


def bytes_moved(model: Model, x: Tensor, dy: Tensor) -> int:
    return 5 * x.nbytes  # forward reads x and writes y; backward reads x and dy, and writes dx


PRECISION = "fp32"
MODULE = GroupNormSiLU
BENCHMARK_STEPS = {"GroupNormSiLU": lambda x, dy, module: gradient(module, module.norm, x, dy)}
BENCHMARKS = [
    Case(shape=timed.shape, init=(timed.shape[1], 32), values=values)
    for timed in problem("groupnorm_silu").file.BENCHMARKS
]
