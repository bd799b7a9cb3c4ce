"""count, sanitize and profile: the calls that look inside a step."""

from collections.abc import Callable, Sequence
from typing import Any

from course_utils._display import accesses, count_tables, pages
from course_utils._display.findings import show_text
from course_utils._display.output import in_notebook
from course_utils._host.backend import backend
from course_utils._host.errors import CourseError, without_our_frames
from course_utils._measure.counting.counter import choose_cases, count_step, why_not_counted
from course_utils._measure.counting.results import Counts
from course_utils._measure.profiling import nsight, ptxas, sanitizer
from course_utils._measure.profiling.once import Unavailable
from course_utils._notebook.history import take_step
from course_utils._problem.cases import all_cases
from course_utils._problem.definition import Problem, require_problem
from course_utils._run.step import Step


@without_our_frames
def count(
    problem: Problem,
    step: Callable[..., Any],
    *,
    shape: Sequence[int] | None = None,
    focus: str | None = None,
) -> Counts | None:
    """Shows what each line of the step asks of memory, and which addresses one warp touches.

    It runs on the simulator, on a GPU host too. There it returns None if the simulator cannot.

    shape: one of the problem's shapes; by default, the largest checked one that the step takes.
    focus: the array that the picture opens with; by default, the one with the most waste.
    """
    taken = take_step(step)
    try:
        counts = count_step(require_problem(problem), taken, shape)
    except CourseError as error:
        if not (backend().is_gpu and (reason := why_not_counted(error))):
            raise
        print(f"{taken.name} was not counted. {reason}")
        return None
    opening = accesses.opening_line(counts, focus)
    arrays = dict.fromkeys(line.array for line in counts.lines if line.array)
    if opening is None and focus is not None and arrays:
        raise CourseError(f"{counts.step} touches {', '.join(arrays)}, not {focus}.")
    if opening is None:
        print(f"{counts.step} launches no kernel that touches memory.")
    elif in_notebook():
        accesses.AccessPanel(counts, opening).open()
    else:
        print(pages.as_text([count_tables.line_by_line(counts)]))
    return counts


@without_our_frames
def sanitize(
    problem: Problem, step: Callable[..., Any], *, shape: Sequence[int] | None = None
) -> None:
    """Shows what compute-sanitizer finds in the step, or why it could not be run."""
    case = choose_cases(require_problem(problem), shape)[0]
    taken = take_step(step)
    _show(problem, taken, case, lambda: sanitizer.sanitize(problem, taken, case, taken.builds()))


@without_our_frames
def profile(
    problem: Problem, step: Callable[..., Any], *, shape: Sequence[int] | None = None
) -> None:
    """Shows Nsight Compute's counters and ptxas's registers, or why they are not to be had."""
    case = choose_cases(require_problem(problem), shape)[0]
    taken = take_step(step)
    launched: set[str] = set()

    def counters() -> list[str]:
        kernels = nsight.profile(problem, taken, case)
        launched.update(nsight.short_name(name) for name, _ in kernels)
        return [line for kernel in kernels for line in nsight.describe(*kernel)]

    _show(problem, taken, case, counters, lambda: ptxas.resources(taken.builds(), launched))


def _show(problem: Problem, step: Step, case: int, *tools: Callable[[], list[str]]) -> None:
    lines = [f"{step.name} on {all_cases(problem)[case]}"]
    for tool in tools:
        try:
            lines += tool()
        except Unavailable as obstacle:
            lines.append(str(obstacle))
    show_text(f"[what NVIDIA's tools say of {step.name}]", "\n".join(lines))
