"""The sum of each row of a matrix: a reduction with nothing else around it."""

from typing import Any

import torch
from torch import Tensor, nn

from course_utils import Case, Mistake


class Model(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.sum(dim=1)


def get_inputs() -> list[Tensor]:
    return [torch.rand(256, 4608)]


def get_init_inputs() -> list[Any]:
    return []


def arguments(model: Model, x: Tensor) -> dict[str, Any]:
    return {"x": x, "rows": x.shape[0], "columns": x.shape[1]}


def flops(model: Model, x: Tensor) -> int:
    return x.numel()


def digits(shape: tuple[int, ...]) -> Tensor:
    return torch.randint(1, 10, shape).float()


CASES = [
    Case(name="eight digits a row", shape=(3, 8), values=digits),
    Case(name="one warp", shape=(4, 32), values=digits),
    Case(name="one column", shape=(130, 1), values=digits),
    Case(name="one block", shape=(4, 256), values=digits),
    Case(name="odd sizes", shape=(17, 1001), values=torch.rand),
    Case(name="full size", shape=(256, 4608), values=torch.rand),
]

MISTAKES = [
    Mistake(
        "first value",
        "This is the first value of each row: nothing has been added to it.",
        lambda _, x: x[:, 0],
    ),
    Mistake(
        "last round missing",
        "This is the sum of the even columns: the last round, between neighbours, is missing.",
        lambda _, x: x[:, ::2].sum(1),
    ),
    Mistake(
        "first warp",
        "This is the sum of what the first warp holds: the other warps' sums never reach it.",
        lambda _, x: x[:, :32].sum(1),
    ),
]
