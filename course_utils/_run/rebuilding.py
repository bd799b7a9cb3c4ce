"""A step is built again if it reaches the other back end's worker, or has left the cache."""

from pathlib import Path

from course_utils._build.builder import Build, build
from course_utils._run import worker
from course_utils._run.device import device

_rebuilt: dict[Path, Build] = {}


def for_this_backend(built: Build) -> Build:
    if built.target == device().target and built.library.exists():
        built.target.load_runtime()
        return built
    if built.library not in _rebuilt or not _rebuilt[built.library].library.exists():
        with worker.off_the_clock():
            _rebuilt[built.library] = build(built.recipe, device().target)
    return _rebuilt[built.library]
