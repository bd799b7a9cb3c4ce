"""Who may use a GPU that several processes share: one timing, or any number of checks."""

import contextlib
import fcntl
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from course_utils._host.errors import CourseError, during
from course_utils._host.settings import cache_directory

Hold = Callable[[bool], None]  # lets go of a shared lock, or waits to have it again

WAITING = "Waiting: someone else is using this GPU…"

_WAIT = "waiting for someone else to finish with the GPU"
_SILENT_SECONDS = 3  # most timings are over by then
_lock_on = functools.cache(FileLock)  # or a process that asked twice would wait for itself


def timing_lock() -> FileLock:
    """Held by the one process that may time something."""
    path = os.environ.get("FUSED_COURSE_GPU_LOCK")
    if not path:
        cache_directory().mkdir(parents=True, exist_ok=True)
        return _lock_on(cache_directory() / "gpu.lock")
    # Not created here: the file would belong to the first learner, and shut out the others.
    if not (os.path.isfile(path) and os.access(path, os.R_OK | os.W_OK)):
        raise CourseError(
            f"FUSED_COURSE_GPU_LOCK is {path!r}; it must be an existing file that everyone who "
            "shares the GPU can read and write."
        )
    return _lock_on(Path(path))


def tell_the_terminal(is_waiting: bool) -> None:
    if is_waiting:
        print(WAITING, file=sys.stderr, flush=True)


@contextlib.contextmanager
def exclusively(on_wait: Callable[[bool], None]) -> Iterator[None]:
    """If the lock is taken, calls `on_wait(True)`, and `on_wait(False)` once we hold it."""
    with contextlib.ExitStack() as held:
        with contextlib.suppress(Timeout):
            held.enter_context(timing_lock().acquire(blocking=False))
        if not timing_lock().is_locked:
            with during(_WAIT):
                on_wait(True)
                held.enter_context(timing_lock())
            on_wait(False)
        yield


@contextlib.contextmanager
def shared(is_needed: bool = True) -> Iterator[Hold]:
    """For any other work on the GPU, which would bend a timing and might leave no sign."""
    if not is_needed or timing_lock().is_locked:
        yield lambda _: None
        return
    with open(timing_lock().lock_file, "ab") as file:
        _hold(file, True)
        yield functools.partial(_hold, file)


def _hold(file: BinaryIO, holds: bool) -> None:
    """FileLock takes the same lock, exclusively."""
    notice = threading.Timer(_SILENT_SECONDS, tell_the_terminal, [True])
    with during(_WAIT):
        try:
            notice.start()
            fcntl.flock(file, fcntl.LOCK_SH if holds else fcntl.LOCK_UN)
        finally:
            notice.cancel()
