"""Tries a step at a size too large to run, on unfilled tensors and a few blocks of each launch.

That says nothing of its values. It finds what only the size brings about: a launch beyond the
card's limits, a grid that stops short, and 32-bit sizes and offsets that overflow.
"""

import re
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from course_utils._check.diagnosis import wrong_kind
from course_utils._check.harness import Harness
from course_utils._check.reach import (
    OVERFLOWING,
    USE_64_BITS,
    LoadReach,
    StoreReach,
    needs_whole_inputs,
)
from course_utils._host.errors import INCONCLUSIVE, KernelError, Reason, during, first_line
from course_utils._problem.cases import full_size
from course_utils._problem.definition import Problem
from course_utils._problem.file import Case
from course_utils._problem.reference import draw_inputs, draw_model
from course_utils._problem.results import Named, Results, results_of
from course_utils._run import worker
from course_utils._run.launch_errors import explain_refusal
from course_utils._run.step import Step
from course_utils._run.triton.rounds import rounds
from course_utils._run.unfilled import Unfilled, is_initialised, is_read, leaving_unfilled
from course_utils._simulator.faults import Fault
from course_utils._simulator.probes import Probes, probing

# The others, such as a deadlock, may come of the blocks that are missing.
_FAULTS_OF_ONE_BLOCK = (
    Reason.OUT_OF_BOUNDS,
    Reason.MISALIGNED,
    Reason.LAUNCH,
    Reason.ASSERT,
    Reason.HOST_ACCESS,
)
_BELOW_ZERO = re.compile(r"(?:\[|byte )-(\d+)")


@dataclass(frozen=True)
class _Unread:
    """It holds only if each of these reads the input whole at a size where the step is right.

    Any that does not may be there for the rest.
    """

    readers: set[tuple[str, str]]  # a kernel, and the input
    words: str


@dataclass
class _Trial:
    error: Exception | None = None
    presumes_written: str = ""  # an output: the error holds only if the step must write its end
    written_to_the_end: set[str] = field(default_factory=set)
    unread: list[_Unread] = field(default_factory=list)
    whole_readers: set[tuple[str, str]] = field(default_factory=set)

    @property
    def has_failed(self) -> bool:
        return self.error is not None and getattr(self.error, "reason", "") not in INCONCLUSIVE


def try_by_sampling(problem: Problem, step: Step, passed_at: Problem | None) -> None:
    """Raises what goes wrong at the full size, or an INCONCLUSIVE KernelError if it cannot tell.

    passed_at: a small size of the same problem, at which the step has passed a check.
    """
    trial = _in_worker(problem, step)
    if trial.error is None:
        if trial.unread and passed_at:
            whole_readers = _in_worker(passed_at, step).whole_readers
            for unread in trial.unread:
                if unread.readers <= whole_readers:
                    raise KernelError(unread.words, Reason.UNREAD)
        return
    if not trial.has_failed:
        raise trial.error
    control = _in_worker(passed_at, step) if passed_at else _Trial()
    if control.has_failed:
        raise _unjudged(
            f"Sampling fails even at a size where it is right: {first_line(trial.error)}"
        )
    if trial.presumes_written and trial.presumes_written not in control.written_to_the_end:
        raise _unjudged(f"The blocks that ran leave the end of {trial.presumes_written} alone.")
    raise trial.error


def _in_worker(problem: Problem, step: Step) -> _Trial:
    try:
        with during(f"checking a sample of {step.name}'s blocks"):
            return worker.call(_try_every_config, problem, step, simulated=True)
    except KernelError as error:  # also the worker's own end, perhaps for want of memory
        if error.reason == Reason.TIME_OUT:
            return _Trial(KernelError("Even a sample takes too long.", Reason.TOO_MUCH_WORK))
        return _Trial(_unjudged(first_line(error)))


def _try_every_config(problem: Problem, step: Step) -> _Trial:
    unread: list[_Unread] = []
    for playing in rounds():
        with playing.playing():
            if (trial := _try(problem, step)).error:
                break
            unread += trial.unread
    return replace(trial, unread=unread)


