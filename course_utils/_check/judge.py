"""Takes a step through a problem's cases, smallest first, and stops at the first that it fails."""

import dataclasses

from course_utils._check.diagnosis import TOO_FAR
from course_utils._check.trial import find_faults, try_case
from course_utils._check.verdict import Failure, Outcome, Verdict
from course_utils._host.backend import backend
from course_utils._host.errors import BuildError, KernelError, Reason
from course_utils._problem.cases import checked_cases, values_in
from course_utils._problem.definition import Problem
from course_utils._problem.file import Case
from course_utils._problem.precision import laxest, precision_of
from course_utils._run import worker
from course_utils._run.device import device
from course_utils._run.step import Step
from course_utils._simulator.faults import Fault
from course_utils._simulator.gaps import SIMULATOR_LACKS_IT
from course_utils._simulator.limits import refuse_if_too_large

_SMALL_CASE_VALUES = 2**18  # on a GPU host these go through the simulator too, as does the first
_STOPPED = {
    Reason.OUT_OF_BOUNDS: "It touches memory outside an array.",
    Reason.RACE: "It has a race.",
    Reason.MISSING_WAIT: "It uses shared memory while a copy to it may still be on its way.",
    Reason.UNFINISHED_PRODUCT: "It uses the sums of a product that may still be running.",
    Reason.MISSING_FENCE: "It lacks a fence between its own accesses and a copy or a product.",
    Reason.DEADLOCK: "Some of its threads can wait for ever.",
    Reason.WRONG_PHASE: "It can take one phase of a barrier for another.",
    Reason.WRONG_COUNT: "It waits for a count that does not prove that the others are done.",
    Reason.BARRIER: "It sets up or uses a barrier wrongly.",
    Reason.UNWRITTEN_READ: "It reads shared memory that holds nothing yet.",
    Reason.DIVERGENCE: "Threads that should meet do not all arrive.",
    Reason.MISALIGNED: "It loads or stores a vector at a misaligned address.",
    Reason.ASSERT: "It fails an assertion.",
    Reason.DIVISION_BY_ZERO: "It divides an integer by zero.",
    Reason.HOST_ACCESS: "Its launcher touches the GPU's memory.",
    Reason.REFUSED: "It refuses this input.",
    Reason.LAUNCH: "A launch failed.",
    Reason.TIME_OUT: "It did not finish.",
    Reason.TOO_MUCH_WORK: "It is too much work for the simulator.",
    Reason.UNSUPPORTED: "It uses something that the simulator lacks.",
}


def judge(
    problem: Problem,
    step: Step,
    precision: str | None = None,
    may_refuse: bool = False,
    ranks: bool = False,
) -> Verdict:
    """With `ranks`, each outcome has the best class that it met, which takes longer."""
    name, precision = step.name, precision_of(problem, precision)
    outcomes: list[Outcome] = []
    notes: list[str] = []
    doubts: list[str] = []
    has_passed_one = False

    def verdict(failure: Failure | None) -> Verdict:
        held_to = laxest(precision, *(outcome.precision for outcome in outcomes))
        return Verdict(name, held_to, tuple(outcomes), failure, (*notes, *doubts[:1]))

    for number, case in enumerate(checked_cases(problem)):
        try:
            device().refuse_if_too_large(problem, case)
            is_simulated_too = not has_passed_one or values_in(problem, case) <= _SMALL_CASE_VALUES
            if backend().is_gpu and is_simulated_too and not notes:
                notes += _simulate(problem, step, number, case, doubts)
            outcome = worker.call(try_case, problem, step, number, precision, 0, ranks)
        except KernelError as error:
            outcome = Outcome(str(case), failure=_stopped_by(error))
        if outcome is None:
            continue
        outcomes.append(outcome)
        has_passed_one |= outcome.failure is None
        if outcome.failure and not (may_refuse and outcome.failure.reason == Reason.REFUSED):
            return verdict(_with_hint(outcome.failure, case))
    if all(outcome.failure for outcome in outcomes):
        return verdict(outcomes[-1].failure)

    return verdict(None)


def _simulate(
    problem: Problem, step: Step, number: int, case: Case, doubts: list[str]
) -> list[str]:
    """Raises the fault that the simulator finds, or returns a note if it could not look.

    What it looked for and could not rule out goes to `doubts`.
    """
    try:
        refuse_if_too_large(problem, case)
        if doubt := worker.call(find_faults, problem, step, number, simulated=True):
            doubts.append(doubt)
    except BuildError as error:
        return [f"Races were not checked: the simulator cannot build this.\n{_first_error(error)}"]
    except Exception as error:  # such as Python around the launcher that insists on a GPU
        if isinstance(error, Fault) and not _stopped_by(error).is_inconclusive:
            raise
        if getattr(error, "reason", "") != Reason.REFUSED:  # the GPU will refuse it too
            return [f"Races were not checked: the simulator could not run this. {error}"]
    return []


def _first_error(error: BuildError) -> str:
    parts = str(error).replace(SIMULATOR_LACKS_IT, "").split("\n\n")
    return "\n".join(f"    {line.strip()}" for line in parts[len(parts) > 1].splitlines())


def _stopped_by(error: KernelError) -> Failure:
    explanation = _STOPPED.get(error.reason, "It was stopped.")
    return Failure(error.reason, explanation, str(error), None, isinstance(error, Fault))


def _with_hint(failure: Failure, case: Case) -> Failure:
    """Wrong numbers that match no known mistake are named for the case that brought them out."""
    if not case.hint or failure.reason not in (Reason.INACCURATE, Reason.NOT_FINITE):
        return failure
    # The hint knows more than the general guesses at why an output is only close.
    finding = TOO_FAR if failure.reason == Reason.INACCURATE else failure.explanation
    return dataclasses.replace(failure, reason=case.name, explanation=f"{finding} {case.hint}")
