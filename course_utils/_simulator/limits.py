"""The problems that are too large to start on. The limit on a launch is in runtime/work.cpp."""

from .._errors import TOO_MUCH_WORK, KernelError
from .._files.execute import variables
from .._problem import Case, Problem

MOST_VALUES = 2**25
MOST_MULTIPLICATIONS = 2**30


def refuse_if_too_large(problem: Problem, case: Case) -> None:
    values = problem.values_in(case)
    multiplications = 0 if problem.has_own_cases else problem.outline().multiplications
    if values > MOST_VALUES:
        excess = f"{values:,} values, and the simulator takes at most {MOST_VALUES:,}"
    elif multiplications > MOST_MULTIPLICATIONS:
        excess = f"{multiplications:,} multiplications, and the simulator takes at most {MOST_MULTIPLICATIONS:,}"
    else:
        return
    names = [] if problem.has_own_cases else variables(problem.path, problem.source)
    advice = "Use a smaller input"
    if names:
        advice = f"Make it smaller with --size NAME=VALUE, or problem(..., sizes=), for any of {', '.join(names)}"
    raise KernelError(f"This problem has {excess}. {advice}.", TOO_MUCH_WORK)
