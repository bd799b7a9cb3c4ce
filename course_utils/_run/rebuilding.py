"""A step is built again for the other back end, after it has left the cache, or with -G."""

import contextlib
import dataclasses
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path

from course_utils._build.builder import Build, build
from course_utils._host.settings import HEADERS
from course_utils._run import worker
from course_utils._run.device import device
from course_utils._simulator.doubtful_arrays import may_overrun

_rebuilt: dict[Path, Build] = {}
_is_debugging = ContextVar("is_debugging", default=False)


def for_this_backend(built: Build) -> Build:
    if built.target == device().target and built.library.exists():
        built.target.load_runtime()
        return built
    if built.library not in _rebuilt or not _rebuilt[built.library].library.exists():
        with worker.off_the_clock(), worker.compiling():
            _rebuilt[built.library] = build(built.recipe, device().target)
    return _rebuilt[built.library]


def needs_debug_build(built: Build) -> bool:
    own: list[str] = []
    trusted: list[str] = []
    for source in built.sources.values():
        is_courses = source.path and source.path.is_relative_to(HEADERS)
        (trusted if is_courses else own).append(source.text)
    return "-G" not in built.recipe.cuda_cflags and may_overrun("\n".join(own), "\n".join(trusted))


@contextlib.contextmanager
def with_debug_builds() -> Iterator[None]:
    """Calls within it go to the debug build of any source that needs one."""
    token = _is_debugging.set(True)
    try:
        yield
    finally:
        _is_debugging.reset(token)


def debug_build_to_call(built: Build) -> Build | None:
    if not (_is_debugging.get() and needs_debug_build(built)):
        return None
    # Even there, an index that is a constant shows only in a warning: "subscript out of range".
    flags = (*built.recipe.cuda_cflags, "-G", "--diag-error=175")
    return build(dataclasses.replace(built.recipe, cuda_cflags=flags), built.target)
