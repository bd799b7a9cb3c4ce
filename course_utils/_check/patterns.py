"""Patterns in a wrong output that point to a cause, whatever the problem."""

from dataclasses import dataclass

import torch
from torch import Tensor

from course_utils._check.tolerance import Allowance

_FEWEST_VALUES = 8  # fewer could fall into a pattern by chance
_CLEARLY = 30  # the error is at least this many times what a pattern leaves unexplained


@dataclass(frozen=True)
class Finding:
    explanation: str  # the same words on every machine
    evidence: str  # it stands alone too, since a case's hint replaces the explanation


@dataclass(frozen=True)
class WrongOutput:
    """Both tensors are finite, and in float64."""

    name: str
    values: Tensor
    exact: Tensor
    allowance: Allowance

    @property
    def error(self) -> Tensor:
        return self.values - self.exact

    @property
    def wrong(self) -> Tensor:
        return self.error.abs() > self.allowance.element

    def matches(self, other: Tensor) -> bool:
        """To within rounding, and not only in a few large elements that make up the norm."""
        rest, error = self.values - other, self.error.norm().item()
        limit = min(error / _CLEARLY, max(self.allowance.norm, error / 1e4))
        is_explained = (4 * rest.abs() < self.error.abs())[self.wrong]
        return bool(rest.norm() < limit and is_explained.double().mean() > 0.9)


def in_values(output: WrongOutput) -> Finding | None:
    """The output is made of the right answer's values."""
    if len(output.exact[output.wrong].unique()) < _FEWEST_VALUES:
        return None
    return _repeated(output) or _scaled(output) or _reordered(output)


def in_places(output: WrongOutput) -> Finding | None:
    """The errors keep to one part of the output."""
    wrong = output.wrong
    if wrong.sum() < _FEWEST_VALUES or not output.allowance.covers(output.error * ~wrong):
        return None
    # For each dimension, the share of the elements at each index that are wrong.
    shares = [
        wrong.movedim(dim, 0).reshape(size, -1).double().mean(1)
        for dim, size in enumerate(wrong.shape)
    ]
    return _at_the_ends(output, shares) or _after_the_first(output, shares)


def _repeated(output: WrongOutput) -> Finding | None:
    for dim in range(output.exact.ndim):
        first = output.exact.narrow(dim, 0, 1)
        if first.any() and output.matches(first):
            return Finding(
                "It repeats the first part of the right answer. Does each block or thread add its "
                "own offset to every index that it reads?",
                f"All along dimension {dim}, it holds what belongs in {_part(output, dim, '0')}.",
            )
    return None


def _scaled(output: WrongOutput) -> Finding | None:
    factor = ((output.values * output.exact).sum() / output.exact.square().sum()).item()
    if not output.values.any() or not output.matches(factor * output.exact):
        return None
    return Finding(
        "Every element is off by the same factor. Look at the constants, and at what is divided "
        "by what.",
        f"It is {as_factor(factor)} times the right answer.",
    )


def _reordered(output: WrongOutput) -> Finding | None:
    given, wanted = output.values[output.wrong], output.exact[output.wrong]
    distance = (given.sort().values - wanted.sort().values).norm()
    # Any two long draws from one distribution are alike once sorted. Two halves show how alike.
    halves = wanted[: len(wanted) // 2 * 2].view(-1, 2).sort(dim=0).values
    by_chance = halves.diff(dim=1).norm()
    if distance > output.allowance.norm or _CLEARLY * distance >= min(
        by_chance, (given - wanted).norm()
    ):
        return None
    return Finding(
        "It holds the right values in the wrong places. Are two indices swapped, or does a store "
        "use another index than the load?",
        f"{len(given):,} of {output.exact.numel():,} elements have changed places.",
    )


def _at_the_ends(output: WrongOutput, shares: list[Tensor]) -> Finding | None:
    found = []
    for dim, share in enumerate(shares):
        size, indices = len(share), share.nonzero().flatten()
        early, late = indices[indices < size / 2], indices[indices >= size / 2]
        head = int(early.max()) + 1 if len(early) else 0
        tail = size - int(late.min()) if len(late) else 0
        if 3 * (head + tail) <= size and len(indices) == head + tail:
            found.append(((head + tail) / size, dim, head, tail))
    if not found:
        return None
    _, dim, head, tail = min(found)
    ranges = [f":{head}"] * bool(head) + [f"{len(shares[dim]) - tail}:"] * bool(tail)
    where = "both ends" if head and tail else "the start" if head else "the end"
    # In a short dimension, the end may also be all that lies past the first tile.
    offset = "" if head else " If a new thread, warp or tile starts there, look at its offset too."
    return Finding(
        f"It is wrong only at {where} of one dimension. Look at the guards there, and at what "
        f"stands in for a value beyond the edge.{offset}",
        f"All is right but {' and '.join(_part(output, dim, each) for each in ranges)}.",
    )


def _after_the_first(output: WrongOutput, shares: list[Tensor]) -> Finding | None:
    for dim, share in enumerate(shares):
        if len(share) > 2 and share[0] == 0 and (share[1:] > 0.5).all():
            return Finding(
                "Along one dimension, it is right only at index 0. Is that index left out of an "
                "address, or multiplied by the wrong size?",
                f"Along dimension {dim}, only {_part(output, dim, '0')} is right.",
            )
    return None


def _part(output: WrongOutput, dim: int, index: str) -> str:
    return f"{output.name}[{':, ' * dim}{index}]"


def as_factor(factor: float) -> str:
    """1/24 says more than 0.04167."""
    inverse = torch.tensor(factor).reciprocal()
    is_fraction = 1.5 < inverse < 1e9 and (inverse / inverse.round() - 1).abs() < 1e-4
    return f"1/{inverse:.0f}" if is_fraction else f"{factor:.4g}"
