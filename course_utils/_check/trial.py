"""Runs a step on one case. This is the part of a check that happens in the worker."""

import dataclasses
from typing import Any

import torch
from torch import Tensor, nn

from course_utils._check.autotuned import with_every_config
from course_utils._check.diagnosis import diagnose, wrong_kind
from course_utils._check.harness import Harness
from course_utils._check.hidden_state import refuse_hidden_state
from course_utils._check.local_overruns import look_for_local_overruns
from course_utils._check.tolerance import Expected, Tolerance, expect
from course_utils._check.verdict import Failure, Outcome, best_class
from course_utils._host.backend import backend
from course_utils._host.bits import same_bits
from course_utils._host.errors import CourseError, KernelError, ProblemError, Reason
from course_utils._host.torch_internals import tree_map_only
from course_utils._problem.arguments import named_tensors
from course_utils._problem.cases import values_in
from course_utils._problem.definition import Problem
from course_utils._problem.derived_cases import HardCase, LayoutCase, case_at
from course_utils._problem.file import Case
from course_utils._problem.host_tensors import tensors_in
from course_utils._problem.precision import CLASSES, laxest
from course_utils._problem.reference import draw_inputs, draw_model
from course_utils._problem.results import Results, is_unjudged
from course_utils._run import worker
from course_utils._run.rebuilding import needs_debug_build
from course_utils._run.step import Step
from course_utils._simulator.observation import Observation, observing

Trial = tuple[nn.Module, list[Any], Expected]

_MOST_VALUES_TO_REPEAT = 2**20


@with_every_config
def try_case(
    problem: Problem, step: Step, number: int, precision: str, seed: int = 0, ranks: bool = False
) -> Outcome | None:
    """Two trials with different values. None for a derived case that the model cannot take."""
    with worker.off_the_clock():
        case = case_at(problem, number)
        is_long = not problem.file.CASES and values_in(problem, case) > _MOST_VALUES_TO_REPEAT
        count = 1 if is_long or isinstance(case, LayoutCase) else 2
        torch.manual_seed(1000 * seed + number)
        trials = _draw(problem, case, precision, count, step.keeps_its_model)
        if number == 0:
            _refuse_hidden_state(problem, case, trials)
    if not trials:
        return None

    outcomes: list[Outcome] = []
    with Harness(problem, step) as harness, observing() as observed:
        for model, inputs, expected in trials:
            if outcomes:
                returned = harness.run(model, inputs, expected.like)
            else:
                returned, doubt = _first_run(harness, observed, model, inputs, expected.like)
            if failure := _misbehaviour(harness, returned, model, inputs, expected.like):
                return Outcome(str(case), failure=failure)
            results = harness.tensors | expected.like.named(returned)
            for name, tolerance in expected.tolerances.items():
                if not tolerance.admits(results[name]):
                    observed.raise_if_undefined(results[name])
                    mistakes = problem.file.MISTAKES
                    failure = diagnose(name, results[name], tolerance, mistakes, model, inputs)
                outcomes.append(_outcome(case, results[name], tolerance, failure, ranks))
                if failure:
                    is_repeat = len(outcomes) > len(expected.tolerances)
                    return _as_stale(outcomes[-1]) if is_repeat else outcomes[-1]
    if doubt:  # only now, since a wrong result says more
        raise doubt
    worst = max(outcomes, key=lambda outcome: outcome.error)
    held_to = laxest(*(outcome.precision for outcome in outcomes))
    return dataclasses.replace(worst, precision=held_to, best_class=best_class(outcomes))


@with_every_config
def find_faults(problem: Problem, step: Step, number: int) -> str | None:
    """On a GPU host's simulator: raises any fault, and returns what it could not rule out."""
    with worker.off_the_clock():
        case = case_at(problem, number)
        torch.manual_seed(number)
        if not (trials := _draw(problem, case, CLASSES[0], 1)):
            return None
    model, inputs, expected = trials[0]
    with Harness(problem, step) as harness, observing() as observed:
        returned, doubt = _first_run(harness, observed, model, inputs, expected.like)
        for output in tensors_in(returned):
            observed.raise_if_undefined(output)
    return str(doubt) if doubt else None


def _refuse_hidden_state(problem: Problem, case: Case, trials: list[Trial]) -> None:
    others = [inputs for _, inputs, _ in reversed(trials)]
    if len(trials) == 1:
        others = [_inputs_on_device(problem, case)]
    for trial, other_inputs in zip(trials, others, strict=True):
        refuse_hidden_state(*trial, other_inputs)


def _inputs_on_device(problem: Problem, case: Case) -> list[Any]:
    inputs: list[Any] = tree_map_only(
        Tensor, lambda tensor: tensor.to(backend().device), draw_inputs(problem, case)
    )
    return inputs


def _first_run(
    harness: Harness, observed: Observation, model: nn.Module, inputs: list[Any], like: Results
) -> tuple[Any, KernelError | None]:
    """The output, and why it cannot be judged if it is right."""
    output = harness.run(model, inputs, like)
    if not any(map(needs_debug_build, observed.builds)):
        return output, None
    doubt = look_for_local_overruns(lambda: harness.run(model, inputs, like))
    observed.remark = None  # it may be the debug build's, as the output is by now
    return harness.run(model, inputs, like), doubt


def _draw(
    problem: Problem, case: Case, precision: str, count: int, one_model: bool = False
) -> list[Trial]:
    """None for a derived case that the model cannot take."""
    trials: list[Trial] = []
    device = backend().device
    try:
        for _ in range(count):
            model = trials[0][0] if trials and one_model else draw_model(problem, case).to(device)
            inputs = _inputs_on_device(problem, case)
            expected = expect(model, inputs, problem.file.residual(*inputs), precision)
            if isinstance(case, LayoutCase):
                inputs = tree_map_only(Tensor, case.layout, inputs)
            trials.append((model, inputs, expected))
    except (RuntimeError, ValueError, AssertionError) as error:
        if isinstance(case, HardCase):
            return []
        if isinstance(error, CourseError):
            raise ProblemError(f"On {case}: {error}") from None
        raise
    return trials


def _misbehaviour(
    harness: Harness, returned: Any, model: nn.Module, inputs: list[Any], like: Results
) -> Failure | None:
    """What is wrong before any value is looked at."""
    for name, tensor in named_tensors(model, inputs).items():
        may_change = name in like.updated or is_unjudged(name)
        if not (may_change or same_bits(tensor, harness.tensors[name])):
            return Failure(Reason.INPUT_CHANGED, f"It overwrites {name}, which it may only read.")
    return wrong_kind(returned, like)


def _outcome(
    case: Case, output: Tensor, tolerance: Tolerance, failure: Failure | None, ranks: bool
) -> Outcome:
    return Outcome(
        str(case),
        tolerance.error(output).norm().item() / tolerance.size,
        tolerance.allowance(output).norm / tolerance.size,
        failure,
        tolerance.precision,
        tolerance.best_class(output) if ranks else None,
        tolerance.pytorch_error / tolerance.size,
        tolerance.matches_pytorch(output) or not output.is_floating_point(),
    )


def _as_stale(last: Outcome) -> Outcome:
    """For a failure in the second trial."""
    if last.error < 100 * last.limit or last.failure is None:
        return last
    if last.failure.reason == Reason.NOT_FINITE:  # an overflow that only the new values bring about
        return last
    explanation = (
        "It was right once, and wrong when called again with new values at the same addresses. "
        "Does it keep something from one call to the next?"
    )
    failure = Failure(Reason.STALE, explanation, last.failure.evidence, last.failure.error_map)
    return dataclasses.replace(last, failure=failure)
