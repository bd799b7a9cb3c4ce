"""What a GPU and the simulator both offer."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, TypeVar

from torch import Tensor

from course_utils._build.builder import Build
from course_utils._build.job import Target
from course_utils._host.errors import CourseError, KernelError
from course_utils._problem.definition import Problem
from course_utils._problem.file import Case

Result = TypeVar("Result")


@dataclass(frozen=True)
class Allocation:
    payload: Tensor  # of bytes
    inspect: Callable[[], None] = lambda: None  # raises if a kernel has written beside it


class Device(ABC):
    type: str  # of its tensors: "cuda" or "cpu"
    target: Target

    @abstractmethod
    def warm_up(self) -> None:
        """Does a new worker's slow work before the first call."""

    @abstractmethod
    def allocate(self, count: int, name: str, element_bytes: int, offset: int) -> Allocation:
        """Bytes that give an overrun away. They start `offset` past an aligned address."""

    @abstractmethod
    def stream(self) -> int: ...

    @abstractmethod
    def call_launcher(
        self, built: Build, name: str, tensors: dict[str, Tensor], call: Callable[[], Result]
    ) -> Result:
        """Makes the call where its kernels can reach the tensors, and raises its fault."""

    @abstractmethod
    def call_extension(
        self, built: Build, function: Callable[..., Result], *arguments: Any
    ) -> Result:
        """`function(*arguments)`, whose C++ sees the device's tensors as CUDA tensors."""

    @abstractmethod
    def crash(self) -> KernelError | None:
        """Waits for the kernels, and returns the error that has killed the context, if any."""

    @abstractmethod
    def give_back_memory(self) -> None:
        """After each call to the worker, which may now be idle for long."""

    @abstractmethod
    def as_cuda(self) -> AbstractContextManager[object]:
        """For a user's file, which expects a GPU."""

    @abstractmethod
    def on_side_stream(self) -> AbstractContextManager[object]:
        """Makes PyTorch's current stream one other than the default."""

    # A GPU has nothing to do for the rest.

    def load_runtime(self) -> None:  # noqa: B027
        """Before any kernel's library is loaded."""

    def mark_as_input(self, tensor: Tensor) -> None:  # noqa: B027
        """The caller will find out for itself whether it was written."""

    def refuse_if_too_large(self, problem: Problem, case: Case) -> None:  # noqa: B027
        """At once, rather than after minutes."""

    def stop_at_interrupt(self, answer: Callable[[], None]) -> None:  # noqa: B027
        """Makes SIGINT reach Python's handler, or else `answer`, while a launcher is running."""

    def interrupted_at(self) -> str:
        """For that handler: the kernel and the line that were running, if they are known."""
        return ""


def misplaced(launcher: str, tensors: dict[str, Tensor], where: str) -> CourseError:
    places = ", ".join(f"{name} is on {tensor.device}" for name, tensor in tensors.items())
    return CourseError(f"{launcher} needs its tensors {where}: {places}.")
