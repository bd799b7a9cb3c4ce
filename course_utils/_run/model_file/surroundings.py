"""What a model file finds around it: the course's builders, and something that acts as a GPU."""

import contextlib
import functools
import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from course_utils._build.sources import written_in
from course_utils._host import toolchain
from course_utils._host.backend import backend
from course_utils._host.errors import CourseError
from course_utils._run import worker
from course_utils._run.device import device
from course_utils._run.inline import load_inline
from course_utils._run.triton.missing import explaining_missing_triton


@contextlib.contextmanager
def surroundings(path: Path, source: bytes) -> Iterator[None]:
    """PyTorch's load_inline becomes the course's, and without a GPU there seems to be one."""
    _replace_builders()
    token = written_in.set((path.name, source.decode(errors="replace")))
    try:
        with device().as_cuda(), explaining_missing_triton():
            yield
    finally:
        written_in.reset(token)


@functools.cache
def _replace_builders() -> None:
    signature = inspect.signature(toolchain.pytorch_load_inline())

    def build(*positional: Any, **named: Any) -> Any:
        arguments = signature.bind(*positional, **named).arguments
        arguments.update(verbose=False, build_directory=None)
        with worker.off_the_clock():
            return load_inline(**arguments)

    def refuse(*_: Any, **__: Any) -> None:
        raise CourseError("The simulator takes kernels from load_inline, not from load.")

    with toolchain.cpp_extension() as extension:
        extension.load_inline = build  # type: ignore[attr-defined]
        if not backend().is_gpu:
            extension.load = refuse  # type: ignore[attr-defined]
