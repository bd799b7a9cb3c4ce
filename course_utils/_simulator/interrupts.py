"""Stops a kernel or a launcher at SIGINT, and says where it was. See runtime/api/interrupts.cpp."""

import ctypes
from collections.abc import Callable

from course_utils._build.builder import Build
from course_utils._simulator.faults import take_fault
from course_utils._simulator.runtime import runtime

last_called: Build | None = None
_callbacks: list[object] = []  # which ctypes would otherwise free


def stop_at_interrupt(answer: Callable[[], None]) -> None:
    """Python's handler must be set already. `answer` takes its place if host code never returns."""
    _callbacks.append(ctypes.CFUNCTYPE(None)(answer))
    runtime().sim_stop_at_interrupt(_callbacks[-1])


def interrupted_at() -> str:
    fault = take_fault(last_called) if last_called else None
    return str(fault) if fault and fault.kind == "interrupted" else ""
