"""Whether a problem's tensors get real values for an estimate. This happens in the worker."""

import contextlib
import functools
import math

from course_utils._problem.cases import full_size, timed_cases
from course_utils._problem.definition import Problem
from course_utils._problem.reference import draw
from course_utils._run import worker
from course_utils._run.unfilled import leaving_unfilled

_MOST_BYTES = 512 << 20  # of the inputs, and all that the model makes of them
_MOST_VALUES_OF_OWN_CASE = 2**25
_COPIES_OF_PARAMETERS = 3  # more, since a file's ModelNew is built several times


def filled_if_cheap(problem: Problem, shape: int) -> contextlib.AbstractContextManager[object]:
    return contextlib.nullcontext() if _is_cheap(problem, shape) else leaving_unfilled()


@functools.cache
def _is_cheap(problem: Problem, shape: int) -> bool:
    case = timed_cases(problem)[shape]
    if problem.file.CASES and math.prod(case.shape) <= _MOST_VALUES_OF_OWN_CASE:
        return True
    full_size(problem)  # is kept, and so must not be worked out on unfilled tensors
    parameters = 0
    # A model that needs values stops early. If it is cheap so far, it gets them.
    with leaving_unfilled() as unfilled, worker.off_the_clock(), contextlib.suppress(Exception):
        model, inputs = draw(problem, case)
        parameters = sum(parameter.nbytes for parameter in model.parameters())
        model(*inputs)
    return unfilled.unfilled_bytes + _COPIES_OF_PARAMETERS * parameters <= _MOST_BYTES
