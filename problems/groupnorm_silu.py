"""GroupNorm followed by SiLU, as in each block of a diffusion model's U-Net."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from course_utils import Case, Mistake

IN_REGISTERS = 384 * 3 * 4  # the values that a block holds in lesson 04


class Model(nn.Module):
    def __init__(
        self, num_channels: int, num_groups: int, eps: float = 1e-5, affine: bool = True
    ) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(num_groups, num_channels, eps, affine)

    def forward(self, x: Tensor) -> Tensor:
        return F.silu(self.norm(x))


def get_inputs() -> list[Tensor]:
    return [torch.randn(8, 256, 24, 24)]


def get_init_inputs() -> list[Any]:
    return [256, 32]


def arguments(model: Model, x: Tensor) -> dict[str, Any]:
    norm = model.norm
    N, C, H, W = x.shape
    sizes = {"N": N, "C": C, "H": H, "W": W, "HW": H * W, "G": norm.num_groups}
    return {"x": x, "weight": norm.weight, "bias": norm.bias, "eps": norm.eps, **sizes}


def bytes_moved(model: Model, x: Tensor) -> int:
    return 2 * x.nbytes


def flops(model: Model, x: Tensor) -> int:
    return 11 * x.numel()  # mean 1, variance 3, normalising 3, SiLU 4


def case(
    name: str,
    shape: tuple[int, ...],
    groups: int,
    scale: float = 1,
    offset: float = 0,
    eps: float = 1e-5,
    hint: str = "",
) -> Case:
    """Each group gets its own mean and spread, so that another group's statistics will not do."""

    def values(shape: tuple[int, ...]) -> Tensor:
        grouped = torch.randn(shape).view(shape[0], groups, -1)
        spread = 0.5 + 1.5 * torch.rand(shape[0], groups, 1)
        mean = 2 * torch.rand(shape[0], groups, 1) - 1
        return (offset + scale * spread * (grouped + mean)).view(shape)

    return Case(name=name, shape=shape, init=(shape[1], groups, eps), values=values, hint=hint)


PRECISION = "fp32"

CASES = [
    case("groups of 24", (2, 6, 3, 4), 3),
    case("groups of one", (5, 32, 1, 1), 32),
    case("one group of many channels", (1, 520, 2, 2), 1),
    case("odd sizes", (3, 15, 7, 9), 3),
    case(
        "nearly constant",
        (3, 16, 8, 8),
        4,
        scale=1e-3,
        hint="The variance here is smaller than eps, so it matters how eps comes in.",
    ),
    case(
        "another eps",
        (4, 16, 8, 8),
        2,
        eps=0.1,
        hint="eps is 0.1 here. Is it written into the kernel?",
    ),
    case("huge values", (5, 16, 8, 8), 4, scale=1e5),
    case(
        "large mean",
        (4, 32, 16, 16),
        16,
        offset=1000,
        hint="The values here lie near 1000, with a spread near 1. E[x²] − E[x]² cannot survive "
        "that: subtract the mean before squaring.",
    ),
    case("large odd groups", (2, 6, 61, 67), 2),
    case("large groups", (1, 30, 64, 62), 3),
    case("very large groups", (1, 4, 260, 202), 2),
    case("full size", (8, 256, 24, 24), 32),
]

BENCHMARKS = [
    Case(shape=shape, init=(shape[1], 32))
    for shape in [(8, 256, 24, 24), (2, 320, 64, 64), (16, 320, 64, 64), (1, 128, 512, 512)]
]


def mean_of(groups: Tensor) -> Tensor:
    return groups.mean(-1, keepdim=True)


def variant(
    mean: Callable[[Tensor], Tensor] = mean_of,
    variance: Callable[[Tensor], Tensor] = lambda centred: mean_of(centred**2),
    surplus: Callable[[Tensor], Tensor | float] = lambda groups: 0.0,
    second_pass: Callable[[Tensor], Tensor] = lambda groups: groups,
    third_pass: Callable[[Tensor], Tensor] = lambda groups: groups,
    deviation: Callable[[Tensor, float], Tensor] = lambda var, eps: (var + eps).sqrt(),
    per_channel: Callable[[Tensor, int], Tensor] = lambda parameter, groups: parameter,
    affine: Callable[[Tensor, Tensor, Tensor], Tensor] = lambda y, weight, bias: y * weight + bias,
    activation: Callable[[Tensor], Tensor] = F.silu,
) -> Callable[[Model, Tensor], Tensor]:
    """The model, with any one of its parts replaced. `surplus` is added to the variance."""

    def forward(model: Model, x: Tensor) -> Tensor:
        norm = model.norm
        groups = x.view(len(x), norm.num_groups, -1)
        centred = second_pass(groups) - mean(groups)
        spread = deviation(variance(centred) + surplus(groups), norm.eps)
        y = ((third_pass(groups) - mean(groups)) / spread).view(*x.shape[:2], -1)
        weight, bias = (per_channel(p, norm.num_groups)[:, None] for p in (norm.weight, norm.bias))
        return activation(affine(y, weight, bias)).view(x.shape)

    return forward


