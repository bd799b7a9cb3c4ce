"""GroupNormSiLU in float16."""

import torch
from torch import Tensor, nn

from course_utils import Case, problem
from course_utils.nn import GroupNormSiLU

full = problem("groupnorm_silu").file
Model, get_inputs, get_init_inputs = full.Model, full.get_inputs, full.get_init_inputs
bytes_moved, flops = full.bytes_moved, full.flops


def values(shape: tuple[int, ...]) -> Tensor:
    return torch.randn(shape).half()


def narrow(model: nn.Module) -> None:
    model.half()


PRECISION = "fp16"
MODULE = GroupNormSiLU
BENCHMARK_STEPS = {"GroupNormSiLU": lambda x, module: module(x)}
BENCHMARKS = [
    Case(shape=timed.shape, init=(timed.shape[1], 32), values=values, adjust=narrow)
    for timed in full.BENCHMARKS
]
