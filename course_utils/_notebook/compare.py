"""compare: a step's time beside its peers."""

from collections.abc import Callable, Sequence
from typing import Any

from course_utils._display.comparisons import VIEWS
from course_utils._host.backend import backend
from course_utils._host.errors import CourseError, without_our_frames
from course_utils._measure.timing.results import Comparison
from course_utils._measure.timing.with_gpu import WithGpu
from course_utils._measure.timing.without_gpu import WithoutGpu
from course_utils._notebook.history import history, take_step
from course_utils._notebook.presenting import present
from course_utils._problem.cases import timed_place
from course_utils._problem.definition import Problem, require_problem
from course_utils._problem.precision import precision_of


@without_our_frames
def compare(
    problem: Problem,
    *steps: Callable[..., Any],
    precision: str | None = None,
    shape: Sequence[int] | None = None,
    view: str = "bars",
) -> Comparison:
    """Shows the steps' times beside your last run, the course's steps, PyTorch and the floor.

    Without a GPU your steps are estimated for an H100, and the rest were recorded on one.

    shape: which of the problem's benchmark shapes the panel opens with; by default, the first.
    view: what it opens with: "bars", "roofline" or "stopwatches".
    """
    if view not in VIEWS:
        raise CourseError(f"view is {view!r}; it must be one of {', '.join(VIEWS)}.")
    precision = precision_of(require_problem(problem), precision)
    place = timed_place(problem, shape)
    entrants = history().enter(problem, [take_step(step) for step in steps])
    earlier = history().steps_before(problem, [entrant.name for entrant in entrants])
    source = (WithGpu if backend().is_gpu else WithoutGpu)(problem, entrants, earlier, precision)
    return present(source, place, view)
