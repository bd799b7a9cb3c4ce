"""Processes that share a GPU, be they one command's or a class's, and take turns at timing."""

import contextlib
import functools
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from .._errors import CourseError
from .._settings import cache_directory

WAITING = "Waiting for a turn: someone else is timing on this GPU…"

_MOST_PROCESSES = 16
_GPU_BYTES_PER_PROCESS = 4 << 30
_lock_on = functools.cache(FileLock)  # or a process that asked twice would wait for itself


def process_count() -> int:
    room = torch.cuda.get_device_properties().total_memory // _GPU_BYTES_PER_PROCESS
    return int(max(1, min(_MOST_PROCESSES, len(os.sched_getaffinity(0)), room)))


def pool(processes: int) -> ProcessPoolExecutor:
    # Spawned, since CUDA does not survive a fork.
    return ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _set_up)


def _set_up() -> None:
    from torch._inductor import config  # slow to import

    config.compile_threads = 1  # the other cores are taken
    torch.set_grad_enabled(False)
    # PyTorch 2.11's cache keys name the first module that has a `torch`. In the worker it is this.
    vars(sys.modules["__mp_main__"])["torch"] = torch


def turn() -> FileLock:
    """Held by the one process that may time something."""
    shared = os.environ.get("FUSED_COURSE_GPU_LOCK")
    if not shared:
        cache_directory().mkdir(parents=True, exist_ok=True)
        return _lock_on(cache_directory() / "gpu.lock")
    # Not created here: the file would belong to the first learner, and shut out the others.
    if not (os.path.isfile(shared) and os.access(shared, os.R_OK | os.W_OK)):
        raise CourseError(
            f"FUSED_COURSE_GPU_LOCK is {shared!r}; it must be an existing file that everyone who "
            "shares the GPU can read and write."
        )
    return _lock_on(Path(shared))


def tell_the_terminal(is_waiting: bool) -> None:
    if is_waiting:
        print(WAITING, file=sys.stderr, flush=True)


@contextlib.contextmanager
def in_turn(on_wait: Callable[[bool], None]) -> Iterator[None]:
    """If the turn is taken, calls `on_wait(True)`, and `on_wait(False)` once it has come."""
    with contextlib.ExitStack() as held:
        with contextlib.suppress(Timeout):
            held.enter_context(turn().acquire(blocking=False))
        if not turn().is_locked:
            on_wait(True)
            held.enter_context(turn())
            on_wait(False)
        yield


@contextlib.contextmanager
def killed_after(seconds: int) -> Iterator[None]:
    """Ends this process, which is the only way to stop a kernel."""
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)
