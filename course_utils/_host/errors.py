"""The errors that a learner meets. Each message is meant to be read on its own."""

import contextlib
import functools
from collections.abc import Callable, Iterator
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


class _SpeaksForItself:
    def _render_traceback_(self) -> list[str]:
        # IPython shows this in place of a traceback through code that the learner did not write.
        return [f"\x1b[1;31m{type(self).__name__}\x1b[0m: {self}"]


class CourseError(_SpeaksForItself, RuntimeError):
    """Something is wrong with a kernel, a call or the set-up, and the message says what."""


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


class Interrupted(_SpeaksForItself, KeyboardInterrupt):
    """The user stopped one of the course's calls. That says nothing about whether it is right."""

    def __init__(self, doing: str = "", where: str = "") -> None:
        super().__init__()
        self.doing, self.where = doing, where

    def __str__(self) -> str:
        when = f"while {self.doing}" if self.doing else "before it had finished"
        return f"Stopped {when}.\n{self.where}".strip()


def as_interrupted(interrupt: KeyboardInterrupt) -> Interrupted:
    return interrupt if isinstance(interrupt, Interrupted) else Interrupted()


@contextlib.contextmanager
def during(doing: str) -> Iterator[None]:
    """An Interrupt inside says "Stopped while `doing`", unless an inner one knows better."""
    try:
        yield
    except KeyboardInterrupt as interrupt:
        told = as_interrupted(interrupt)
        told.doing = told.doing or doing
        raise told from None


def without_our_frames(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """For a public function. Its errors' and Interrupts' tracebacks end at the user's line."""

    @functools.wraps(function)
    def public(*positional: Parameters.args, **named: Parameters.kwargs) -> Result:
        __tracebackhide__ = True  # for pytest
        try:
            return function(*positional, **named)
        except CourseError as error:
            raise error.with_traceback(None) from None
        except KeyboardInterrupt as interrupt:
            raise as_interrupted(interrupt).with_traceback(None) from None

    return public


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
