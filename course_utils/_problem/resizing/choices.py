"""The sizes that a problem is checked at in place of its own."""

import functools
import math
from collections.abc import Callable, Iterator

from course_utils._problem.definition import Problem
from course_utils._problem.outline import outline
from course_utils._problem.resizing.dimensions import (
    Dimension,
    Lengths,
    Role,
    Sizing,
    Tier,
    family,
    merged_if_equal,
)
from course_utils._problem.resizing.search import (
    Search,
    has_whole_tiles,
    round_neighbours,
    roundness,
)
from course_utils._problem.resizing.stretching import stretches
from course_utils._problem.resizing.trace import Cost, really_runs, trace

_SMALL = Cost(2**17, 2**22, 2**18)
# An eighth above 2^24, for a 3×3 convolution with 32 of everything.
_SMALL_AT_MOST = Cost(2**19, 9 * 2**21, 2**20)
_NEAREST, _NEAREST_AT_MOST = Cost(2**22, 2**26, 2**23), Cost(2**23, 2**27, 2**24)
_QUICK_ON_A_CPU = Cost(2**26, 2**33, 2**25)
_WARP = 32

# Given the dimensions that must keep their lengths.
Choose = Callable[[list[Dimension]], Search]


@functools.cache
def small(problem: Problem) -> Problem:
    """Quick on the simulator, and as round as the stated size."""
    if _is_within(problem, _SMALL_AT_MOST) or not (sizing := _sizing(problem)):
        return problem
    return sizing.at(_small_lengths(sizing))


@functools.cache
def nearest(problem: Problem) -> Problem:
    """As little changed as a single check allows. Rows and the model's own widths go last."""
    if _is_within(problem, _NEAREST) or not (sizing := _sizing(problem)):
        return problem
    return sizing.at(_nearest_lengths(sizing))


@functools.cache
def stretched(problem: Problem) -> tuple[Problem, ...]:
    """A few that are like `small`, but long in the dimensions that `nearest` leaves short."""
    if nearest(problem) == problem or not (sizing := _sizing(problem)):
        return ()
    return tuple(map(sizing.at, _stretched_lengths(sizing)))


@functools.cache
def ragged(problem: Problem) -> Problem | None:
    """Like `small`, but not round. None if that is no other size, or far from small."""
    if not (sizing := _sizing(problem)):
        return None
    start = _small_lengths(sizing)
    if not Search(sizing, start).cost.is_within(_SMALL_AT_MOST.times(8)):
        return None

    found = sizing.at(_confirmed(sizing, start, functools.partial(_roughened, sizing, start)))
    return None if found == small(problem) else found


def common_part(problem: Problem, size: Problem, other: Problem) -> Problem | None:
    """`size`, cut down to `other` wherever it is longer. None if the model cannot take that."""
    if not (sizing := _sizing(problem)):
        return None
    chosen = [_small_lengths(sizing), _nearest_lengths(sizing), *_stretched_lengths(sizing)]
    known = {sizing.at(each): _regrouped(each, sizing.dimensions) for each in chosen}
    if size not in known or other not in known:
        return None
    lengths = {
        each: n if each.role is Role.GROUPS else min(n, known[other][each])
        for each, n in known[size].items()
    }
    found = next((each for each in known if known[each] == lengths), sizing.at(lengths))
    return found if found in known or really_runs(found) else None


@functools.lru_cache(maxsize=4)
def _stretched_lengths(sizing: Sizing) -> list[Lengths]:
    # A square image stays so.
    sides = [each for each in sizing.dimensions if family(each) is Role.WIDTH]
    others = [each for each in sizing.dimensions if each not in sides]
    dimensions = merged_if_equal(sides) + merged_if_equal(others, only_leading=True)
    small, nearest = _small_lengths(sizing), _nearest_lengths(sizing)
    # Without whole tiles, a kernel that has no guards shows nothing at the nearest size.
    least = _regrouped(small, list(nearest))
    is_usable = all(n >= least[each] or has_whole_tiles(each, n) for each, n in nearest.items())
    covered = nearest if is_usable else small
    return stretches(sizing, _regrouped(small, dimensions), _regrouped(covered, dimensions))


def _regrouped(lengths: Lengths, dimensions: list[Dimension]) -> Lengths:
    """For the same dimensions, merged in another way."""

    def overlap(one: Dimension, other: Dimension) -> bool:
        mine, theirs = set(one.literals), set(other.literals)
        return one.stated == other.stated and (mine <= theirs or theirs <= mine)

    return {
        each: min((n for other, n in lengths.items() if overlap(each, other)), default=each.stated)
        for each in dimensions
    }


@functools.lru_cache(maxsize=4)
def _nearest_lengths(sizing: Sizing) -> Lengths:
    dimensions = merged_if_equal(sizing.dimensions, only_leading=True)

    def choose(kept: list[Dimension]) -> Search:
        for tier in (Tier.OUTER, Tier.INNERMOST, Tier.REDUCED):
            free = [each for each in _sizes(dimensions, kept) if each.tier <= tier]
            search = Search(sizing, _stated(dimensions))
            search.fit(free, _NEAREST, _NEAREST_AT_MOST, by_tier=True)
            if search.cost.is_within(_NEAREST_AT_MOST):
                return search
        return _fitted(sizing, dimensions, kept, _NEAREST, _NEAREST_AT_MOST, by_tier=True)

    return _confirmed(sizing, _stated(dimensions), choose)


