"""The notebook's end of the worker process, in which every kernel runs.

A kernel can crash its process, poison its CUDA context or never end. Any of these costs only the
worker, and a new one starts at once so that it is warm by the time the learner has mended the cell.
"""

import atexit
import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Pipe, wait
from typing import Any, TypeVar

import cloudpickle

from .._backend import backend
from .._errors import KernelError
from .._settings import cache_directory, timeout_seconds

Result = TypeVar("Result")

_MOST_OUTPUT_BYTES = 8000
_START_SECONDS = 300

is_worker = False  # true in the worker itself


class _Worker:
    def __init__(self) -> None:
        self.connection, theirs = Pipe()
        environment = {
            **os.environ,
            "FUSED_COURSE_BACKEND": "gpu" if backend().is_gpu else "simulator",
            "FUSED_COURSE_CACHE": str(cache_directory()),
            "PYTHONPATH": os.pathsep.join(path or os.getcwd() for path in sys.path),
        }
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", "course_utils._run.serve", str(theirs.fileno())],
            stdin=subprocess.PIPE,  # never written: the worker ends when it closes
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[theirs.fileno()],
            env=environment,
            start_new_session=True,  # out of reach of the Interrupt meant for the notebook
        )
        theirs.close()
        assert self.process.stdout is not None
        self.output = self.process.stdout.fileno()
        os.set_blocking(self.output, False)
        self.printed = b""
        self.is_ready = False

    def ask(self, request: bytes, seconds: float) -> Any:
        try:
            if not self.is_ready:
                self.is_ready = self._receive(_START_SECONDS)
                self.printed = b""
            self.connection.send_bytes(request)
            return self._receive(seconds)
        except (EOFError, ConnectionError):
            status = self.process.wait()
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            raise KernelError(f"The process that runs kernels crashed ({cause}).") from None
        finally:
            self._relay_output()

    def _receive(self, seconds: float) -> Any:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            if self.connection in wait([self.connection, self.output], left):
                return pickle.loads(self.connection.recv_bytes())
            self._collect_output()
        raise KernelError(
            f"Still running after {seconds:g} seconds, so it was stopped. Is there a loop that "
            "never ends, or one in which many threads repeat the same work? (The limit is the "
            "environment variable FUSED_COURSE_TIMEOUT.)",
            "time-out",
        )

    def _collect_output(self) -> None:
        with contextlib.suppress(BlockingIOError):
            self.printed += os.read(self.output, 1 << 20)
            self.printed = self.printed[: _MOST_OUTPUT_BYTES + 1]

    def _relay_output(self) -> None:
        self._collect_output()
        text = self.printed[:_MOST_OUTPUT_BYTES].decode(errors="replace")
        if len(self.printed) > _MOST_OUTPUT_BYTES:
            text += "\n[the rest of what it printed is left out]\n"
        self.printed = b""
        if text:
            print(text, end="", flush=True)

    def stop(self) -> None:
        with contextlib.suppress(ProcessLookupError), self.process, self.connection:
            os.killpg(self.process.pid, signal.SIGKILL)


_worker: _Worker | None = None
_one_at_a_time = threading.RLock()


def start() -> _Worker:
    """Returns at once; the worker warms up in the background."""
    global _worker
    if _worker is not None and _worker.process.poll() is not None:
        stop()
    if _worker is None:
        _worker = _Worker()
    return _worker


@atexit.register
def stop() -> None:
    global _worker
    if _worker is not None:
        _worker.stop()
        _worker = None


def call(
    function: Callable[..., Result], *arguments: object, seconds: float | None = None
) -> Result:
    """`function(*arguments)` in the worker. What it prints or raises comes back here."""
    seconds = seconds or timeout_seconds()
    request = cloudpickle.dumps((function, arguments))
    with _one_at_a_time:
        is_healthy = False
        try:
            result, error, is_healthy = start().ask(request, seconds)
        finally:  # Interrupt comes through here too
            if not is_healthy:
                stop()
                start()
    if error is not None:
        raise error
    return result  # type: ignore[no-any-return]
