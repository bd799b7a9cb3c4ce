"""What a model file finds around it: the course's builders, and something that acts as a GPU."""

import contextlib
import functools
import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from course_utils._build.cpp_text import code_only
from course_utils._build.sources import written_in
from course_utils._host import toolchain
from course_utils._problem.execute import Sizes
from course_utils._run import worker
from course_utils._run.device import device
from course_utils._run.from_files import load, loaded_by, script_folder
from course_utils._run.inline import load_inline
from course_utils._run.operators import registry
from course_utils._run.operators.in_python import watch_libraries
from course_utils._run.triton.missing import explaining_missing_triton

_operators: defaultdict[object, list[registry.Definition]] = defaultdict(list)  # of each execution


@contextlib.contextmanager
def surroundings(path: Path, source: bytes, sizes: Sizes) -> Iterator[None]:
    _replace_builders()
    watch_libraries()
    file = written_in.set(_as_text(path, source))
    folder = script_folder.set(path.parent)
    try:
        with (
            registry.using(_operators[path, source, sizes]),
            device().as_cuda(),
            explaining_missing_triton(),
        ):
            yield
    finally:
        written_in.reset(file)
        script_folder.reset(folder)


def code_loaded_by(path: Path, source: bytes) -> str:
    """What the file has built from other files so far, without comments."""
    return "\n".join(map(code_only, loaded_by[_as_text(path, source)]))


def _as_text(path: Path, source: bytes) -> tuple[str, str]:
    return path.name, source.decode(errors="replace")


@functools.cache
def _replace_builders() -> None:
    with toolchain.cpp_extension() as extension:
        vars(extension).update(
            load_inline=_in_place_of(toolchain.pytorch_load_inline(), load_inline),
            load=_in_place_of(toolchain.pytorch_load(), load),
        )


def _in_place_of(theirs: Callable[..., Any], ours: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(theirs)

    def build(*positional: Any, **named: Any) -> Any:
        arguments = signature.bind(*positional, **named).arguments
        arguments.update(verbose=False, build_directory=None)
        with worker.off_the_clock():
            return ours(**arguments)

    return build