def first_group(groups: Tensor) -> Tensor:
    return groups[:1, :1].expand_as(groups)


def from_padding(groups: Tensor) -> Tensor:
    n = groups.shape[-1]
    return mean_of(groups) ** 2 * (-n % IN_REGISTERS) / n


MISTAKES = [
    Mistake(
        "n-1",
        "This is the variance over n−1. GroupNorm divides by n.",
        variant(
            variance=lambda centred: (centred**2).sum(-1, keepdim=True) / (centred.shape[-1] - 1)
        ),
    ),
    Mistake(
        "no eps",
        "This is the answer without eps. Add it to the variance before taking the root.",
        variant(deviation=lambda var, eps: var.sqrt()),
    ),
    Mistake(
        "eps outside the root",
        "This divides by sqrt(variance) + eps. eps belongs under the root.",
        variant(deviation=lambda var, eps: var.sqrt() + eps),
    ),
    Mistake(
        "no root",
        "This divides by the variance, not by its square root.",
        variant(deviation=lambda var, eps: var + eps),
    ),
    Mistake(
        "sum for variance",
        "The sum of squared distances has not been divided by n.",
        variant(variance=lambda centred: (centred**2).sum(-1, keepdim=True)),
    ),
    Mistake(
        "own squares",
        "Each thread's variance comes from its own values alone. Sum the squares over the block.",
        variant(variance=lambda centred: centred**2 / centred.shape[-1]),
    ),
    Mistake(
        "no spread",
        "The variance here is 0. If parts are merged, the distance between their means counts too.",
        variant(variance=torch.zeros_like),
    ),
    Mistake(
        "nothing measured",
        "The mean and the variance are both still 0: no value has been counted in.",
        variant(mean=lambda groups: 0 * mean_of(groups), variance=torch.zeros_like),
    ),
    Mistake(
        "padding counted",
        "The mean is right, but the zeros that fill the spare registers count in the variance.",
        variant(surplus=from_padding),
    ),
    Mistake(
        "old mean twice",
        "Each value has added its squared distance from the old mean to M2. Welford's update "
        "multiplies the distances from the old mean and from the new one.",
        variant(surplus=lambda groups: mean_of(groups**2)),  # where each thread has one value
    ),
    Mistake(
        "no statistics",
        "This takes the mean for 0 and the variance for 1: the group's own are not used.",
        variant(mean=lambda groups: 0 * mean_of(groups), variance=torch.ones_like),
    ),
    Mistake(
        "added means",
        "The mean here is the sum of the lanes' means. Means merge by a weighted average.",
        variant(mean=lambda groups: mean_of(groups) * min(32, groups.shape[-1])),
    ),
    Mistake(
        "lane 0 alone",
        "These are the statistics of lane 0's own values: the other lanes' never reach it. Does it "
        "get another lane's moments in each round, and keep what `merge` returns?",
        variant(
            mean=lambda groups: mean_of(groups[..., ::32]),
            variance=lambda centred: (centred[..., ::32] ** 2).sum(-1, True) / centred.shape[-1],
        ),
    ),
    Mistake(
        "first group's values",
        "The statistics are each group's own, but the values that are normalised are always the "
        "first group's. Does the last pass index x as the first pass does?",
        variant(third_pass=first_group),
    ),
    Mistake(
        "first group's values twice",
        "Only the mean comes from each group's own values: the later passes read the first "
        "group's. Do they index x as the first pass does?",
        variant(second_pass=first_group, third_pass=first_group),
    ),
    Mistake(
        "no weight and bias",
        "This leaves out the norm's weight and bias.",
        variant(affine=lambda y, weight, bias: y),
    ),
    Mistake(
        "no bias",
        "This leaves out the norm's bias.",
        variant(affine=lambda y, weight, _: y * weight),
    ),
    Mistake(
        "channel within the group",
        "Every group uses the first group's weight and bias. Add the group's first channel.",
        variant(per_channel=lambda p, groups: p[: len(p) // groups].repeat(groups)),
    ),
    Mistake(
        "weight per group",
        "weight and bias are indexed by the group here, but there is one of each per channel.",
        variant(per_channel=lambda p, groups: p[:groups].repeat_interleave(len(p) // groups)),
    ),
    Mistake(
        "group's first channel",
        "A whole group uses the weight and bias of its first channel. Each channel has its own.",
        variant(per_channel=lambda p, groups: p[:: (k := len(p) // groups)].repeat_interleave(k)),
    ),
    Mistake(
        "weight for bias",
        "The weight and the bias have changed places: the weight multiplies, and the bias adds.",
        variant(affine=lambda y, weight, bias: y * bias + weight),
    ),
    Mistake(
        "no SiLU", "This is GroupNorm alone: SiLU is missing.", variant(activation=lambda y: y)
    ),
    Mistake(
        "sigmoid",
        "This ends in a sigmoid. SiLU is y · sigmoid(y).",
        variant(activation=torch.sigmoid),
    ),
]
