"""A step that was built for the GPU is built again when it reaches the simulator's worker."""

from pathlib import Path

from .._backend import backend
from .._build.builder import Build, build
from . import worker

_rebuilt: dict[Path, Build] = {}


def for_this_backend(built: Build) -> Build:
    if built.is_for_gpu == backend().is_gpu:
        return built
    if built.library not in _rebuilt:
        with worker.off_the_clock():
            _rebuilt[built.library] = build(built.recipe)
    return _rebuilt[built.library]
