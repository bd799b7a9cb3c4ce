"""The convolution modules' forward and backward passes, at random sizes and types."""

import functools
from typing import Any

import torch
from torch import Tensor

from course_utils import Case
from course_utils.problem_parts import sweeps


class Model(sweeps.AnyModule):
    def forward(self, x: Tensor, dy: Tensor) -> Tensor:
        """All the gradients are computed, and that of x is checked."""
        leaves = [tensor.requires_grad_() for tensor in (x.detach(), *self.parameters())]
        with torch.enable_grad():
            return torch.autograd.grad(self.layer(leaves[0]), leaves, dy)[0]


def get_inputs() -> list[Tensor]:
    return [torch.randn(16, 256, 4096) for _ in range(2)]


def get_init_inputs() -> list[Any]:
    return ["dilated_block", 256, 4096, 3, 4]


def residual(x: Tensor, dy: Tensor) -> Tensor:
    return dy


def bytes_moved(model: Model, x: Tensor, dy: Tensor) -> int:
    """Forward reads x and writes y. Backward reads x and dy, and writes dx."""
    return 5 * x.nbytes + 3 * sum(parameter.nbytes for parameter in model.parameters())


def tuned(*init: Any) -> Case:
    return Case(
        name="float32, tuned",
        shape=(16, 256, 4096),
        init=init,
        values=lambda shape: [torch.randn(shape), torch.randn(shape)],
    )


TUNED = {"dilated_block": [tuned(256, 4096, 3, 4)], "separable_block": [tuned(256, 512, 9)]}

PRECISION = "tf32"
MODULE = functools.partial(Model, is_fused=True)
BENCHMARK_STEPS = {"the module": lambda x, dy, module: module(x, dy)}
BENCHMARKS = [
    case
    for name, init in sweeps.MODULES.items()
    for case in sweeps.named(
        name, TUNED.get(name, []) + sweeps.sweep(f"training {name}", init, large=4, tensors=2)
    )
]
