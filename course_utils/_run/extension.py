"""A function of a classic PyTorch extension: one that takes and returns torch::Tensor."""

import ctypes
import functools
import importlib.util
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from course_utils._build.builder import Build
from course_utils._host.errors import during, without_our_frames
from course_utils._host.torch_internals import tree_leaves
from course_utils._run.device import device
from course_utils._run.direct_call import call_in_worker, needs_worker
from course_utils._run.launch_errors import LaunchReport, explain_status
from course_utils._run.launcher import launches
from course_utils._run.rebuilding import debug_build_to_call, for_this_backend


@functools.cache
def import_extension(library: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(library.stem, library)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class ExtensionFunction:
    def __init__(self, built: Build, name: str) -> None:
        self._build, self.__name__ = for_this_backend(built), name

    def __reduce__(self) -> tuple[Any, ...]:
        return ExtensionFunction, (self._build, self.__name__)

    def __repr__(self) -> str:
        return f"<extension function {self.__name__}>"

    @without_our_frames
    def __call__(self, *positional: Any, **named: Any) -> Any:
        if debug_build := debug_build_to_call(self._build):
            return ExtensionFunction(debug_build, self.__name__)(*positional, **named)
        if not needs_worker(tree_leaves((positional, named))):
            return self._call_here(positional, named)
        arguments = {f"argument{number}": value for number, value in enumerate(positional, 1)}
        with during(f"running {self.__name__}"):
            return call_in_worker(
                lambda *values: self._call_here(values[:-1], values[-1]),
                {**arguments, "argument": named},
            )

    def _call_here(self, positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
        function = getattr(import_extension(self._build.library), self.__name__)
        return call_checked(self._build, self.__name__, function, positional, named)


def call_checked(
    built: Build,
    name: str,
    function: Callable[..., Any],
    positional: tuple[Any, ...],
    named: dict[str, Any],
) -> Any:
    """Calls C++ of that build on the device, and checks and counts its launches."""

    def launch(positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
        binding, report = _binding(built.library), LaunchReport()
        binding.course_begin(ctypes.byref(report), ctypes.c_void_p(device().stream()))
        try:
            result = function(*positional, **named)
        finally:
            status = binding.course_end(ctypes.byref(report))
        if status:
            raise explain_status(name, status, report)
        launches["all"] += report.launches
        launches["default stream"] += report.on_default_stream
        return result

    return device().call_extension(built, launch, positional, named)


@functools.cache
def _binding(library: Path) -> ctypes.CDLL:
    return ctypes.CDLL(str(library))
