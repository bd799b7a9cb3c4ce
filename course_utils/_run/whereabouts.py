"""What the worker was running when it was stopped. It answers SIGINT with that, and then waits."""

import gc
import linecache
import marshal
import os
import signal
import site
import sys
import sysconfig
import traceback
from dataclasses import dataclass
from multiprocessing.connection import Connection
from types import FunctionType

from course_utils._host.settings import PACKAGE
from course_utils._run.device import device

_LIBRARIES = (
    *(f"{PACKAGE}/", "<frozen ", "<string>", sysconfig.get_path("stdlib")),
    *(site.getusersitepackages(), *site.getsitepackages()),
)


@dataclass(frozen=True)
class PythonLine:
    code: bytes  # of its function, marshalled
    number: int

    def __str__(self) -> str:
        """In the notebook's process, which alone has the text of its cells."""
        code = marshal.loads(self.code)
        file = code.co_filename
        if not os.path.isfile(file):  # cloudpickle drops the name, so find the function it copied
            functions = (each for each in gc.get_objects() if type(each) is FunctionType)
            file = next((f.__code__.co_filename for f in functions if f.__code__ == code), file)
        name = os.path.basename(file) if os.path.isfile(file) else code.co_name
        place, text = f"{name}, line {self.number}", linecache.getline(file, self.number)
        return "Python was running.\n    " + ":  ".join(filter(None, [place, text.strip()]))


def answer_interrupts(connection: Connection) -> None:
    """It raises nothing, so a step cannot catch the signal and carry on."""

    def answer(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # it is repeated until the answer arrives
        try:
            connection.send(device().interrupted_at() or _users_line() or "")
        finally:
            while True:  # until it is killed, with the processes that it has started
                signal.pause()

    signal.signal(signal.SIGINT, answer)
    device().stop_at_interrupt(answer)


def _users_line() -> PythonLine | None:
    for frame, number in traceback.walk_stack(sys._getframe()):
        if not frame.f_code.co_filename.startswith(_LIBRARIES):
            # The jump at the end of a loop may have no line, and then the function's must do.
            code = frame.f_code
            return PythonLine(marshal.dumps(code), number or code.co_firstlineno)
    return None
