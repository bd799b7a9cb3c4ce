"""Tries a problem's own inputs at sizes that can be computed, and its stated size by sampling.

Only the stated size is promised. So a failure at another counts against a step only if nothing
suggests that the change of size caused it.
"""

import dataclasses

import torch

from course_utils._check.built_in_sizes import built_in_size
from course_utils._check.examiner import Examiner, stopped_by
from course_utils._check.sampled import try_by_sampling
from course_utils._check.verdict import Coverage, Failure, Outcome, Verdict
from course_utils._host.backend import backend
from course_utils._host.errors import BuildError, CourseError, KernelError, ProblemError, Reason
from course_utils._problem.cases import full_size
from course_utils._problem.definition import Problem
from course_utils._problem.derived_cases import case_at
from course_utils._problem.outline import outline
from course_utils._problem.resizing import small
from course_utils._run import worker
from course_utils._run.step import Step
from course_utils._simulator.limits import largest_simulated

_GPU_BYTES_PER_VALUE = 64  # for float64 copies, and the differences between them
_SEEN_BY_SAMPLING = (Reason.OUT_OF_BOUNDS, Reason.MISALIGNED, Reason.LAUNCH)
_UNFINISHED = (Reason.TOO_MUCH_WORK, Reason.TIME_OUT)


def try_sizes(examiner: Examiner, stated: Problem) -> Verdict:
    """If it passes, its coverage has a size at which the values were right."""
    tried = _try_values(examiner, stated)
    passed = {size: outcome for size, outcome in tried.items() if not outcome.failure}
    failed = [outcome for outcome in tried.values() if outcome.failure]
    so_far = _with(examiner.verdict([*passed.values()], None), Coverage(stated, tuple(passed)))
    if not passed and _reason(failed[0]) == Reason.TIME_OUT:  # as a sample would
        return so_far.failing(failed[0])
    verdict = so_far if stated in tried else with_sampled(so_far, stated, examiner.step)
    assert verdict.coverage is not None

    # The nearer a size is to the stated one, the more it says. A refusal of another says nothing.
    size = max(
        tried, key=lambda s: (s == stated or _reason(tried[s]) != Reason.REFUSED, _values(s))
    )
    decisive = verdict.outcomes[-1] if verdict.failure else tried[size]
    is_at_stated = verdict.failure or size == stated
    excuse = "" if is_at_stated else _excuse(decisive, examiner.step, size, verdict.coverage)
    if decisive.failure and not excuse:
        alike = (outcome for outcome in failed if _reason(outcome) == _reason(decisive))
        return so_far.failing(next(alike, decisive))  # the smallest is the easiest to debug
    if not passed:
        return verdict.failing(_unjudged(decisive, excuse, verdict.coverage))
    return dataclasses.replace(verdict, unstated=tuple(failed))


def _try_values(examiner: Examiner, stated: Problem) -> dict[Problem, Outcome]:
    """Smallest first. A larger size that proves too much for the simulator is left out."""
    simulated = [small(stated), largest_simulated(stated)]
    is_for_gpu = backend().is_gpu and _values(stated) * _GPU_BYTES_PER_VALUE < worker.call(
        _gpu_bytes
    )
    tried: dict[Problem, Outcome] = {}
    for size in dict.fromkeys(simulated + [stated] * is_for_gpu):
        attempt = Examiner.attempt if size == stated else outcome_of
        outcome = attempt(examiner, size, 0, size in simulated)
        assert outcome is not None
        if not tried and _reason(outcome) in _UNFINISHED:
            return {size: outcome}
        if backend().is_gpu or _reason(outcome) not in _UNFINISHED:
            tried[size] = outcome
    return tried


def with_sampled(verdict: Verdict, stated: Problem, step: Step) -> Verdict:
    """The verdict, once that size has been tried by sampling as well."""
    coverage = dataclasses.replace(verdict.coverage or Coverage(stated), stated=stated)
    try:
        try_by_sampling(stated, step, next(iter(coverage.by_values), None))
    except KernelError as error:
        if (failure := stopped_by(error)).is_inconclusive:
            return _with(verdict, dataclasses.replace(coverage, why_not_stated=str(error)))
        case = f"the stated size ({full_size(stated)})"
        return _with(verdict, coverage).failing(Outcome(case, failure=failure))
    return _with(verdict, dataclasses.replace(coverage, sampled=(*coverage.sampled, stated)))


def outcome_of(
    examiner: Examiner,
    problem: Problem,
    number: int,
    simulates: bool | None = None,
    quietly: bool = False,
) -> Outcome | None:
    """For an input that the problem does not promise, where any exception is a fair refusal."""
    try:
        return examiner.attempt(problem, number, simulates, quietly)
    except ProblemError:
        if quietly:
            return None
        raise
    except CourseError as error:
        if isinstance(error, BuildError) and not quietly:
            raise
        refusal = stopped_by(KernelError(str(error), Reason.REFUSED))
        return Outcome(str(case_at(problem, number)), failure=refusal)


def _values(size: Problem) -> int:
    return outline(size).values


def _gpu_bytes() -> int:
    return int(torch.cuda.get_device_properties().total_memory)


def _with(verdict: Verdict, coverage: Coverage) -> Verdict:
    return dataclasses.replace(verdict, coverage=coverage)


def _reason(outcome: Outcome) -> str | None:
    return outcome.failure.reason if outcome.failure else None


def _excuse(outcome: Outcome, step: Step, size: Problem, coverage: Coverage) -> str:
    """Why a step that fails at this size may yet be right at the stated one; or nothing."""
    if (failure := outcome.failure) is None or failure.reason == Reason.UNSUPPORTED:
        return ""
    if failure.reason == Reason.TOO_MUCH_WORK:
        return "It is too much work for the simulator at the smaller sizes."
    if failure.reason == Reason.REFUSED:
        return "It refuses every smaller size that was tried."
    if failure.reason in _SEEN_BY_SAMPLING and coverage.sampled and not failure.is_local_overrun:
        return "It seems to be written for the stated size alone."
    if coverage.by_values or failure.reason == Reason.RACE:
        return ""
    number = built_in_size(step, coverage.stated, size)
    return f"Its code has the number {number:,}, so it may suit only that size." if number else ""


def _unjudged(outcome: Outcome, excuse: str, coverage: Coverage) -> Outcome:
    assert outcome.failure is not None
    sampled = (
        "Its launches start there, and the sampled blocks stay within bounds."
        if coverage.sampled
        else f"Nor could it be sampled there. {coverage.why_not_stated}"
    )
    explanation = f"{excuse} The stated size is too large to check its values at. {sampled}"
    evidence = f"On {outcome.case}: {outcome.failure.explanation}\n{outcome.failure.evidence}"
    failure = Failure(Reason.FIXED_SIZE, explanation, evidence)
    return Outcome(f"the stated size ({full_size(coverage.stated)})", failure=failure)
