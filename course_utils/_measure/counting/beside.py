"""For the timing panel on a host without a GPU: counts, at its shape if that is quick."""

import math

from course_utils._host.errors import INCONCLUSIVE, KernelError
from course_utils._measure.counting.counter import count_step
from course_utils._measure.counting.results import Counts
from course_utils._problem.cases import checked_cases, timed_cases
from course_utils._problem.definition import Problem
from course_utils._run.step import Step

_MOST_TIMES_A_CHECKED_CASE = 3  # counting runs every block


def shape_to_count(problem: Problem, shape: int) -> tuple[int, ...] | None:
    """That place in timed_cases if it is small, or else None for the largest checked case."""
    wanted, largest = timed_cases(problem)[shape].shape, checked_cases(problem)[-1].shape
    is_quick = math.prod(wanted) <= _MOST_TIMES_A_CHECKED_CASE * math.prod(largest)
    return tuple(wanted) if is_quick else None


def count_beside(problem: Problem, step: Step, shape: tuple[int, ...] | None) -> Counts:
    try:
        return count_step(problem, step, shape)
    except KernelError as error:
        if shape is None or error.reason not in INCONCLUSIVE:
            raise
    return count_step(problem, step)
