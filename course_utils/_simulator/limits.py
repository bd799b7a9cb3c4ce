"""The problems that are too large to start on. The limit on a launch is in runtime/work.cpp."""

from course_utils._host.errors import KernelError, Reason
from course_utils._problem.cases import values_in
from course_utils._problem.definition import Problem
from course_utils._problem.execute import variables
from course_utils._problem.file import Case
from course_utils._problem.outline import outline
from course_utils._problem.resizing import nearest

MOST_VALUES = 2**25
MOST_MULTIPLICATIONS = 2**30


def refuse_if_too_large(problem: Problem, case: Case) -> None:
    values = values_in(problem, case)
    multiplications = 0 if problem.file.CASES else outline(problem).multiplications
    for amount, unit, limit in (
        (values, "values", MOST_VALUES),
        (multiplications, "multiplications", MOST_MULTIPLICATIONS),
    ):
        if amount > limit:
            excess = f"{amount:,} {unit}, and the simulator takes at most {limit:,}"
            raise KernelError(
                f"This problem has {excess}. {_advice(problem)}", Reason.TOO_MUCH_WORK
            )


def largest_simulated(problem: Problem) -> Problem:
    """The problem itself, or as near to it as the simulator can compute."""
    if problem.file.CASES:
        return problem
    found = outline(problem)
    fits = found.values <= MOST_VALUES and found.multiplications <= MOST_MULTIPLICATIONS
    return problem if fits else nearest(problem)


def _advice(problem: Problem) -> str:
    names = [] if problem.file.CASES else variables(problem.path, problem.source)
    if not names:
        return "Use a smaller input."
    return f"Shrink any of {', '.join(names)} with --size NAME=VALUE, or problem(..., sizes=)."
