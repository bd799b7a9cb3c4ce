"""The sum of each row of a matrix: a reduction with nothing else around it."""

from collections.abc import Callable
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


def case(name: str, shape: tuple[int, int], values: Callable[..., Tensor] = digits) -> Case:
    hint = (
        "Is every value counted exactly once? Is there a barrier between each write to shared "
        "memory and the reads of it, and between those reads and the next write?"
    )
    return Case(name=name, shape=shape, values=values, hint=hint)


PRECISION = "fp32"

CASES = [
    case("eight digits a row", (3, 8)),
    case("one warp", (4, 32)),
    case("one column", (130, 1)),
    case("one block", (4, 256)),
    case("odd sizes", (17, 1001), torch.rand),
    case("full size", (256, 4608), torch.rand),
]

# In short rows, adding up the threads' sums is most of the work.
BENCHMARKS = [CASES[-1], case("short rows", (16384, 256), torch.rand)]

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
        "last lane alone",
        "The thread that writes the result has only its own values: the others' never reach it.",
        lambda _, x: 32 * x[:, 31::32].sum(1),
    ),
]
