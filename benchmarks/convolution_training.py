"""The convolution modules' forward and backward passes, at random sizes and types."""

import functools
from typing import Any

import torch
from torch import Tensor

from course_utils import Case
from course_utils.problem_parts import sweeps

Model = sweeps.Training
bytes_moved = sweeps.bytes_in_training


def get_inputs() -> list[Tensor]:
    return [torch.randn(16, 256, 4096) for _ in range(2)]


def get_init_inputs() -> list[Any]:
    return ["dilated_block", 256, 4096, 3, 4]


def residual(x: Tensor, dy: Tensor) -> Tensor:
    return dy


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
