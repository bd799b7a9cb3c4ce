"""Takes a step through a problem's cases, smallest first, and stops at the first that it fails."""

import dataclasses

from course_utils._check.diagnosis import CLOSE
from course_utils._check.examiner import Examiner
from course_utils._check.sizes import outcome_of, try_sizes
from course_utils._check.verdict import Outcome, Verdict
from course_utils._host.errors import Reason
from course_utils._problem.cases import checked_cases
from course_utils._problem.definition import Problem
from course_utils._problem.derived_cases import HardCase, LayoutCase, case_at, derived_cases
from course_utils._problem.hard_values import ABOUT_EPS
from course_utils._problem.precision import precision_of
from course_utils._problem.resizing import ragged, small
from course_utils._problem.size_names import size_names
from course_utils._problem.traits import Trait, traits_of
from course_utils._run.step import Step


def judge(
    problem: Problem,
    step: Step,
    precision: str | None = None,
    may_refuse: bool = False,
    ranks: bool = False,
) -> Verdict:
    """With `ranks`, each outcome has the best class that it met, which takes longer."""
    examiner = Examiner(step, precision_of(problem, precision), may_refuse, ranks)
    if problem.file.CASES:
        return examiner.go_through(problem, range(len(checked_cases(problem))))

    own = _with_sizes_named(try_sizes(examiner, problem))
    if own.failure and own.failure.explanation == CLOSE and _has_eps(problem):
        failure = dataclasses.replace(own.failure, explanation=f"{CLOSE} {ABOUT_EPS}")
        return dataclasses.replace(own, failure=failure)
    if own.failure or own.coverage is None:
        return own
    size = own.coverage.by_values[0]
    hard = [number for number, case in derived_cases(size).items() if isinstance(case, HardCase)]
    verdict = examiner.go_through(size, hard, own.outcomes)
    unstated = [] if verdict.failure else [*own.unstated, *_try_unstated(examiner, problem, size)]
    wrong = tuple(filter(_is_silently_wrong, unstated))
    return _with_sizes_named(dataclasses.replace(verdict, coverage=own.coverage, unstated=wrong))


def _has_eps(problem: Problem) -> bool:
    return Trait.EPS in traits_of(small(problem)).found


def _with_sizes_named(verdict: Verdict) -> Verdict:
    """A case knows only its first input's shape, which several sizes may share."""
    names = verdict.coverage.names(briefly=True) if verdict.coverage else {}

    def named(outcome: Outcome) -> Outcome:
        if not outcome.place or outcome.place[0] not in names:
            return outcome
        name, size = case_at(*outcome.place).name, names[outcome.place[0]]
        return dataclasses.replace(outcome, case=f"{name} ({size})" if name else size)

    outcomes, unstated = tuple(map(named, verdict.outcomes)), tuple(map(named, verdict.unstated))
    return dataclasses.replace(verdict, outcomes=outcomes, unstated=unstated)


def _try_unstated(examiner: Examiner, problem: Problem, size: Problem) -> list[Outcome]:
    """Shapes and layouts that the problem does not promise."""
    outcomes = []
    if (odd := ragged(problem)) and (outcome := outcome_of(examiner, odd, 0, quietly=True)):
        name = size_names([problem, size, odd], briefly=True)[odd]
        outcomes.append(dataclasses.replace(outcome, case=f"odd sizes ({name})"))
    for number, case in derived_cases(size).items():
        if isinstance(case, LayoutCase):
            outcomes += filter(None, [outcome_of(examiner, size, number, quietly=True)])
    return outcomes


def _is_silently_wrong(outcome: Outcome) -> bool:
    failure = outcome.failure
    return failure is not None and not (failure.is_inconclusive or failure.reason == Reason.REFUSED)
