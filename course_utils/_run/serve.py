"""The worker process: runs what the notebook sends, until the notebook goes away."""

import contextlib
import ctypes
import fcntl
import os
import pickle
import resource
import signal
import sys
import threading
import traceback
from importlib.abc import MetaPathFinder
from multiprocessing.connection import Connection

import cloudpickle
import torch

from course_utils._host.errors import CourseError, KernelError, Reason
from course_utils._run import worker
from course_utils._run.device import device
from course_utils._run.triton import adapt_triton
from course_utils._run.whereabouts import answer_interrupts


class _ImportsRestartTheClock(MetaPathFinder):
    """On a custom op's first call, PyTorch imports some 800 modules. On a busy host that outlasts
    the time-out, and the kernel would get the blame."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.thread = threading.get_native_id()  # another's message could land inside an answer
        self.seen: set[str] = set()  # or a loop that retries a missing module is never stopped

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name not in self.seen and threading.get_native_id() == self.thread:
            self.seen.add(name)
            self.connection.send_bytes(worker.IMPORTING)


def _end_with_the_notebook() -> None:
    # When stdin closes, SIGIO kills this process, even in the middle of an endless kernel.
    signal.signal(signal.SIGIO, signal.SIG_DFL)
    fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)


def _answer(request: bytes) -> bytes:
    result = None
    error: Exception | None = None
    try:
        function, arguments = pickle.loads(request)
        result = function(*arguments)
    except CourseError as raised:
        error = raised
    except Exception as raised:
        raised.add_note(
            "In the worker process:\n" + "".join(traceback.format_tb(raised.__traceback__)[-3:])
        )
        error = raised
    # PyTorch's allocator does not recover from a failed capture.
    is_spoiled = isinstance(error, KernelError) and error.reason == Reason.CAPTURE
    crash = None if is_spoiled else device().crash()
    if is_healthy := not (crash or is_spoiled):
        device().give_back_memory()
    ctypes.CDLL(None).fflush(None)  # a kernel's printf waits in C's buffer
    return bytes(cloudpickle.dumps((result, crash or error, is_healthy)))


def main() -> None:
    _end_with_the_notebook()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    worker.is_worker = True
    adapt_triton()
    torch.set_grad_enabled(False)
    device().warm_up()
    answer_interrupts(Connection(int(sys.argv[2])))
    with Connection(int(sys.argv[1])) as connection, contextlib.suppress(EOFError):
        worker.notebook = connection
        connection.send(True)
        sys.meta_path.insert(0, _ImportsRestartTheClock(connection))
        while True:
            connection.send_bytes(_answer(connection.recv_bytes()))


if __name__ == "__main__":
    main()
