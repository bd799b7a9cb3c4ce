"""Tries a problem's own inputs at sizes that can be computed, and its stated size by sampling.

Only the stated size is promised. So a failure at another counts against a step only if nothing
suggests that the change of size caused it.
"""

import dataclasses
from dataclasses import dataclass, field

import torch

from course_utils._check.built_in_sizes import built_in_size
from course_utils._check.examiner import Examiner, stopped_by
from course_utils._check.sampled import try_by_sampling
from course_utils._check.verdict import Coverage, Failure, Outcome, Verdict
from course_utils._host.backend import backend
from course_utils._host.errors import (
    INCONCLUSIVE,
    BuildError,
    CourseError,
    KernelError,
    ProblemError,
    Reason,
)
from course_utils._problem.cases import full_size
from course_utils._problem.definition import Problem
from course_utils._problem.derived_cases import case_at
from course_utils._problem.outline import outline
from course_utils._problem.resizing import common_part, small, stretched
from course_utils._run import worker
from course_utils._run.step import Step
from course_utils._simulator.limits import largest_simulated

_GPU_BYTES_PER_VALUE = 64  # for float64 copies, and the differences between them
_SEEN_BY_SAMPLING = (Reason.OUT_OF_BOUNDS, Reason.MISALIGNED, Reason.LAUNCH)
_UNFINISHED = (Reason.TOO_MUCH_WORK, Reason.TIME_OUT)


def try_sizes(examiner: Examiner, stated: Problem) -> Verdict:
    """If it passes, its coverage has a size at which the values were right."""
    trials = _Trials(examiner, stated)
    trials.run()
    tried, passed = trials.outcomes, trials.passed
    failed = {size: outcome for size, outcome in tried.items() if outcome.failure}
    coverage = Coverage(stated, tuple(passed), tried=tuple(tried))
    so_far = _with(examiner.verdict([tried[size] for size in passed], None), coverage)
    if not passed and _reason(first := tried[small(stated)]) == Reason.TIME_OUT:
        return so_far.failing(first)  # as a sample would

    if stated in tried:
        verdict, counted = so_far, [failed[stated]] if stated in failed else []
    elif (verdict := with_sampled(so_far, stated, examiner.step)).failure:
        counted = [verdict.outcomes[-1]]
    else:
        coverage = verdict.coverage or coverage
        largest_first = sorted(failed, key=_values, reverse=True)
        counted = [failed[size] for size in largest_first if trials.counts(size, coverage)]
        if not (counted or coverage.sampled):  # then nothing shows that it ends on long inputs
            counted = trials.unfinished
    if counted:
        decisive = min(counted, key=lambda outcome: _reason(outcome) in INCONCLUSIVE)
        alike = (outcome for outcome in failed.values() if _reason(outcome) == _reason(decisive))
        return so_far.failing(next(alike, decisive))  # the smallest is the easiest to debug
    if all(_is_thin(size, stated) for size in passed):
        size = max(failed, key=lambda size: _reason(failed[size]) != Reason.REFUSED)
        excuse = trials.excuse(size, coverage) or "It seems to need one of the stated lengths."
        return verdict.failing(_unjudged(failed[size], excuse, coverage))
    return dataclasses.replace(verdict, unstated=tuple(failed.values()))


@dataclass
class _Trials:
    """A step's outcomes on the problem's own values, by size."""

    examiner: Examiner
    stated: Problem
    outcomes: dict[Problem, Outcome] = field(default_factory=dict)
    unfinished: list[Outcome] = field(default_factory=list)  # at a size that was left out
    _controls: dict[Problem, Outcome | None] = field(default_factory=dict)

    @property
    def passed(self) -> list[Problem]:
        return [size for size, outcome in self.outcomes.items() if not outcome.failure]

    def run(self) -> None:
        """Smallest first. A larger size that proves too much for the simulator is left out."""
        stated, is_gpu = self.stated, backend().is_gpu
        simulated = [small(stated), largest_simulated(stated)]
        is_for_gpu = is_gpu and _values(stated) * _GPU_BYTES_PER_VALUE < worker.call(_gpu_bytes)
        reaches_stated = is_for_gpu or stated in simulated
        for size in dict.fromkeys(
            [*simulated, *([stated] if reaches_stated else stretched(stated))]
        ):
            attempt = Examiner.attempt if size == stated else outcome_of
            outcome = attempt(self.examiner, size, 0, size != stated or size in simulated)
            assert outcome is not None
            reason = _reason(outcome)
            if is_gpu or not self.outcomes or reason not in _UNFINISHED:
                self.outcomes[size] = outcome
            else:
                self.unfinished.append(outcome)
            if reason in _UNFINISHED and (size == simulated[0] or not is_gpu):
                return
            is_final = reason not in (None, Reason.REFUSED, *_UNFINISHED, *_SEEN_BY_SAMPLING)
            if is_final and not reaches_stated and self._fails_for_its_length(size):
                return

    def counts(self, size: Problem, coverage: Coverage) -> bool:
        """Whether the failure at that size would be one at the stated size too."""
        if self.excuse(size, coverage):
            return False
        return not self.passed or self._fails_for_its_length(size)

    def excuse(self, size: Problem, coverage: Coverage) -> str:
        """Why a step that fails at this size may yet be right at the stated one; or nothing."""
        if (failure := self.outcomes[size].failure) is None or failure.reason == Reason.UNSUPPORTED:
            return ""
        if failure.reason == Reason.TOO_MUCH_WORK:
            return "It is too much work for the simulator at the smaller sizes."
        if failure.reason == Reason.REFUSED:
            return "It refuses every smaller size that was tried."
        if (
            failure.reason in _SEEN_BY_SAMPLING
            and coverage.sampled
            and not failure.is_local_overrun
        ):
            return "It seems to be written for the stated size alone."
        if self.passed or failure.reason == Reason.RACE:
            return ""
        number = built_in_size(self.examiner.step, self.stated, size)
        return (
            f"Its code has the number {number:,}, so it may suit only that size." if number else ""
        )

    def _fails_for_its_length(self, size: Problem) -> bool:
        """Whether it passes at a size that is nowhere longer. The stated one is longer still.

        Against a size that passes, this one is usually longer on one axis and shorter on another.
        What the two have in common tells which of those the step cannot take.
        """
        for other in self.passed:
            control = common_part(self.stated, size, other) or small(self.stated)
            if control not in self.outcomes and control not in self._controls:
                self._controls[control] = outcome_of(self.examiner, control, 0, quietly=True)
            outcome = self.outcomes.get(control) or self._controls[control]
            if outcome and not outcome.failure:
                return True
        return False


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
        return Outcome(str(case_at(problem, number)), failure=refusal, place=(problem, number))


def _is_thin(size: Problem, stated: Problem) -> bool:
    """Stretched at such a cost to another axis that a pass there alone would say too little."""
    if size in (stated, largest_simulated(stated)):
        return False
    lengths = (sum(outline(each).input_shapes, ()) for each in (size, small(stated)))
    return any(4 * here < usual for here, usual in zip(*lengths, strict=False))


def _values(size: Problem) -> int:
    return outline(size).values


def _gpu_bytes() -> int:
    return int(torch.cuda.get_device_properties().total_memory)


def _with(verdict: Verdict, coverage: Coverage) -> Verdict:
    return dataclasses.replace(verdict, coverage=coverage)


def _reason(outcome: Outcome) -> str | None:
    return outcome.failure.reason if outcome.failure else None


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
