"""Shortens a problem's dimensions, about a half at a time, until it is within a budget."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from course_utils._problem.resizing.dimensions import Dimension, Lengths, Role, Sizing, Tier, family
from course_utils._problem.resizing.trace import Cost, Length, Trace

# The lengths shrink in these proportions.
_SHARE = {
    Role.BATCH: 4,
    Role.HEIGHT: 16,
    Role.WIDTH: 32,
    Role.CHANNELS: 32,
    Role.MATRIX: 128,
    Role.ROW: 512,
}
# What a kernel without guards may well take a length to be a multiple of.
_TILE = _SHARE | {Role.BATCH: 2, Role.HEIGHT: 8, Role.ROW: 128}


class Search:
    """Its lengths are always ones that the model accepts."""

    def __init__(self, sizing: Sizing, lengths: Lengths, may_be_single: bool = False) -> None:
        self._sizing, self._may_be_single = sizing, may_be_single
        self.lengths = dict(lengths)
        self._steps: list[tuple[Dimension, int, int]] = []  # from, to

    @property
    def trace(self) -> Trace:
        found = self._sizing.trace(self._sizing.at(self.lengths))
        assert found
        return found

    @property
    def cost(self) -> Cost:
        return self.trace.cost

    def move(
        self, dimension: Dimension, lengths: Iterable[int], budget: Cost | None = None
    ) -> bool:
        """To the first of those that the model accepts, if any."""
        for length in (n for n in lengths if not self._evens_out_heads(dimension, n)):
            found = self._sizing.trace(self._sizing.at(self.lengths | {dimension: length}))
            if not found or found.is_degenerate(self._sizing.stated, self._may_be_single):
                continue
            if budget and not found.cost.is_within(budget):
                return False
            self.lengths[dimension] = length
            return True
        return False

    def shrink(
        self,
        dimensions: list[Dimension],
        budget: Cost,
        shorter: Callable[[Dimension, int], Iterable[int]],
        rank: Callable[[Dimension], Any] = lambda _: 0,
    ) -> None:
        """The lowest rank first, and then whichever is longest for its role."""
        stuck: set[Dimension] = set()
        has_moved = False
        while not self.cost.is_within(budget):
            if free := [each for each in dimensions if each not in stuck]:
                chosen = min(free, key=lambda each: (rank(each), -self._excess(each), each.tier))
                before = self.lengths[chosen]
                if self.move(chosen, shorter(chosen, before)):
                    self._steps.append((chosen, before, self.lengths[chosen]))
                    has_moved = True
                else:
                    stuck.add(chosen)
            elif has_moved:  # one may have held up another, as a sequence does its longest length
                stuck, has_moved = set(), False
            else:
                return

    def fit(self, dimensions: list[Dimension], aim: Cost, limit: Cost, by_tier: bool) -> None:
        """Within `aim` if that leaves whole tiles; otherwise within `limit`, or near it."""
        self.shrink(dimensions, aim, in_tiles, lambda each: each.tier if by_tier else 0)
        self.shrink(dimensions, limit, lambda _, n: halves(n, 1 if self._may_be_single else 2))
        self.regrow(aim, limit)

    def regrow(self, aim: Cost, limit: Cost) -> None:
        """Some steps saved next to nothing, and the last may have saved more than was needed."""
        slack = self.cost.times(1.1)
        if self.cost.is_within(limit):
            slack = Cost(*map(min, slack, limit))
        for dimension, before, after in reversed(self._steps):
            if self.lengths[dimension] == after:
                budget = aim if has_whole_tiles(dimension, after) else limit
                self.move(dimension, [before], Cost(*map(max, budget, slack)))

    def fill_tiles(self, dimensions: list[Dimension], budget: Cost) -> None:
        """Batches that are folded into a product's rows grow until those make whole tiles."""

        def shortfall() -> int:
            sides = self._sizing.stated.pairs(self.trace, Length.SIDE)
            tile = _TILE[Role.MATRIX]
            return sum(min(tile, roundness(old)) > roundness(new) for old, new in sides if new)

        before, missing = dict(self.lengths), shortfall()
        for each in (each for each in dimensions if each.role is Role.BATCH and missing):
            while roundness(self.lengths[each]) < roundness(each.stated):
                if not self.move(each, [2 * self.lengths[each]], budget):
                    break
                if shortfall() < missing:
                    return
        self.lengths = before

    def separate(
        self,
        dimensions: list[Dimension],
        budget: Cost,
        others: Callable[[Dimension, int, bool], Iterable[int]],
    ) -> None:
        """Lengths that differed differ again, so that a kernel that swaps two is found out.

        others(dimension, length, is_longer) are the lengths to try.
        """
        for pair in itertools.combinations(sorted(dimensions, key=lambda each: each.stated), 2):
            low, high = pair
            if family(low) is not family(high) or low.stated == high.stated:
                continue
            taken = {self.lengths[each] for each in dimensions if family(each) is family(low)}
            for each in pair:
                if (length := self.lengths[low]) == self.lengths[high]:
                    untaken = (n for n in others(each, length, each is high) if n not in taken)
                    self.move(each, untaken, budget)

    def _evens_out_heads(self, dimension: Dimension, length: int) -> bool:
        """With as many heads of keys as of queries, none would be shared any more."""
        heads = [d for d in self.lengths if (d.role, d.tier) == (Role.BATCH, Tier.OUTER)]
        return dimension in heads and any(
            self.lengths[other] == length and other.stated != dimension.stated
            for other in heads
            if not other.inputs & dimension.inputs
        )

    def _excess(self, dimension: Dimension) -> float:
        return self.lengths[dimension] / _SHARE[dimension.role]


def roundness(length: int) -> int:
    """The largest power of two that divides it."""
    return length & -length


def has_whole_tiles(dimension: Dimension, length: int) -> bool:
    tile = _TILE[dimension.role]
    is_as_round = roundness(length) >= min(tile, roundness(dimension.stated))
    return is_as_round and length >= min(tile - 1, dimension.stated)


def round_neighbours(dimension: Dimension, length: int, is_longer: bool) -> Iterator[int]:
    if is_longer:
        lengths = [length + 2] if length % 2 else [2 * length, 3 * length]
    else:
        lengths = halves(length, 2)
    return (n for n in lengths if n <= dimension.stated and has_whole_tiles(dimension, n))


def in_tiles(dimension: Dimension, length: int) -> list[int]:
    return [n for n in halves(length, 2) if has_whole_tiles(dimension, n)]


def halves(length: int, least: int) -> list[int]:
    """Roughly, and the roundest first. Some keep an odd factor, which groups or heads may need."""
    power = roundness(length)
    odd = length // power
    lengths = [(odd // 2 | 1) * power, *(length // n for n in (3, 5, 7) if odd % n == 0)]
    lengths += [length // 2] * (power > 1)
    return [n for n in dict.fromkeys(lengths) if least <= n < length]
