"""The convolution modules' forward and backward passes, on large batches of short samples."""

import functools
from typing import Any

import torch
from torch import Tensor

from course_utils.problem_parts import sweeps

Model = sweeps.Training
bytes_moved = sweeps.bytes_in_training


def get_inputs() -> list[Tensor]:
    return [torch.randn(512, 256, 64) for _ in range(2)]


def get_init_inputs() -> list[Any]:
    return ["dilated_block", 256, 64, 3, 4]


def residual(x: Tensor, dy: Tensor) -> Tensor:
    return dy


PRECISION = "tf32"
MODULE = functools.partial(Model, is_fused=True)
BENCHMARK_STEPS = {"the module": lambda x, dy, module: module(x, dy)}
BENCHMARKS = [
    case
    for name, init in sweeps.MODULES.items()
    for case in sweeps.named(
        name, sweeps.sweep(f"short training {name}", init, large=4, tensors=2, lengths=(8, 255))
    )
]
