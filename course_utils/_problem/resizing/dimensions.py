"""Which of a file's integers are sizes, and of what: found by changing each, never by its name."""

import dataclasses
import enum
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction

from course_utils._problem.definition import Problem
from course_utils._problem.resizing.literals import Literal, literals, with_values
from course_utils._problem.resizing.trace import Length, Trace, trace

Tie = tuple[Literal, ...]  # that the model accepts only in proportion


class Role(enum.Enum):
    BATCH = enum.auto()
    HEIGHT = enum.auto()  # any of an image's outer axes
    WIDTH = enum.auto()
    CHANNELS = enum.auto()
    MATRIX = enum.auto()  # M, N or K
    ROW = enum.auto()
    GROUPS = enum.auto()  # or heads: no size, but sizes are multiples of it


class Tier(enum.IntEnum):
    """The higher, the more a kernel is likely to depend on the stated length."""

    LEADING = enum.auto()
    OUTER = enum.auto()
    INNERMOST = enum.auto()
    COLUMNS = enum.auto()  # of a matrix product
    REDUCED = enum.auto()
    BUILT_IN = enum.auto()  # to the model, by its constructor
    BUILT_IN_AND_REDUCED = enum.auto()


@dataclass(frozen=True, eq=False)
class Dimension:
    literals: Tie
    stated: int
    role: Role
    tier: Tier
    is_indexed: bool = False
    inputs: frozenset[int] = frozenset()  # whose shapes it is part of


Lengths = Mapping[Dimension, int]


class Sizing:
    """A problem's dimensions, and its trace at any lengths of them."""

    def __init__(self, problem: Problem, stated: Trace) -> None:
        self.problem, self.stated = problem, stated
        self._traces: dict[Problem, Trace | None] = {problem: stated}
        probed = dict(self._ties())
        found = {tie: _dimension(tie, stated, *probe) for tie, probe in probed.items()}
        ranges = [tie for tie in probed if not found[tie]]
        self.dimensions = [
            _with_ranges(dimension, stated, probed[tie][1], {r: probed[r][1] for r in ranges})
            for tie, dimension in found.items()
            if dimension
        ]

    def at(self, lengths: Lengths) -> Problem:
        return self._scaled([(d.literals, Fraction(n, d.stated)) for d, n in lengths.items()])

    def trace(self, problem: Problem) -> Trace | None:
        if problem not in self._traces:
            self._traces[problem] = trace(problem)
        return self._traces[problem]

    def _scaled(self, ratios: list[tuple[Tie, Fraction]]) -> Problem:
        """A literal may be in several ties, as the width of a flattened image is."""
        values: dict[Literal, Fraction] = {}
        for tie, ratio in ratios:
            for each in tie:
                values[each] = values.get(each, each.value) * ratio
        return with_values(self.problem, {each: max(int(n), 1) for each, n in values.items()})

    def _ties(self) -> Iterator[tuple[Tie, tuple[int, Trace]]]:
        """Each, with another length that the model accepts for it, and the trace there."""
        # A 3 is as small and as odd as a size need be.
        left: list[Tie] = [(each,) for each in literals(self.problem) if each.value != 3]
        groups: list[Tie] = []
        stages: list[tuple[Callable[[list[Tie]], Iterator[tuple[Tie, ...]]], bool]] = [
            (_singly, False),
            (functools.partial(_depthwise, groups), False),
            (_equal, False),
            (_singly, True),
        ]
        for candidates, grows in stages:
            for parts in candidates(left):
                if set(parts) <= {*left, *groups} and (probe := self._probe(sum(parts, ()), grows)):
                    left = [tie for tie in left if tie not in parts]
                    if len(parts) == 1 and self.stated.differs(probe[1], Length.GROUPS):
                        groups += parts
                    yield sum(parts, ()), probe
        for parts in _proportional(left):
            if probe := self._probe(sum(parts, ()), grows=False):
                yield sum(parts, ()), probe

    def _probe(self, tie: Tie, grows: bool) -> tuple[int, Trace] | None:
        stated = _stated(tie)
        length = 2 * stated if grows or stated == 2 else stated // 2 | stated % 2
        found = self.trace(self._scaled([(tie, Fraction(length, stated))]))
        return (length, found) if found else None


def merged_if_equal(dimensions: list[Dimension], only_leading: bool = False) -> list[Dimension]:
    """A kernel for square images or square matrices may rely on that."""
    alike: dict[object, list[Dimension]] = {}
    for each in dimensions:
        may_merge = each.role not in (Role.BATCH, Role.GROUPS) and not only_leading
        key = (family(each), each.stated) if may_merge or each.tier is Tier.LEADING else each
        alike.setdefault(key, []).append(each)
    return [
        dataclasses.replace(
            max(equal, key=lambda each: (each.role.value, each.tier)),
            literals=sum((each.literals for each in equal), ()),
            is_indexed=any(each.is_indexed for each in equal),
        )
        for equal in alike.values()
    ]


def family(dimension: Dimension) -> Role:
    """Within one, a kernel could take one dimension for another."""
    return Role.WIDTH if dimension.role is Role.HEIGHT else dimension.role


def _stated(tie: Tie) -> int:
    return min(each.value for each in tie)


def _singly(ties: list[Tie]) -> Iterator[tuple[Tie, ...]]:
    return ((tie,) for tie in ties)


def _depthwise(groups: list[Tie], ties: list[Tie]) -> Iterator[tuple[Tie, ...]]:
    """Groups that number as many as the channels are the channels."""
    for group in groups:
        if equal := [tie for tie in ties if _stated(tie) == _stated(group)]:
            yield (group, *equal)


