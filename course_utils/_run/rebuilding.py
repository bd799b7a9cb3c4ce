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
from course_utils._simulator.local_arrays import may_overrun

_rebuilt: dict[Path, Build] = {}
_is_debugging = ContextVar("is_debugging", default=False)


def for_this_backend(built: Build) -> Build:
    if built.target == device().target and built.library.exists():
        built.target.load_runtime()
        return built
    if built.library not in _rebuilt or not _rebuilt[built.library].library.exists():
        with worker.off_the_clock():
            _rebuilt[built.library] = build(built.recipe, device().target)
    return _rebuilt[built.library]


def needs_debug_build(built: Build) -> bool:
    own = (s for s in built.sources.values() if not (s.path and s.path.is_relative_to(HEADERS)))
    return "-G" not in built.recipe.cuda_cflags and any(may_overrun(source.text) for source in own)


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
    flags = (*built.recipe.cuda_cflags, "-G")
    return build(dataclasses.replace(built.recipe, cuda_cflags=flags), built.target)
