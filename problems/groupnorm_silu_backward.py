"""The gradient of GroupNorm+SiLU: given x and the gradient dy of the output, that of x."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from course_utils import Case, Mistake


class Model(nn.Module):
    def __init__(self, num_channels: int, num_groups: int, eps: float = 1e-5) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(num_groups, num_channels, eps)

    def forward(self, x: Tensor, dy: Tensor) -> Tensor:
        dx: Tensor = torch.func.vjp(lambda x: F.silu(self.norm(x)), x)[1](dy)[0]
        return dx


def get_inputs() -> list[Tensor]:
    return [torch.randn(8, 256, 24, 24), torch.randn(8, 256, 24, 24)]


def get_init_inputs() -> list[Any]:
    return [256, 32]


def arguments(model: Model, x: Tensor, dy: Tensor) -> dict[str, Any]:
    norm, (N, C, H, W) = model.norm, x.shape
    sizes = {"N": N, "C": C, "HW": H * W, "G": norm.num_groups}
    return {"x": x, "dy": dy, "weight": norm.weight, "bias": norm.bias, "eps": norm.eps, **sizes}


def bytes_moved(model: Model, x: Tensor, dy: Tensor) -> int:
    return 3 * x.nbytes


def flops(model: Model, x: Tensor, dy: Tensor) -> int:
    return 24 * x.numel()  # statistics 4, u and z 4, dz 8, the two sums 3, dx 5


def case(
    name: str,
    shape: tuple[int, ...],
    groups: int,
    scale: float = 1,
    offset: float = 0,
    hint: str = "",
) -> Case:
    """Each group has its own mean and spread, and dy has a mean, so that every term counts."""

    def values(shape: tuple[int, ...]) -> list[Tensor]:
        spread, mean = (torch.rand(shape[0], groups, 1) for _ in range(2))
        x = torch.randn(shape).view(shape[0], groups, -1) * (0.5 + spread) + mean
        return [offset + scale * x.view(shape), torch.randn(shape) + 0.5]

    return Case(name=name, shape=shape, init=(shape[1], groups), values=values, hint=hint)


PRECISION = "fp32"

EACH_ONCE = (
    "Set each term beside the formula. In a kernel: does each lane start at `lane` and step by 32, "
    "and does B add up dz times u? If you keep values in registers, do empty slots add nothing?"
)
ALL_OF_IT = "Is there room for every channel of a group, and all its positions? If not, refuse it."

CASES = [
    case("groups of 24", (2, 6, 3, 4), 3, hint=EACH_ONCE),
    case("one group of many channels", (1, 70, 2, 3), 1),
    case("odd sizes", (3, 15, 7, 9), 3),
    case("nearly constant", (3, 16, 8, 8), 4, scale=1e-3),
    case("huge values", (5, 16, 8, 8), 4, scale=1e5),
    case("large mean", (4, 32, 16, 16), 16, offset=1000),
    # A kernel that keeps a channel in a warp's registers must take these three, or refuse them.
    case("ten channels to a group", (2, 20, 8, 8), 2, hint=ALL_OF_IT),
    case("long channels", (1, 4, 40, 40), 2, hint=ALL_OF_IT),
    case("the groups that are timed", (1, 16, 24, 24), 2, hint=ALL_OF_IT),
    case("large odd groups", (2, 22, 31, 33), 2),
]


def variant(
    slope: Callable[[Tensor], Tensor] = lambda z: z.sigmoid() * (1 + z * (1 - z.sigmoid())),
    through_mean: bool = True,
    through_variance: bool = True,
    weighted: bool = True,
    own_weighted: bool = True,
    average: Callable[..., Tensor] = torch.mean,
    scaled: bool = True,
) -> Callable[[Model, Tensor, Tensor], Tensor]:
    """The derivation of lesson 14, with any one of its parts replaced."""

    def forward(model: Model, x: Tensor, dy: Tensor) -> Tensor:
        norm = model.norm
        weight, bias = (p.view(norm.num_groups, -1, 1) for p in (norm.weight, norm.bias))
        groups = x.view(len(x), *weight.shape[:2], -1)
        variance, mean = torch.var_mean(groups, (2, 3), correction=0, keepdim=True)
        rstd = (variance + norm.eps).rsqrt()
        u = (groups - mean) * rstd
        dz = dy.view_as(u) * slope(u * weight + bias)
        summed = weight * dz if weighted else dz
        dx = weight * dz if own_weighted else dz
        dx = dx - through_mean * average(summed, (2, 3), keepdim=True)
        dx = dx - through_variance * u * average(summed * u, (2, 3), keepdim=True)
        return (dx * rstd if scaled else dx).view_as(x)

    return forward


MISTAKES = [
    Mistake(
        "fixed statistics",
        "This treats the mean and rstd as constants. They depend on x, which gives two more terms.",
        variant(through_mean=False, through_variance=False),
    ),
    Mistake(
        "fixed mean",
        "The path through the mean is missing: subtract the group's mean of du.",
        variant(through_mean=False),
    ),
    Mistake(
        "fixed variance",
        "The path through the variance is missing: subtract u times the group's mean of du · u.",
        variant(through_variance=False),
    ),
    Mistake(
        "unweighted means",
        "The two means are of dz here. They should be of du, which is weight · dz.",
        variant(weighted=False),
    ),
    Mistake(
        "unweighted dz",
        "The first term is dz here. It should be du, which is weight · dz.",
        variant(own_weighted=False),
    ),
    Mistake(
        "no weight",
        "The weight is missing: du is weight · dz.",
        variant(weighted=False, own_weighted=False),
    ),
    Mistake(
        "sums for means",
        "The two sums have not been divided by the size of the group.",
        variant(average=torch.sum),
    ),
    Mistake("no rstd", "The factor rstd is missing from dx.", variant(scaled=False)),
    Mistake(
        "sigmoid for slope",
        "This takes SiLU's slope for sigmoid(z). The product rule gives a second term.",
        variant(slope=torch.sigmoid),
    ),
    Mistake("no slope", "This leaves out SiLU's slope.", variant(slope=torch.ones_like)),
]
