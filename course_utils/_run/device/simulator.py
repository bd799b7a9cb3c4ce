"""The simulator as a device. It sees each fault as it happens."""

import contextlib
import ctypes
import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from torch import Tensor

from course_utils._build.builder import Build
from course_utils._host.errors import CourseError, KernelError
from course_utils._host.torch_internals import DisableTorchFunction
from course_utils._problem.definition import Problem
from course_utils._problem.file import Case
from course_utils._problem.host_tensors import is_on_host
from course_utils._problem.pretend_cuda import pretend_cuda
from course_utils._run.device.interface import Allocation, Device, Result, misplaced
from course_utils._simulator import interrupts, limits, runtime
from course_utils._simulator.compilation import SimulatorTarget
from course_utils._simulator.cuda_tensors import ExtensionCall
from course_utils._simulator.observation import after_call, before_call


class Simulator(Device):
    type = "cpu"
    target = SimulatorTarget()

    def warm_up(self) -> None:
        with contextlib.suppress(CourseError):  # the first build will meet it again, and say so
            self.load_runtime()

    def load_runtime(self) -> None:
        runtime.runtime()

    def allocate(self, count: int, name: str, element_bytes: int, offset: int) -> Allocation:
        return Allocation(runtime.allocate(count, name, element_bytes, offset))

    def mark_as_input(self, tensor: Tensor) -> None:
        runtime.mark_as_input(tensor)

    def refuse_if_too_large(self, problem: Problem, case: Case) -> None:
        limits.refuse_if_too_large(problem, case)

    def stop_at_interrupt(self, answer: Callable[[], None]) -> None:
        with contextlib.suppress(CourseError):  # as in warm_up
            interrupts.stop_at_interrupt(answer)

    def interrupted_at(self) -> str:
        return interrupts.interrupted_at()

    def stream(self) -> int:
        return 0

    def call_launcher(
        self, built: Build, name: str, tensors: dict[str, Tensor], call: Callable[[], Result]
    ) -> Result:
        with _calling(built) as stack:
            if not all(tensor.is_cpu for tensor in tensors.values()):
                raise misplaced(name, tensors, "on the CPU, for the simulator")
            if left := ", ".join(label for label, t in tensors.items() if is_on_host(t)):
                raise CourseError(f"{name} needs its tensors on one GPU: {left} is on cpu.")
            for label, t in tensors.items():
                stack.enter_context(runtime.on_device(label, t.data_ptr(), t.nbytes, t.itemsize))
                runtime.keep_from_host(t.data_ptr())
            return call()

    def call_extension(
        self, built: Build, function: Callable[..., Result], *arguments: Any
    ) -> Result:
        _load(built.library)
        call = ExtensionCall(built.library)
        try:
            with _calling(built):
                return call.run(function, arguments)
        except KernelError as error:
            error.args = (call.explained(str(error)),)
            raise

    def crash(self) -> None:
        return None

    def give_back_memory(self) -> None:
        return None

    def as_cuda(self) -> contextlib.AbstractContextManager[None]:
        return pretend_cuda()

    def on_side_stream(self) -> contextlib.nullcontext[None]:
        return contextlib.nullcontext()  # it tells the two apart without one


@contextlib.contextmanager
def _calling(built: Build) -> Iterator[contextlib.ExitStack]:
    _load(built.library)
    before_call(built)
    interrupts.last_called = built
    # A user's file may be under the impression that its tensors are on a GPU.
    with DisableTorchFunction(), contextlib.ExitStack() as stack:
        try:
            with runtime.in_launcher():
                yield stack
        finally:
            after_call(built)


@functools.cache
def _load(library: Path) -> None:
    """Ahead of the call: nothing could catch an exception from a static variable's constructor."""
    runtime.runtime()
    ctypes.CDLL(str(library))
