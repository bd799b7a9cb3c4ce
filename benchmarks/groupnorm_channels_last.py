"""GroupNormSiLU in float16 and channels-last, at the shapes of a UNet and of a VAE decoder."""

import dataclasses
from pathlib import Path

import torch

from course_utils import problem

plain = problem(Path(__file__).with_name("groupnorm_float16.py")).file
Model, get_inputs, get_init_inputs = plain.Model, plain.get_inputs, plain.get_init_inputs
bytes_moved, flops = plain.bytes_moved, plain.flops
PRECISION, MODULE, BENCHMARK_STEPS = plain.PRECISION, plain.MODULE, plain.BENCHMARK_STEPS


def values(shape: tuple[int, ...]) -> torch.Tensor:
    return torch.randn(shape).to(torch.float16, memory_format=torch.channels_last)


OF_A_UNET = [
    (2, 1280, 16, 16),
    (2, 320, 64, 64),
    (2, 960, 64, 64),
    (8, 1280, 32, 32),
    (16, 320, 64, 64),
]
OF_A_VAE = [(1, 512, 128, 128), (1, 256, 256, 256), (1, 128, 512, 512), (1, 256, 512, 512)]
BENCHMARKS = [
    dataclasses.replace(plain.BENCHMARKS[0], shape=shape, init=(shape[1], 32), values=values)
    for shape in OF_A_UNET + OF_A_VAE
]
