"""estimate: how long a step would take on an H100, and why."""

from collections.abc import Callable
from typing import Any

from course_utils._display import estimates
from course_utils._host.errors import CourseError, without_our_frames
from course_utils._measure.estimating.estimator import estimate_call, estimate_step
from course_utils._measure.estimating.results import Estimate
from course_utils._notebook.history import take_step
from course_utils._problem.cases import timed_place
from course_utils._problem.definition import Problem


@without_our_frames
def estimate(step: Callable[..., Any] | Problem, /, *arguments: Any, **named: Any) -> Estimate:
    """Shows how long `step(*arguments)` would take on an H100, what limits it, and what to mend.

    It needs no GPU, and changes none of the tensors. It does not check that the step is right.

    `estimate(problem, step, shape=None)` takes the arguments from one of the problem's benchmark
    shapes; by default, the first.
    """
    if isinstance(step, Problem):
        if len(arguments) != 1 or set(named) - {"shape"}:
            raise CourseError("With a problem, call estimate(problem, step, shape=None).")
        result = estimate_step(step, take_step(arguments[0]), timed_place(step, named.get("shape")))
    elif step is None:
        raise CourseError(
            "Pass the launcher and then its arguments: estimate(launcher, x, out, n)."
        )
    else:
        take_step(step)
        result = estimate_call(step, arguments, named)
    estimates.show(result)
    return result
