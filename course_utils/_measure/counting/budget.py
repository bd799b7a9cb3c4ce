"""What an exercise may demand of a step, besides the right answer."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from course_utils._check.verdict import Failure, Outcome, Place, Verdict
from course_utils._host.errors import CourseError, Reason
from course_utils._measure.counting.counter import count_step
from course_utils._measure.counting.ptx_lines import lines_in_double, lines_that_wait
from course_utils._measure.counting.results import Counts, Line
from course_utils._problem.definition import Problem
from course_utils._run.step import Step

_MOST_LINES = 3


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Upper limits on a step's counts, and on its estimated time.

    reads: how many times over each of the problem's tensors may be loaded, such as {"x": 1}.
    excess: sectors over the ideal, for the loads and for the stores.
    bank_conflicts: in all.
    barriers: for each block.
    doubles: whether it may compute in double.
    pending_copies: the groups of asynchronous copies that each wait must leave in flight.
    slowdown: how many times as long it may take as the course's solution of the same name.
    shape: the benchmark shape for `slowdown`; by default, the first.
    against: a step for `slowdown` to go by, in place of the solution.
    """

    reads: Mapping[str, float] = field(default_factory=dict)
    excess: float | None = None
    bank_conflicts: int | None = None
    barriers: float | None = None
    doubles: bool = True
    pending_copies: int = 0
    slowdown: float | None = None
    shape: Sequence[int] | None = None
    against: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        if self.slowdown is None and (self.shape or self.against):
            raise CourseError("A budget's shape and against are for its slowdown. Give one too.")
        if not isinstance(self.pending_copies, int) or self.pending_copies < 0:
            raise CourseError(f"pending_copies is a number of groups, not {self.pending_copies!r}.")
        if self.slowdown is not None and not self.slowdown > 0:
            raise CourseError(f"slowdown is a factor, such as 1.25, and not {self.slowdown!r}.")

    @property
    def needs_counts(self) -> bool:
        limits = (self.excess, self.bank_conflicts, self.barriers)
        return bool(self.reads) or any(limit is not None for limit in limits)


def held_to(budget: Budget, verdict: Verdict, problem: Problem, step: Step) -> Verdict:
    """The verdict on a step that must keep the budget's counts too."""
    if verdict.failure or (
        budget.doubles and not budget.pending_copies and not budget.needs_counts
    ):
        return verdict
    if verdict.notes:  # the simulator could not run it
        return dataclasses.replace(verdict, notes=(*verdict.notes, "Nor was the budget."))
    case, accepted = verdict.outcomes[-1].case, verdict.first_accepted()
    excess = "" if budget.doubles else _in_double(step, accepted)
    if budget.pending_copies and not excess:
        excess = _waits_too_soon(step, accepted, budget.pending_copies)
    if budget.needs_counts and not excess:
        counts = count_step(problem, step)
        case, excess = counts.case, overspending(budget, counts)
    if not excess:
        return verdict
    return verdict.failing(Outcome(case, failure=Failure(Reason.BUDGET, excess)))


def _in_double(step: Step, case: Place) -> str:
    words = (
        "It computes in double, at which most cards are dozens of times slower than at float. "
        "Keep values in floats, write constants as 1.0f, and call expf and not exp."
    )
    return _quoting(words, lines_in_double(step, case))


def _waits_too_soon(step: Step, case: Place, pending: int) -> str:
    words = (
        "A copy is waited for before it is needed, so less overlaps it than could. Wait only for "
        f"the oldest group, and leave {pending} pending."
    )
    return _quoting(words, lines_that_wait(step, case, pending))


def _quoting(words: str, lines: Sequence[str]) -> str:
    return "\n    ".join([words, *lines[:_MOST_LINES]]) if lines else ""


def overspending(budget: Budget, counts: Counts) -> str:
    """What is over, with the lines to blame; or nothing."""
    if unknown := [name for name in budget.reads if name not in counts.reads]:
        raise CourseError(
            f"The budget names {unknown[0]}, but the problem has only {', '.join(counts.reads)}."
        )
    if not counts.launches:
        return "It launches no kernel, so there is nothing to count."
    return "\n".join(_complaints(budget, counts))


def _complaints(budget: Budget, counts: Counts) -> Iterator[str]:
    def over(
        amount: float, limit: float | None, words: str, share: Callable[[Line], int]
    ) -> Iterator[str]:
        if limit is None or amount <= limit:
            return
        shown = round(amount, 2) if round(amount, 2) > limit else amount
        yield f"{words.format(f'{shown:,.10g}')}, and the budget is {limit:,g}."
        guilty = sorted(filter(share, counts.lines), key=share, reverse=True)[:_MOST_LINES]
        yield from (f"    {line.place}:  {line.source}" for line in guilty)

    def waste(line: Line) -> int:
        return line.cost - line.ideal

    for name, limit in budget.reads.items():
        yield from over(
            counts.reads[name],
            limit,
            f"It reads {name} {{}} times over",
            lambda line, name=name: line.bytes * (line.kind == "load" and line.array == name),  # type: ignore[misc]
        )
    for kind, traffic in (("load", counts.loads), ("store", counts.stores)):
        yield from over(
            traffic.excess,
            budget.excess,
            f"Its {kind}s touch {{}} times the sectors that they need",
            lambda line, kind=kind: waste(line) * (line.kind == kind and not line.is_shared),  # type: ignore[misc]
        )
    yield from over(
        counts.bank_conflicts,
        budget.bank_conflicts,
        "It has {} bank conflicts",
        lambda line: waste(line) * line.is_shared,
    )
    yield from over(
        counts.barriers,
        budget.barriers,
        "Each block passes {} barrier" + "s" * (counts.barriers != 1),
        lambda line: line.requests * (line.kind == "barrier"),
    )