def _equal(ties: list[Tie]) -> Iterator[tuple[Tie, ...]]:
    """The fewest first, since a batch of 64 has nothing to do with 64 channels."""
    for _, group in itertools.groupby(sorted(ties, key=_stated), _stated):
        equal = list(group)
        counts = range(2, len(equal) + 1) if len(equal) <= 6 else (2, len(equal) - 1, len(equal))
        for count in counts:
            yield from itertools.combinations(equal, count)


def _proportional(ties: list[Tie]) -> Iterator[tuple[Tie, ...]]:
    """A size with one of its multiples; or all of its copies with that."""
    for value in sorted({_stated(tie) for tie in ties}):
        equal = [tie for tie in ties if _stated(tie) == value]
        for multiple in (t for t in ties if _stated(t) > value and _stated(t) % value == 0):
            yield from ((tie, multiple) for tie in equal)
            if len(equal) > 1:
                yield (*equal, multiple)


def _dimension(tie: Tie, stated: Trace, length: int, probe: Trace) -> Dimension | None:
    """None for a setting, a number of layers, or whatever else is no size."""
    value = _stated(tie)
    changed = {kind for kind in Length if stated.differs(probe, kind)}
    shown = {  # where the number itself appears, give or take a constant
        kind
        for kind in changed
        if any(old - new == value - length for old, new in stated.pairs(probe, kind))
    }
    counts = [(len(each.lengths[Length.PARAMETER]), len(each.inputs)) for each in (stated, probe)]
    if Length.KERNEL in changed or counts[0] != counts[1]:
        return None
    if Length.SETTING in changed and Length.INPUT not in shown:
        return None
    is_size = (
        Length.INPUT in changed
        or Length.PARAMETER in changed
        # A small number that only multiplies others is a ratio.
        and (shown & {Length.PARAMETER, Length.TERMS} or value >= 32)
        and (probe.cost.values < stated.cost.values) == (length < value)
    )
    if is_size:
        role, tier = _role(stated, probe, changed, shown)
        inputs = frozenset(i for i, shape in enumerate(stated.inputs) if shape != probe.inputs[i])
        return Dimension(tie, value, role, tier, Length.TABLE in changed, inputs)
    if changed & {Length.GROUPS, Length.STACK} and Length.OUTPUT not in changed:
        return Dimension(tie, value, Role.GROUPS, Tier.BUILT_IN)
    return None


def _role(
    stated: Trace, probe: Trace, changed: set[Length], shown: set[Length]
) -> tuple[Role, Tier]:
    highest = max(map(len, stated.inputs), default=0)
    axes = [  # of inputs, each with that input's rank; a vector beside a matrix says nothing
        (axis, len(old))
        for old, new in zip(stated.inputs, probe.inputs, strict=True)
        for axis, pair in enumerate(zip(old, new, strict=False))
        if pair[0] != pair[1] and (len(old) > 1 or highest == 1)
    ]
    is_innermost = any(axis == rank - 1 for axis, rank in axes)
    rank = max((rank for _, rank in axes), default=0)
    is_leading = (0, rank) in axes and not is_innermost
    is_reduced = bool(changed & {Length.TERMS, Length.REDUCED, Length.CHANNELS})
    is_built_in = bool(changed & {Length.INIT, Length.PARAMETER})
    is_in_a_matrix = all(axis >= rank - 2 for axis, rank in axes)
    # A product's rows may be a batch and a sequence folded together.
    is_side = is_in_a_matrix and Length.SIDE in (shown if is_leading else changed)
    is_stacked = not is_in_a_matrix and any(n > 1 for n in stated.lengths[Length.STACK])

    if Length.CHANNELS in changed and Length.POSITIONS not in changed:
        role = Role.CHANNELS
    elif Length.POSITIONS in changed and any(axis > 1 for axis, _ in axes):
        role = Role.ROW if rank <= 3 else Role.WIDTH if is_innermost else Role.HEIGHT
    elif is_side or Length.TERMS in (shown if axes else changed):
        role = Role.MATRIX
    elif not is_reduced and (is_leading or is_stacked or Length.SIDE in changed):
        role = Role.BATCH
    elif axes and rank <= 3 and (is_innermost or is_reduced):
        role = Role.ROW
    elif is_innermost:
        role = Role.WIDTH
    else:
        role = Role.HEIGHT if any(axis > 1 or rank == 3 for axis, rank in axes) else Role.CHANNELS

    if role is Role.BATCH:
        return role, Tier.LEADING if is_leading and not is_built_in else Tier.OUTER
    if is_built_in:
        return role, Tier.BUILT_IN_AND_REDUCED if is_reduced else Tier.BUILT_IN
    if is_reduced:
        return role, Tier.REDUCED
    if is_innermost:
        return role, Tier.COLUMNS if role is Role.MATRIX else Tier.INNERMOST
    return role, Tier.LEADING if is_leading else Tier.OUTER


def _with_ranges(
    dimension: Dimension, stated: Trace, probe: Trace, others: dict[Tie, Trace]
) -> Dimension:
    """Indices that are drawn up to a literal of their own must follow their table's length."""
    tables = {old for old, new in stated.pairs(probe, Length.TABLE) if old != new}
    following = [
        tie
        for tie, other in others.items()
        for high, new in stated.pairs(other, Length.RANGE)
        if high != new > 1
        and min((n for n in stated.lengths[Length.TABLE] if n >= high), default=0) in tables
    ]
    return dataclasses.replace(
        dimension, literals=sum(dict.fromkeys(following), dimension.literals)
    )
