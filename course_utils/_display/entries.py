"""Everything that a timing panel shows, under headings that say where each time comes from."""

from dataclasses import dataclass

from course_utils._display.tables import SHORTCUT, in_display_order
from course_utils._measure.estimating.results import CARD
from course_utils._measure.timing.results import Snapshot, Timing

ESTIMATED, RECORDED, MEASURED = f"Estimated for an {CARD}", f"Recorded on an {CARD}", "Measured"
COMPUTED = f"Computed for an {CARD}"


@dataclass(frozen=True)
class Entry:
    name: str
    timing: Timing
    source: str  # the heading
    is_old: bool = False  # the learner's, but not as it is now

    @property
    def label(self) -> str:
        return self.name + f" {SHORTCUT}" * bool(self.timing.shortcut)

    @property
    def is_yours(self) -> bool:
        return self.timing.role == "yours" and not self.is_old

    @property
    def colour(self) -> str:
        return "" if self.timing.role == "floor" else self.timing.role


def entries(snapshot: Snapshot) -> list[Entry]:
    """The learner's steps first, each with its last run and its solution."""
    comparison, is_alone = snapshot.comparison, len(snapshot.standings) == 1
    source = MEASURED if snapshot.is_measured else ESTIMATED
    first, solutions = [], []
    for timing, standing in snapshot.yours():
        first.append(Entry(timing.name, timing, source))
        if standing.last:
            first.append(Entry("your last run", standing.last, source, is_old=True))
        if standing.solution:
            first.append(Entry("the solution", standing.solution, source))
        if standing.recorded_solution:
            name = "the solution" if is_alone else f"solution to {timing.name}"
            solutions.append(Entry(name, standing.recorded_solution, RECORDED))

    def entry(timing: Timing) -> Entry:
        if timing.estimated:
            return Entry("floor: bytes ÷ bandwidth", timing, COMPUTED)
        name = "floor: a copy" if timing.role == "floor" else timing.name
        if timing.role == "step" and not snapshot.is_measured:
            name = f"course's {name}"  # the learner may have written one of that name
        return Entry(name, timing, MEASURED if snapshot.is_measured else RECORDED)

    others = in_display_order(comparison)
    steps = [entry(timing) for timing in others if timing.role == "step"]
    rest = [entry(timing) for timing in others if timing.role in ("peer", "floor")]
    return [*first, *steps, *solutions, *rest]
