"""The convolution modules' forward pass on large batches of short samples, at random sizes."""

import functools
from typing import Any

import torch
from torch import Tensor

from course_utils.problem_parts import sweeps


class Model(sweeps.AnyModule):
    def forward(self, x: Tensor) -> Any:
        return self.layer(x)


def get_inputs() -> list[Tensor]:
    return [torch.randn(512, 256, 64)]


def get_init_inputs() -> list[Any]:
    return ["dilated_block", 256, 64, 3, 4]


def residual(x: Tensor) -> Tensor:
    return x


PRECISION = "tf32"
MODULE = functools.partial(Model, is_fused=True)
BENCHMARK_STEPS = {"the module": lambda x, module: module(x)}
BENCHMARKS = [
    case
    for name, init in sweeps.MODULES.items()
    for case in sweeps.named(name, sweeps.sweep(f"short {name}", init, large=6, lengths=(8, 255)))
]
