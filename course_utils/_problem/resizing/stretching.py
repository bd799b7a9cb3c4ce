"""Lengths at which each dimension in turn is long, for the faults that no short one brings out."""

from collections.abc import Iterator

from course_utils._problem.resizing.dimensions import Dimension, Lengths, Role, Sizing, Tier
from course_utils._problem.resizing.search import Search, halves, in_tiles
from course_utils._problem.resizing.trace import Cost, Length, really_runs

# An eighth above 2^22 values, for the vectors beside the matrices.
_BUDGET = Cost(9 * 2**19, 2**27, 2**23)
_TO_SHARE = Cost(2**21, 2**26, 2**22)  # beyond this, two sizes are cheaper than one
_MOST_SIZES = 3


def stretches(sizing: Sizing, small: Lengths, covered: Lengths) -> list[Lengths]:
    """For the dimensions that are short in `covered`, those that matter most first."""
    if not Search(sizing, small).cost.is_within(_BUDGET):
        return []
    longest = {each: max(length, covered[each]) for each, length in small.items()}
    short = [d for d in small if d.role is not Role.GROUPS and longest[d] < d.stated]
    budget = _TO_SHARE if len(short) <= _MOST_SIZES else _BUDGET
    found: list[Lengths] = []
    for each in sorted(short, key=lambda each: (-each.tier, -each.stated)):
        if not _joins(sizing, each, found, budget) and len(found) < _MOST_SIZES:
            found += filter(None, [_stretch(sizing, small, each, longest[each])])
    return [each for each in found if really_runs(sizing.at(each))]


def _joins(sizing: Sizing, dimension: Dimension, found: list[Lengths], budget: Cost) -> bool:
    """Whether one of those had room for it, at its stated length."""
    for place, lengths in enumerate(found):
        for longer in _with_groups(sizing, lengths, dimension, dimension.stated):
            if Search(sizing, longer).cost.is_within(budget):
                found[place] = longer
                return True
    return False


def _stretch(sizing: Sizing, small: Lengths, dimension: Dimension, beyond: int) -> Lengths | None:
    """As long as it can be, with the others shortened if need be, but not below whole tiles."""
    others = [each for each in small if each is not dimension and each.role is not Role.GROUPS]
    # Equal lengths would hide a kernel that takes one for the other.
    taken = {small[each] for each in others if each.stated != dimension.stated}
    length = dimension.stated
    while length > beyond:
        if length == dimension.stated or length not in taken:
            for lengths in _with_groups(sizing, small, dimension, length):
                search = Search(sizing, lengths)
                search.shrink(others, _BUDGET, in_tiles)
                if search.cost.is_within(_BUDGET):
                    return search.lengths
        length = next(iter(in_tiles(dimension, length) or halves(length, 2)), 0)
    return None


def _with_groups(
    sizing: Sizing, start: Lengths, dimension: Dimension, length: int
) -> Iterator[Lengths]:
    """Those that the model accepts: first with the stated channels per group, never with more."""
    lengths = {**start, dimension: length}
    groups = [each for each in start if each.role is Role.GROUPS]
    in_proportion = {
        each: max(each.stated * length // dimension.stated, 2)
        for each in groups
        if dimension.tier >= Tier.BUILT_IN and dimension.stated % each.stated == 0
    }
    for option in [lengths | in_proportion] * bool(in_proportion) + [lengths]:
        if found := sizing.trace(sizing.at(option)):
            kinds = (Length.CHANNELS, Length.TERMS) if groups else ()
            if all(new <= old for kind in kinds for old, new in sizing.stated.pairs(found, kind)):
                yield option
