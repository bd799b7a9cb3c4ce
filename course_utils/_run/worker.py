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
import psutil  # type: ignore[import-untyped, unused-ignore]

from course_utils._host.backend import backend
from course_utils._host.errors import KernelError, Reason, as_interrupted, during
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
_OFF_THE_GPU, _BACK_TO_THE_GPU = b"off the GPU", b"back to the GPU"

_SECONDS_TO_SAY_WHERE = {False: 1.0, True: 0.3}  # on a GPU, only Python can answer
_SECONDS_BETWEEN_SIGNALS = 0.1
_NO_LINE_ON_A_GPU = "A GPU does not tell which line it is running."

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


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """Around nvcc. The worker leaves the GPU alone, so others may time their kernels."""
    if notebook:
        notebook.send_bytes(_OFF_THE_GPU)
    try:
        with during("compiling"):
            yield
    finally:
        if notebook:
            notebook.send_bytes(_BACK_TO_THE_GPU)
            notebook.recv_bytes()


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
        self.on_gpu = on_gpu
        self.connection, theirs = Pipe()
        self.whereabouts, their_whereabouts = Pipe()  # an Interrupt may cut a message on the first
        ends = [theirs.fileno(), their_whereabouts.fileno()]
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", "course_utils._run.serve", *map(str, ends)],
            stdin=subprocess.PIPE,  # never written: the worker ends when it closes
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=ends,
            env=environment(on_gpu),
            start_new_session=True,  # out of reach of the Interrupt meant for the notebook
        )
        theirs.close()
        their_whereabouts.close()
        assert self.process.stdout is not None
        self.output = self.process.stdout.fileno()
        os.set_blocking(self.output, False)
        self.printed = b""
        self.is_ready = False

    def wait_until_ready(self) -> None:
        if not self.is_ready:
            with during("waiting for the process that runs kernels to start"), self._listening():
                self.is_ready = self._receive(_START_SECONDS, lambda _: None)
                self.printed = b""

    def ask(
        self, request: bytes, seconds: float, quietly: bool, label: str, hold: gpu_lock.Hold
    ) -> Any:
        with self._listening(quietly, label):
            self.connection.send_bytes(request)
            return self._receive(seconds, hold)

    @contextlib.contextmanager
    def _listening(self, quietly: bool = False, label: str = "") -> Iterator[None]:
        try:
            yield
        except (EOFError, ConnectionError):
            status = self.process.wait()
            if status >= 0 and self.is_ready:
                raise KernelError(_EXITED.format(status)) from None
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            raise KernelError(f"The process that runs kernels crashed ({cause}).") from None
        finally:
            self._relay_output(quietly, label)

    def _receive(self, seconds: float, hold: gpu_lock.Hold) -> Any:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            if self.connection in wait([self.connection, self.output], left):
                message = self.connection.recv_bytes()
                now = time.monotonic()
                if message == _OFF_THE_GPU:
                    hold(False)
                elif message == _BACK_TO_THE_GPU:
                    hold(True)
                    self.connection.send_bytes(b"")
                    deadline += time.monotonic() - now
                elif message == IMPORTING:
                    deadline = max(deadline, now + seconds)
                elif message in (_BUILDING, _BUILT):
                    deadline = now + (_BUILD_SECONDS if message == _BUILDING else seconds)
                else:
                    return pickle.loads(message)
            self._collect_output()
        raise KernelError(
            f"Still running after {seconds:g} seconds, so it was stopped. Is there a loop that "
            "never ends, or one in which many threads repeat the same work? (The limit is the "
            f"environment variable FUSED_COURSE_TIMEOUT.)\n{self.halt() or ''}".strip(),
            Reason.TIME_OUT,
        )

    def halt(self) -> str | None:
        """What it was running, or None if it does not answer. It then only waits to be stopped."""
        deadline = time.monotonic() + _SECONDS_TO_SAY_WHERE[self.on_gpu]
        with contextlib.suppress(EOFError, ConnectionError):
            while self.is_ready and time.monotonic() < deadline:
                self._collect_output()  # a kernel that prints may be waiting for room
                self.process.send_signal(signal.SIGINT)
                if self.whereabouts.poll(_SECONDS_BETWEEN_SIGNALS):
                    return str(self.whereabouts.recv())
        return None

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
        gone = contextlib.suppress(ProcessLookupError, psutil.NoSuchProcess)
        with gone, self.process, self.connection, self.whereabouts:
            try:
                if self.process.returncode is None:  # or its number may be another's by now
                    _kill_descendants(self.process.pid)
            finally:
                os.killpg(self.process.pid, signal.SIGKILL)


def _kill_descendants(leader: int) -> None:
    """ninja gives each compiler a process group of its own."""
    os.killpg(leader, signal.SIGSTOP)  # so that it starts no more
    for process in psutil.Process(leader).children(recursive=True):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(os.getpgid(process.pid), signal.SIGKILL)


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
    quietly = quietly or simulated
    with _one_at_a_time[on_gpu]:
        worker = start(simulated)
        with _replaced_if_cut_short(worker):
            worker.wait_until_ready()
        with gpu_lock.shared(on_gpu) as hold, _replaced_if_cut_short(worker):
            result, error, is_healthy = worker.ask(request, seconds, quietly, label, hold)
            if not is_healthy:
                _replace(worker)
    if error is not None:
        raise error
    return result  # type: ignore[no-any-return]


@contextlib.contextmanager
def _replaced_if_cut_short(worker: _Worker) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt as interrupt:
        usual = signal.signal(signal.SIGINT, lambda *_: None)  # an impatient user presses twice
        try:
            told = as_interrupted(interrupt)
            if not told.doing:  # it was not only waiting
                where = worker.halt()
                told.where = _NO_LINE_ON_A_GPU if where is None and worker.on_gpu else where or ""
        finally:
            _replace(worker)
            signal.signal(signal.SIGINT, usual)
        raise told from None
    except BaseException:
        _replace(worker)
        raise


def _replace(worker: _Worker) -> None:
    if _workers.get(worker.on_gpu) is worker:
        _workers.pop(worker.on_gpu).stop()
        start(simulated=not worker.on_gpu)
