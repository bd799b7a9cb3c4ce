"""The cases that a problem is checked and timed on."""

import functools
import inspect
import math
from collections.abc import Sequence
from typing import Any

from course_utils._host.errors import CourseError
from course_utils._problem.definition import Problem
from course_utils._problem.file import Case
from course_utils._problem.outline import input_shape, outline
from course_utils._problem.pretend_cuda import Diverted


def checked_cases(problem: Problem) -> list[Case]:
    """The problem's own, smallest first."""
    own = sorted(problem.file.CASES, key=lambda case: math.prod(case.shape))
    return [*own, full_size(problem)] if problem.adds_full_size or not own else own


def timed_cases(problem: Problem) -> list[Case]:
    return list(problem.file.BENCHMARKS or [full_size(problem)])


def timed_place(problem: Problem, shape: Sequence[int] | None) -> int:
    """Of that shape among the timed cases; or the first."""
    shapes = [tuple(case.shape) for case in timed_cases(problem)]
    if shape is not None and tuple(shape) not in shapes:
        raise CourseError(
            f"{problem.name} is timed at {', '.join(map(str, shapes))}, not at {shape}."
        )
    return shapes.index(tuple(shape)) if shape else 0


def all_cases(problem: Problem) -> list[Case]:
    return [*checked_cases(problem), *timed_cases(problem)]


@functools.cache
def full_size(problem: Problem) -> Case:
    def values(_: object) -> Any:
        with Diverted("cpu"):
            return problem.file.get_inputs()

    with problem.blaming("get_init_inputs"), Diverted("cpu"):
        init = tuple(problem.file.get_init_inputs())
    with problem.blaming("get_inputs"):
        return Case(shape=input_shape(problem), init=init, values=values)


def has_only_small_cases(problem: Problem) -> bool:
    """So that the simulator can take them all."""
    largest = max(math.prod(case.shape) for case in checked_cases(problem))
    return largest < math.prod(full_size(problem).shape)


def values_in(problem: Problem, case: Case) -> int:
    return math.prod(case.shape) if problem.file.CASES else outline(problem).values


def shortest_init(problem: Problem, init: tuple[Any, ...]) -> tuple[Any, ...]:
    """Without those arguments beyond get_init_inputs' that only repeat a default."""
    defaults = [p.default for p in inspect.signature(problem.Model).parameters.values()]
    while len(full_size(problem).init) < len(init) <= len(defaults):
        if init[-1] != defaults[len(init) - 1]:
            break
        init = init[:-1]
    return init
