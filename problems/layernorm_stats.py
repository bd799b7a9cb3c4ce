"""What LayerNorm must know of each sample: its mean, and 1 / sqrt(variance + eps)."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from course_utils import Mistake
from course_utils.problem_parts import layernorm

SLICE, THREADS = 8192, 256  # as in lesson 06


class Model(nn.Module):
    def __init__(self, eps: float = 1e-5) -> None:
        super().__init__()
        self.eps = eps

    def forward(self, x: Tensor) -> Tensor:
        variance, mean = torch.var_mean(x.flatten(1), dim=1, correction=0)
        return torch.stack([mean, torch.rsqrt(variance + self.eps)], dim=1)


def get_inputs() -> list[Tensor]:
    return [torch.randn(layernorm.FULL_SIZE)]


def get_init_inputs() -> list[Any]:
    return []


def arguments(model: Model, x: Tensor) -> dict[str, Any]:
    return {"x": x, "N": len(x), "n": x[0].numel(), "eps": model.eps}


def flops(model: Model, x: Tensor) -> int:
    return 4 * x.numel()


def with_second(second: Callable[[Tensor, float], Tensor]) -> Callable[[Model, Tensor], Tensor]:
    return lambda model, x: torch.stack([x.mean((1, 2)), second(x.flatten(1), model.eps)], dim=1)


def with_padding_counted(x: Tensor, eps: float) -> Tensor:
    last, n = x.split(SLICE, 1)[-1], x.shape[1]
    from_zeros = (SLICE - last.shape[1]) * last.mean(1) ** 2
    return torch.rsqrt(x.var(1, correction=0) + from_zeros / n + eps)


def within_slices_only(x: Tensor, eps: float) -> Tensor:
    centred = torch.cat([part - part.mean(1, keepdim=True) for part in x.split(SLICE, 1)], 1)
    return ((centred**2).mean(1) + eps).rsqrt()


def with_distances_unweighted(x: Tensor, eps: float) -> Tensor:
    parts, mean = x.split(SLICE, 1), x.mean(1)
    lost = sum((part.mean(1) - mean) ** 2 * (part.shape[1] - 1) for part in parts)
    return (x.var(1, correction=0) - lost / x.shape[1] + eps).rsqrt()


def with_padding_in_the_mean(model: Model, x: Tensor) -> Tensor:
    """Exact only where a sample is one slice, which is where it first shows."""
    values = x.flatten(1)
    mean = values.sum(1) / (values.shape[1] + -values.shape[1] % SLICE)
    variance = ((values - mean[:, None]) ** 2).mean(1)
    return torch.stack([mean, (variance + model.eps).rsqrt()], dim=1)


def by_first_threads_only(x: Tensor, eps: float) -> Tensor:
    centred = [part - part.mean(1, keepdim=True) for part in x.split(SLICE, 1)]
    lost = sum((part**2).sum(1) - (part[:, ::THREADS] ** 2).sum(1) for part in centred)
    return (x.var(1, correction=0) - lost / x.shape[1] + eps).rsqrt()


def with_each_m2_divided(x: Tensor, eps: float) -> Tensor:
    parts = x.split(SLICE, 1)
    lost = sum(part.var(1, correction=0) * (part.shape[1] - 1) for part in parts)
    return (x.var(1, correction=0) - lost / x.shape[1] + eps).rsqrt()


def with_m2_over(divisor: Callable[[int], float]) -> Callable[[Tensor, float], Tensor]:
    """`divisor` takes the length of a sample."""
    return lambda x, eps: (x.var(1, correction=0) / divisor(x.shape[1]) + eps).rsqrt()


PRECISION = "fp32"
CASES = layernorm.cases(lambda channels, length: ())
MISTAKES = [
    Mistake(
        "n-1",
        "This is the variance over n−1. LayerNorm divides by n.",
        with_second(lambda x, eps: (x.var(1) + eps).rsqrt()),
    ),
    Mistake(
        "no eps",
        "This is the answer without eps. Add it to the variance before taking the root.",
        with_second(lambda x, eps: x.var(1, correction=0).rsqrt()),
    ),
    Mistake(
        "padding counted",
        "The mean is right, but the zeros that fill up a short slice have been counted in M2.",
        with_second(with_padding_counted),
    ),
    Mistake(
        "means not compared",
        "The slices' M2 have only been added. The distances between their means count too.",
        with_second(within_slices_only),
    ),
    Mistake(
        "unweighted distances",
        "The distance between a slice's mean and the sample's counts only once here. It belongs to "
        "every value of that slice.",
        with_second(with_distances_unweighted),
    ),
    Mistake(
        "padding in the mean",
        "The sum is divided by the length of a full slice, but a short slice has fewer values.",
        with_padding_in_the_mean,
    ),
    Mistake(
        "uncentred squares",
        "The mean is right, but M2 sums the squares of the values, and not of their distances from "
        "the mean.",
        with_second(lambda x, eps: ((x**2).mean(1) + eps).rsqrt()),
    ),
    Mistake(
        "own squares",
        "The mean is right, but M2 holds only thread 0's squares. Sum them over the block.",
        with_second(by_first_threads_only),
    ),
    *(
        Mistake(
            "M2 divided",
            "The mean is right, but M2 has been divided by a count, as if it were the variance. It "
            "is a sum, and stays one until the line that takes the root.",
            with_second(second),
        )
        for second in (
            with_each_m2_divided,
            with_m2_over(lambda n: n),
            with_m2_over(lambda n: -(-n // SLICE)),
        )
    ),
    Mistake(
        "M2 multiplied",
        "The mean is right, but M2 is too large by a factor of the count. It is a sum already, so "
        "a part's count weights only the distance between the means.",
        with_second(with_m2_over(lambda n: 1 / n)),
    ),
    Mistake(
        "nothing measured",
        "The mean and M2 are both still 0: no value has been counted in.",
        lambda model, x: x.new_tensor([0, model.eps**-0.5]).repeat(len(x), 1),
    ),
    Mistake(
        "no spread",
        "The variance here is 0: no squared distances have been added up.",
        with_second(lambda x, eps: (0 * x[:, 0] + eps).rsqrt()),
    ),
]
