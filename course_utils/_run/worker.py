"""The notebook's end of the worker process, in which every kernel runs.

A kernel can crash its process, poison its CUDA context or never end. Any of these costs only the
worker, and a new one starts at once so that it is warm by the time the learner has mended the cell.

A GPU host has a second worker, which runs the simulator.
"""

import atexit
import contextlib
import copyreg
import importlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection, Pipe, wait
from types import ModuleType
from typing import Any, TypeVar

import cloudpickle

from course_utils._host.backend import backend
from course_utils._host.errors import KernelError, Reason
from course_utils._host.settings import cache_directory, timeout_seconds
from course_utils._run import gpu_lock

Result = TypeVar("Result")

_MOST_OUTPUT_BYTES = 8000
_START_SECONDS = 300
_EXITED = (
    "The launcher, or code around it, called exit({}), which ends the process that runs kernels. "
    "Return instead, or throw an exception."
)

_BUILD_SECONDS = 900
_BUILDING, _BUILT, IMPORTING = b"building", b"built", b"importing"

# These are modules of classes of their own, which cloudpickle would try to send by value.
for _name, _module in list(sys.modules.items()):
    if _name.startswith("torch.backends") and type(_module) is not ModuleType:
        copyreg.pickle(type(_module), lambda module: (importlib.import_module, (module.__name__,)))

is_worker = False  # true where kernels run
notebook: Connection | None = None  # in the worker, the way back


@contextlib.contextmanager
def off_the_clock() -> Iterator[None]:
    """In the worker, for a build or a reference: its time does not count against the time-out."""
    if notebook:
        notebook.send_bytes(_BUILDING)
    try:
        yield
    finally:
        if notebook:
            notebook.send_bytes(_BUILT)


def environment(on_gpu: bool) -> dict[str, str]:
    """For a process that is to run this one's steps."""
    return {
        "OMP_WAIT_POLICY": "passive",  # PyTorch's idle threads spin, which cripples a busy host
        **os.environ,
        **({} if on_gpu else {"CUDA_VISIBLE_DEVICES": ""}),
        "FUSED_COURSE_BACKEND": "gpu" if on_gpu else "simulator",
        "FUSED_COURSE_CACHE": str(cache_directory()),
        "PYTHONUTF8": "1",  # PyTorch writes sources in the default encoding
        "PYTHONPATH": os.pathsep.join(path or os.getcwd() for path in sys.path),
    }


class _Worker:
    def __init__(self, on_gpu: bool) -> None:
        self.connection, theirs = Pipe()
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", "course_utils._run.serve", str(theirs.fileno())],
            stdin=subprocess.PIPE,  # never written: the worker ends when it closes
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[theirs.fileno()],
            env=environment(on_gpu),
            start_new_session=True,  # out of reach of the Interrupt meant for the notebook
        )
        theirs.close()
        assert self.process.stdout is not None
        self.output = self.process.stdout.fileno()
        os.set_blocking(self.output, False)
        self.printed = b""
        self.is_ready = False

    def ask(self, request: bytes, seconds: float, quietly: bool, label: str) -> Any:
        try:
            if not self.is_ready:
                self.is_ready = self._receive(_START_SECONDS)
                self.printed = b""
            self.connection.send_bytes(request)
            return self._receive(seconds)
        except (EOFError, ConnectionError):
            status = self.process.wait()
            if status >= 0 and self.is_ready:
                raise KernelError(_EXITED.format(status)) from None
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            raise KernelError(f"The process that runs kernels crashed ({cause}).") from None
        finally:
            self._relay_output(quietly, label)

    def _receive(self, seconds: float) -> Any:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            if self.connection in wait([self.connection, self.output], left):
                message = self.connection.recv_bytes()
                if message not in (_BUILDING, _BUILT, IMPORTING):
                    return pickle.loads(message)
                anew = time.monotonic() + (_BUILD_SECONDS if message == _BUILDING else seconds)
                deadline = max(deadline, anew) if message == IMPORTING else anew
            self._collect_output()
        raise KernelError(
            f"Still running after {seconds:g} seconds, so it was stopped. Is there a loop that "
            "never ends, or one in which many threads repeat the same work? (The limit is the "
            "environment variable FUSED_COURSE_TIMEOUT.)",
            Reason.TIME_OUT,
        )

    def _collect_output(self) -> None:
        with contextlib.suppress(BlockingIOError):
            self.printed += os.read(self.output, 1 << 20)
            self.printed = self.printed[: _MOST_OUTPUT_BYTES + 1]

    def _relay_output(self, quietly: bool, label: str) -> None:
        self._collect_output()
        text = self.printed[:_MOST_OUTPUT_BYTES].decode(errors="replace")
        if len(self.printed) > _MOST_OUTPUT_BYTES:
            text += "\n[the rest of what it printed is left out]\n"
        self.printed = b""
        if text and not quietly:
            if label:
                text = f"[printed {label}]\n" + text.removesuffix("\n") + "\n"
            print(text, end="", flush=True)

    def stop(self) -> None:
        with contextlib.suppress(ProcessLookupError), self.process, self.connection:
            os.killpg(self.process.pid, signal.SIGKILL)


_workers: dict[bool, _Worker] = {}  # by whether it is on the GPU
_one_at_a_time = {False: threading.RLock(), True: threading.RLock()}


def start(simulated: bool = False) -> _Worker:
    """Returns at once; the worker warms up in the background."""
    on_gpu = backend().is_gpu and not simulated
    if on_gpu in _workers and _workers[on_gpu].process.poll() is not None:
        _workers.pop(on_gpu).stop()
    if on_gpu not in _workers:
        _workers[on_gpu] = _Worker(on_gpu)
    return _workers[on_gpu]


def stop_on_gpu() -> None:
    with _one_at_a_time[True]:
        if True in _workers:
            _workers.pop(True).stop()


@atexit.register
def stop() -> None:
    while _workers:
        _workers.popitem()[1].stop()


def call(
    function: Callable[..., Result],
    *arguments: object,
    seconds: float | None = None,
    simulated: bool = False,
    quietly: bool = False,
    label: str = "",
) -> Result:
    """`function(*arguments)` in the worker. What it raises comes back here, and so does what it
    prints, under the `label`, unless `quietly`.

    `simulated` is for a second run of what has run or will run anyway, so it prints nothing.
    """
    seconds = seconds or timeout_seconds()
    request = cloudpickle.dumps((function, arguments))
    on_gpu = backend().is_gpu and not simulated
    with _one_at_a_time[on_gpu], gpu_lock.shared() if on_gpu else contextlib.nullcontext():
        worker, is_healthy = start(simulated), False
        try:
            result, error, is_healthy = worker.ask(request, seconds, quietly or simulated, label)
        finally:  # Interrupt comes through here too
            if not is_healthy:
                _workers.pop(on_gpu).stop()
                start(simulated)
    if error is not None:
        raise error
    return result  # type: ignore[no-any-return]
