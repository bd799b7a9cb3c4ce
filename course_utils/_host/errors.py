"""The errors that a learner meets. Each message is meant to be read on its own."""

import functools
from collections.abc import Callable
from enum import StrEnum
from typing import ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class Reason(StrEnum):
    """Why a step failed. A problem adds the names of its own mistakes and cases."""

    # The run was stopped.
    OUT_OF_BOUNDS = "out of bounds"
    MISALIGNED = "misaligned"
    RACE = "race"
    UNWRITTEN_READ = "unwritten read"
    DIVERGENCE = "divergence"
    DEADLOCK = "deadlock"
    BARRIER = "barrier"
    MISSING_WAIT = "missing wait"
    MISSING_FENCE = "missing fence"
    UNFINISHED_PRODUCT = "unfinished product"
    WRONG_PHASE = "wrong phase"
    WRONG_COUNT = "wrong count"
    ASSERT = "assert"
    DIVISION_BY_ZERO = "division by zero"
    HOST_ACCESS = "host access"
    REFUSED = "refused"
    LAUNCH = "launch"
    CAPTURE = "capture"
    CRASH = "crash"
    TIME_OUT = "time-out"

    # It ran, and what it did is wrong.
    WRONG_KIND = "wrong kind"
    UNWRITTEN = "unwritten"
    UNREAD = "unread"
    NOT_FINITE = "not finite"
    INACCURATE = "inaccurate"
    INPUT_CHANGED = "input changed"
    STALE = "stale"
    BUDGET = "budget"

    # It is beyond the simulator.
    UNSUPPORTED = "unsupported"
    TOO_MUCH_WORK = "too much work"
    FIXED_SIZE = "fixed size"

    __repr__ = str.__repr__  # as a learner writes it after fails_with=


# These say nothing about whether a kernel is right.
INCONCLUSIVE = (Reason.UNSUPPORTED, Reason.TOO_MUCH_WORK, Reason.FIXED_SIZE)


class CourseError(RuntimeError):
    """Something is wrong with a kernel, a call or the set-up, and the message says what."""

    def _render_traceback_(self) -> list[str]:
        # IPython shows this in place of a traceback through code that the learner did not write.
        return [f"\x1b[1;31m{type(self).__name__}\x1b[0m: {self}"]


class BuildError(CourseError):
    """The source did not compile."""


class ProblemError(CourseError):
    """The problem has no answer to judge a step by."""


class KernelError(CourseError):
    """A launch was refused, crashed or ran out of time. `reason` is the kind, in a word or two."""

    def __init__(self, message: str, reason: Reason = Reason.CRASH) -> None:
        super().__init__(message)
        self.reason = reason


class CheckFailed(CourseError):
    """A step's result is wrong, or it did not fail as the lesson said it would."""


def without_our_frames(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """For a public function. The traceback of a CourseError then ends at the user's own line."""

    @functools.wraps(function)
    def public(*positional: Parameters.args, **named: Parameters.kwargs) -> Result:
        __tracebackhide__ = True  # for pytest
        try:
            return function(*positional, **named)
        except CourseError as error:
            raise error.with_traceback(None) from None

    return public


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
