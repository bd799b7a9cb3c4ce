"""Takes a step through a problem's cases, smallest first, and stops at the first that it fails."""

import dataclasses

from .._errors import KernelError
from .._problem import Case, Problem
from .._run import worker
from .._run.step import Step, name_of
from .trial import try_case
from .verdict import Failure, Outcome, Verdict

_STOPPED = {
    "out of bounds": "It touches memory outside an array.",
    "refused": "It refuses this input.",
    "launch": "A launch failed.",
    "time-out": "It did not finish.",
}


def judge(
    problem: Problem, step: Step, precision: str | None = None, may_refuse: bool = False
) -> Verdict:
    name, precision = name_of(step), problem.precision(precision)
    outcomes: list[Outcome] = []
    for number, case in enumerate(problem.cases()):
        try:
            outcome = worker.call(try_case, problem, step, number, precision)
        except KernelError as error:
            explanation = _STOPPED.get(error.reason, "It was stopped.")
            outcome = Outcome(str(case), failure=Failure(error.reason, explanation, str(error)))
        outcomes.append(outcome)
        if outcome.failure and not (may_refuse and outcome.failure.reason == "refused"):
            return Verdict(name, precision, tuple(outcomes), _with_hint(outcome.failure, case))
    refused_all = all(outcome.failure for outcome in outcomes)
    return Verdict(name, precision, tuple(outcomes), outcomes[-1].failure if refused_all else None)


def _with_hint(failure: Failure, case: Case) -> Failure:
    """Wrong numbers that match no known mistake are named for the case that brought them out."""
    if not case.hint or failure.reason not in ("inaccurate", "not finite"):
        return failure
    return dataclasses.replace(
        failure, reason=case.name, explanation=f"{failure.explanation} {case.hint}"
    )
