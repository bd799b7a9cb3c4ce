"""SiLU, written as two PyTorch operations so that there is something to fuse."""

from typing import Any

import torch
from torch import Tensor, nn

from course_utils import Case, Mistake


class Model(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x * torch.sigmoid(x)


def get_inputs() -> list[Tensor]:
    return [torch.randn(8, 256, 24, 24)]


def get_init_inputs() -> list[Any]:
    return []


def arguments(model: Model, x: Tensor) -> dict[str, Any]:
    return {"x": x, "n": x.numel()}


def bytes_moved(model: Model, x: Tensor) -> int:
    return 2 * x.nbytes


def flops(model: Model, x: Tensor) -> int:
    return 4 * x.numel()  # negate, exponentiate, add, divide


PRECISION = "fp32"

CASES = [
    Case(name="less than a block", shape=(10,)),
    Case(name="one whole block", shape=(256,)),
    Case(name="a ragged last block", shape=(1000,)),
    Case(
        name="large values",
        shape=(1001,),
        values=lambda shape: 100 * torch.randn(shape),
        hint="Here x reaches ±300, and expf overflows above 88. Does infinity ever meet infinity?",
    ),
    Case(name="tiny values", shape=(1002,), values=lambda shape: 1e-6 * torch.randn(shape)),
    Case(name="full size", shape=(8, 256, 24, 24)),
]

BENCHMARKS = [Case(shape=(8, 256, 24, 24)), Case(shape=(16, 320, 64, 64))]

MISTAKES = [
    Mistake("sigmoid", "This is sigmoid(x). SiLU multiplies that by x.", lambda _, x: x.sigmoid()),
    Mistake(
        "wrong sign",
        "This is x / (1 + exp(x)): the exponent has lost its minus sign.",
        lambda _, x: x * (-x).sigmoid(),
    ),
    Mistake("unchanged", "This is x itself: SiLU has not been applied.", lambda _, x: x),
]
