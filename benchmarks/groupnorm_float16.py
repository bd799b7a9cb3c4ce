"""GroupNormSiLU in float16, in both layouts."""

import torch
from torch import Tensor, nn

from course_utils import Case, problem
from course_utils.nn import GroupNormSiLU

full = problem("groupnorm_silu").file
Model, get_inputs, get_init_inputs = full.Model, full.get_inputs, full.get_init_inputs
bytes_moved, flops = full.bytes_moved, full.flops


def case(name: str, shape: tuple[int, ...], layout: torch.memory_format) -> Case:
    def values(shape: tuple[int, ...]) -> Tensor:
        return torch.randn(shape).to(torch.float16, memory_format=layout)

    def narrow(model: nn.Module) -> None:
        model.half()

    return Case(name=name, shape=shape, init=(shape[1], 32), values=values, adjust=narrow)


PRECISION = "fp16"
MODULE = GroupNormSiLU
BENCHMARK_STEPS = {"GroupNormSiLU": lambda x, module: module(x)}
SHAPES = [timed.shape for timed in full.BENCHMARKS]
OF_A_UNET = [(2, 1280, 16, 16), (2, 960, 64, 64), (8, 1280, 32, 32)]
OF_A_VAE = [(1, 512, 128, 128), (1, 256, 256, 256), (1, 256, 512, 512)]
BENCHMARKS = [
    *(case("", shape, torch.contiguous_format) for shape in SHAPES),
    *(case("channels-last", shape, torch.channels_last) for shape in SHAPES + OF_A_UNET + OF_A_VAE),
]