def _try(problem: Problem, step: Step) -> _Trial:
    case, error, returned = full_size(problem), None, None
    with leaving_unfilled() as unfilled, Harness(problem, step) as harness:
        with probing() as probes:
            model, inputs, like = _draw(problem, case, unfilled)
            must_read_all = needs_whole_inputs(unfilled.operators)
            try:
                with worker.off_the_clock():
                    run = harness.bind(model, inputs, like)
                with harness.watching():
                    returned = run(harness.out)
            except Exception as raised:
                error = raised

        if unfilled.obstacle:
            return _Trial(unfilled.obstacle)
        if unfilled.is_read_by_host or probes.reaches_host:
            return _Trial(_unjudged("The host reads values that were not computed."))
        tensors = [*harness.tensors.values(), *like.outputs.values()]
        if error := _explained(_refusal(step, probes, error) or error, tensors):
            return _Trial(error)
        if failure := wrong_kind(returned, like):
            return _Trial(KernelError(failure.evidence, Reason.WRONG_KIND))
        outputs = {name: harness.tensors[name] for name in like.updated} | like.named(returned)
        trial = _judge_stores(probes, outputs, tensors)
        if not trial.error and not probes.has_memcpy:  # which may fetch what the kernels leave
            trial.whole_readers, unread = _judge_loads(probes, harness.tensors)
            trial.unread = unread if must_read_all else []
        return trial


def _draw(problem: Problem, case: Case, unfilled: Unfilled) -> tuple[Any, list[Any], Results]:
    torch.manual_seed(0)
    try:
        with worker.off_the_clock():
            model = draw_model(problem, case)
            unfilled.is_read_by_host = False  # only to see whether a parameter is constant
            inputs = draw_inputs(problem, case)
            return model, inputs, results_of(model, inputs)
    except Exception as error:
        why = first_line(error)
        raise _unjudged(f"The problem itself does not run on unfilled tensors. {why}") from None


def _refusal(step: Step, probes: Probes, error: Exception | None) -> KernelError | None:
    """A launcher may have caught it, or raised it in its own words. An empty grid does no harm."""
    for launch in probes.refusals:
        if error or 0 not in launch["grid"]:
            return explain_refusal(step.name, **launch)
    return None


def _explained(error: Exception | None, tensors: list[Tensor]) -> Exception | None:
    if isinstance(error, Fault) and error.reason not in (*_FAULTS_OF_ONE_BLOCK, *INCONCLUSIVE):
        return _unjudged(f"With only some of its blocks run: {first_line(error)}")
    can_overflow = any(tensor.nbytes > OVERFLOWING for tensor in tensors)
    can_wrap = any(tensor.numel() >= 2 * OVERFLOWING for tensor in tensors)  # to just below zero
    below_zero = _BELOW_ZERO.search(first_line(error)) if isinstance(error, Fault) else None
    if error and below_zero and (can_wrap or can_overflow and len(below_zero[1]) >= 8):
        report = str(error).rpartition("\n")[0]  # without its advice
        error.args = (f"{report}\nA 32-bit offset has overflowed. {USE_64_BITS}",)
    return error


def _judge_stores(probes: Probes, outputs: Named, tensors: list[Tensor]) -> _Trial:
    for launch in probes.launches:
        if launch.has_doubtful_fault:
            return _Trial(_unjudged(f"{launch.name} goes by values that were not computed."))
        if launch.is_cut:
            message = f"A single block of {launch.name} is too long to run to its end."
            return _Trial(KernelError(message, Reason.TOO_MUCH_WORK))

    trial = _Trial()
    for name, output in outputs.items():
        storage = output.untyped_storage()
        is_copied_to = any(
            0 <= to - storage.data_ptr() < storage.nbytes() for to in probes.copied_to
        )
        reach = StoreReach(name, output, is_initialised(output) or is_copied_to, probes.launches)
        if reach.is_complete:
            trial.written_to_the_end.add(name)
        elif shortfall := reach.shortfall(tensors):
            if any(launch.stores_by_unknown for launch in probes.launches):
                return _Trial(_unjudged("Its stores go by values that were not computed."))
            error = KernelError(shortfall, Reason.UNWRITTEN)
            return _Trial(error, presumes_written=name if reach.is_initialised else "")
    return trial


def _judge_loads(probes: Probes, inputs: Named) -> tuple[set[tuple[str, str]], list[_Unread]]:
    kernels = dict.fromkeys(launch.name for launch in probes.launches)
    whole_readers, unread = set(), []
    for name, tensor in inputs.items():
        if is_read(tensor):  # by PyTorch, which may see to the rest
            continue
        every = (LoadReach(name, tensor, kernel, probes.launches) for kernel in kernels)
        reaches = {(reach.kernel, name): reach for reach in every if reach.accesses}
        for reader, reach in reaches.items():
            if reach.is_whole:
                whole_readers.add(reader)
            elif shortfall := reach.shortfall(is_only_reader=len(reaches) == 1):
                unread.append(_Unread(set(reaches), shortfall))
    return whole_readers, unread


def _unjudged(why: str) -> KernelError:
    return KernelError(why, Reason.UNSUPPORTED)
