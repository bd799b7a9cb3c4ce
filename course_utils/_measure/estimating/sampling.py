"""Runs a step with its launches sampled, and adds up what they take. This happens in the worker."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from course_utils._host.errors import INCONCLUSIVE, CourseError, KernelError, Reason
from course_utils._measure.estimating.autotuned import with_fastest_config
from course_utils._measure.estimating.calibration import constants
from course_utils._measure.estimating.findings import findings
from course_utils._measure.estimating.launch import Launch
from course_utils._measure.estimating.operators import Operator, Operators
from course_utils._measure.estimating.results import Estimate, LaunchEstimate, Limit
from course_utils._problem.host_tensors import tensors_in
from course_utils._run.guarded_memory import GuardedMemory
from course_utils._run.unfilled import is_leaving_unfilled
from course_utils._simulator.faults import Fault
from course_utils._simulator.observation import estimating, observing

# Gives fresh copies of the arguments, the call on them, and the memory that holds them.
Prepare = Callable[[], tuple[Any, Callable[[], Any], GuardedMemory]]

_MOST_RUN_WHOLE = 30e6  # instructions, which take a second or two
_NOTABLE_SHARE = 0.1
_WHATEVER_THE_VALUES = (*INCONCLUSIVE, Reason.REFUSED, Reason.LAUNCH)


@dataclass
class _Pass:
    parts: list[Launch | Operator] = field(default_factory=list)
    left_out: set[str] = field(default_factory=set)
    needed_bytes: int = 0
    error: KernelError | None = None

    @property
    def launches(self) -> list[Launch]:
        return [part for part in self.parts if isinstance(part, Launch)]

    def launches_depended_on(self) -> int:
        """How many come before the last use of data that sampling left uncomputed."""
        count = depended_on = 0
        for part in self.parts:
            if (part.doubt or part.flag) if isinstance(part, Launch) else part.hands_on_unfinished:
                depended_on = count
            count += isinstance(part, Launch)
        is_for_other_reasons = self.error and self.error.reason in (*INCONCLUSIVE, Reason.REFUSED)
        return count if self.error and not is_for_other_reasons else depended_on


@with_fastest_config
def estimate_here(name: str, prepare: Prepare) -> Estimate:
    taken = _run(prepare, whole=0)
    whole = taken.launches_depended_on()
    if whole and sum(each.instructions for each in taken.launches[:whole]) <= _MOST_RUN_WHOLE:
        taken, whole = _run(prepare, whole), 0
    if isinstance(taken.error, Fault) and taken.error.kind == "endless" and is_leaving_unfilled():
        message = f"A single block of {name} is too long for the simulator at this size."
        raise KernelError(message, Reason.TOO_MUCH_WORK)
    if taken.error and whole:
        raise KernelError(
            f"{name} could not be estimated. Its first launches are too large to run whole, and "
            f"without all their results:\n{taken.error}",
            Reason.TOO_MUCH_WORK,
        )
    if taken.error and is_leaving_unfilled() and taken.error.reason not in _WHATEVER_THE_VALUES:
        raise KernelError(
            f"{name} could not be estimated. Its tensors are too large to fill, and with zeros in "
            f"them:\n{taken.error}",
            Reason.TOO_MUCH_WORK,
        )
    if taken.error:
        raise taken.error
    if not taken.parts:
        raise CourseError(f"{name} launches nothing, so there is no time to estimate.")
    return _added_up(name, taken)


def _run(prepare: Prepare, whole: int) -> _Pass:
    taken = _Pass()
    with estimating(constants(), whole), observing() as observed, contextlib.ExitStack() as stack:
        arguments, call, memory = prepare()
        operators = Operators(observed)
        try:
            with stack.enter_context(memory).watching(), operators:
                result = call()
            distinct = {tensor.data_ptr(): tensor for tensor in tensors_in((arguments, result))}
            taken.needed_bytes = sum(tensor.nbytes for tensor in distinct.values())
        except KernelError as error:
            taken.error = error
    for number, (built, given) in enumerate(observed.estimates):
        taken.parts += [operator for operator in operators.seen if operator.after == number]
        if "copied" not in given:
            taken.parts.append(Launch.from_json(built, given))
            continue
        nbytes, is_doubted = 0 if given["has_host"] else given["copied"], given["is_doubted"]
        taken.parts.append(Operator(given["name"], number, nbytes, hands_on_unfinished=is_doubted))
        taken.left_out |= {given["name"]} if given["has_host"] else set()
    taken.parts += [each for each in operators.seen if each.after == len(observed.estimates)]
    return taken


def _added_up(name: str, taken: _Pass) -> Estimate:
    priced = [(part, *_price(part)) for part in taken.parts]
    total = sum(microseconds for _, microseconds, _ in priced)
    by_limit: Counter[Limit] = Counter()
    for _, microseconds, limit in priced:
        by_limit[limit] += microseconds  # type: ignore[assignment]
    launches = tuple(
        LaunchEstimate(part.name, microseconds, microseconds / total, limit, _detail(part))
        for part, microseconds, limit in priced
    )
    moved = sum(p.dram_bytes if isinstance(p, Launch) else p.nbytes for p in taken.parts)
    in_operators = sum(time for part, time, _ in priced if isinstance(part, Operator)) / total
    return Estimate(
        name,
        total,
        by_limit.most_common(1)[0][0],
        launches,
        findings(taken.launches, total, moved, taken.needed_bytes),
        tuple(dict.fromkeys(_doubts(taken, in_operators))),
    )


def _price(part: Launch | Operator) -> tuple[float, Limit]:
    if isinstance(part, Launch):
        return part.overhead + part.microseconds, part.limit
    microseconds, limit = part.price()
    overhead = constants()["launch_us"]
    return overhead + microseconds, Limit.LAUNCH if overhead > microseconds else limit


def _detail(part: Launch | Operator) -> str:
    if isinstance(part, Operator):
        return "priced by its bytes" + " and FLOPs" * bool(part.multiplications)
    blocks, threads = "block" + "s" * (part.blocks > 1), "thread" + "s" * (part.threads > 1)
    return f"{part.blocks:,} {blocks} of {part.threads} {threads}"


def _doubts(taken: _Pass, in_operators: float) -> Iterator[str]:
    if in_operators > _NOTABLE_SHARE:
        yield (
            f"{in_operators:.0%} of this is PyTorch's operators and copies, each priced as one "
            "perfect kernel. They may well take longer."
        )
    if not any(isinstance(part, Operator) or part.writes for part in taken.parts):
        yield "None of the blocks that ran wrote a result. Is it right? An estimate does not check."
    for name in sorted(taken.left_out):
        yield f"The time for {name} to reach the host's memory is left out."
    for part in taken.parts:
        if isinstance(part, Operator):
            if part.hands_on_unfinished:
                yield "The host reads a result that was not all computed, and may decide by it."
        elif part.doubt:
            values = "values" if is_leaving_unfilled() else "earlier results"
            yield (
                f"In {part.name}, {part.doubt.place or 'an address or a branch'} goes by {values} "
                "that were too many to compute. This estimate cannot be trusted."
            )
        elif part.flag:
            yield (
                f"In {part.name}, {part.flag.place or 'a line'} goes by a flag that comes from too "
                "many values to compute. Only the way that it took here is priced."
            )
        elif part.retries:
            yield (
                f"In {part.name}, {part.retries.place or 'an atomic'} tries again whenever another "
                "thread gets there first. That is not counted, and can make it many times slower."
            )
        elif part.takes_work_from_counter:
            yield f"{part.name}'s blocks take work from a counter, and are taken to share it."
        elif part.share_unsearched > _NOTABLE_SHARE:
            yield (
                f"{part.name}'s blocks may differ in their work, and {part.share_unsearched:.0%} "
                "of them were not run. One very long block would make it far slower."
            )
        elif part.skips_waits:
            yield f"{part.name}'s blocks wait for each other, and are taken to keep pace."
        elif part.branch and is_leaving_unfilled():
            yield (
                f"In {part.name}, {part.branch.place or 'a line'} branches by values that were too "
                "many to fill in, and were taken to be zeros."
            )