def _is_within(problem: Problem, budget: Cost) -> bool:
    found = outline(problem)  # which raises if the stated problem is at fault
    if not Cost(found.values, found.multiplications, 0).is_within(budget):
        return False
    stated = trace(problem)
    return not stated or stated.cost.is_within(budget)


@functools.lru_cache(maxsize=4)
def _sizing(problem: Problem) -> Sizing | None:
    outline(problem)
    stated = trace(problem)
    return Sizing(problem, stated) if stated else None


@functools.lru_cache(maxsize=4)
def _small_lengths(sizing: Sizing) -> Lengths:
    dimensions = merged_if_equal(sizing.dimensions)
    if sizing.stated.cost.is_within(_SMALL_AT_MOST):
        return _stated(dimensions)

    def choose(kept: list[Dimension]) -> Search:
        search = _fitted(sizing, dimensions, kept, _SMALL, _SMALL_AT_MOST, by_tier=False)
        search.fill_tiles(_sizes(dimensions, kept), _SMALL_AT_MOST)
        search.separate(_sizes(dimensions, kept), _SMALL_AT_MOST, round_neighbours)
        return search

    return _confirmed(sizing, _stated(dimensions), choose)


def _fitted(
    sizing: Sizing,
    dimensions: list[Dimension],
    kept: list[Dimension],
    aim: Cost,
    limit: Cost,
    by_tier: bool,
) -> Search:
    """With fewer groups, and then with sizes of 1, only if that is what it takes to fit."""
    searches = []
    for may_be_single, divisor in ((False, 1), (False, 4), (False, math.inf), (True, 1)):
        search = Search(sizing, _stated(dimensions), may_be_single)
        for each in (each for each in dimensions if each.role is Role.GROUPS and divisor > 1):
            fewer = (n for n in range(2, each.stated) if each.stated % n == 0)
            search.move(each, (n for n in fewer if n >= each.stated / divisor))
        search.fit(_sizes(dimensions, kept), aim, limit, by_tier)
        if search.cost.is_within(limit):
            return search
        searches.append(search)
        has_groups = any(each.role is Role.GROUPS for each in dimensions)
        if not has_groups and not search.cost.is_within(limit.times(8)):
            break  # out of reach, and a model that large is slow to trace
    return searches[0]


def _roughened(sizing: Sizing, start: Lengths, kept: list[Dimension]) -> Search:
    search, free = Search(sizing, start), _sizes(list(start), kept)
    limit = _SMALL_AT_MOST
    if not search.cost.is_within(limit):
        limit = Cost(*map(max, limit, search.cost.times(1.1)))
    for each in free:
        options = [
            n for at in (max(start[each], _wide(each)), start[each]) for n in _uneven(each, at)
        ]
        if start[each] % 2 == 0:
            search.move(each, (n for n in options if roundness(n) < roundness(start[each])))
        elif start[each] < _wide(each):
            search.move(each, (n for n in options if n % 2))

    def halved(least: Callable[[Dimension], int]) -> Callable[[Dimension, int], Iterator[int]]:
        return lambda each, now: (n for n in _uneven(each, now // 2) if least(each) <= n < now)

    # Channels give up their warp before the axes that a warp is laid along.
    search.shrink(free, limit, halved(_wide))
    search.shrink(free, limit, halved(lambda d: 7 if d.role is Role.CHANNELS else _wide(d)))
    search.shrink(free, limit, halved(lambda _: 3))
    search.regrow(limit, limit)
    for each in sorted(free, key=lambda each: each.tier):
        if not search.cost.is_within(limit) and search.lengths[each] > start[each]:
            search.move(each, [start[each]])
    search.separate(free, limit, lambda _, n, is_longer: [n + 2, n + 4] * (is_longer and n % 2))
    return search


def _confirmed(sizing: Sizing, start: Lengths, choose: Choose) -> Lengths:
    """If the choice fails on real values, another that leaves a dimension alone; or `start`."""
    indexed = [each for each in start if each.is_indexed]
    singly = [[each] for each in sorted(start, key=lambda each: (not each.is_indexed, -each.tier))]
    for kept in ([], *singly, indexed):
        search = choose(kept)
        if search.cost.is_within(_QUICK_ON_A_CPU):
            if really_runs(sizing.at(search.lengths)):
                return search.lengths
        elif kept in ([], indexed):
            return search.lengths
    return start


def _stated(dimensions: list[Dimension]) -> Lengths:
    return {each: each.stated for each in dimensions}


def _sizes(dimensions: list[Dimension], kept: list[Dimension]) -> list[Dimension]:
    return [each for each in dimensions if each.role is not Role.GROUPS and each not in kept]


def _wide(dimension: Dimension) -> int:
    """More than a warp, if it was, and if a warp is likely to lie along it."""
    is_across_lanes = dimension.role not in (Role.BATCH, Role.HEIGHT)
    return _WARP + 1 if is_across_lanes and dimension.stated > _WARP else 3


def _uneven(dimension: Dimension, length: int) -> Iterator[int]:
    """Just above `length`, the least round first: odd multiples of what groups might number."""
    factors = [n for n in range(1, min(length, 64) + 1) if dimension.stated % n == 0]
    for factor in sorted((n for n in factors if n % _WARP), key=roundness):
        count = length // factor
        # A remainder of 3 is the most that a loop over float4 can leave.
        yield factor * (count | 3 if count >= 16 else count | 1)
