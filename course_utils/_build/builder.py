"""Builds a recipe for a target, unless the cache has it."""

import functools
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import torch

from course_utils._build import attempts, intermediates
from course_utils._build.cache import cached_library, trim
from course_utils._build.cpp_text import code_only
from course_utils._build.job import Target
from course_utils._build.manifest import Manifest
from course_utils._build.signatures import Function, Signature, read_signature
from course_utils._build.sources import Recipe, Source, gather, read_header
from course_utils._host import toolchain
from course_utils._host.digest import digest, folder_digest
from course_utils._host.errors import BuildError
from course_utils._host.settings import HEADERS, PACKAGE, cache_directory, cache_limit_bytes

_PYTORCH_NAME = re.compile(r"\b(torch|at|c10|py|pybind11)::|\b(TORCH|PYBIND11)_[A-Z]")
_PYTORCH_HEADER = re.compile(r"^\s*#\s*include\s*.(torch|ATen|c10|pybind11)/", re.MULTILINE)
_COMPILER_VARIABLES = (
    "CC",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
)


@dataclass(frozen=True)
class Build:
    recipe: Recipe
    library: Path
    sources: dict[str, Source]  # by the names that its debug information uses
    launchers: tuple[Signature, ...] | None  # None for a classic PyTorch extension
    target: Target
    unbound: dict[str, str]  # the other host functions, and why Python cannot call each

    def ptx_files(self) -> list[Path]:
        """One for each CUDA translation unit."""
        return intermediates.ptx_files(self.library.parent)

    def ptx(self) -> list[str]:
        return [path.read_text(encoding="utf-8", errors="replace") for path in self.ptx_files()]


def build(recipe: Recipe, target: Target, verbose: bool = False) -> Build:
    _refuse_misplaced_cuda(recipe)
    target.load_runtime()
    sources = gather(recipe)
    is_plain = bool(recipe.cuda) and not (recipe.units or any(map(uses_pytorch, sources)))

    def build_in(folder: Path) -> None:
        _make_room(cache_directory(), cache_limit_bytes())
        _refuse_changed_files(recipe)
        attempts.build_in(folder, recipe, sources, is_plain, target, verbose)
        _refuse_changed_files(recipe)

    root = Path(recipe.cache) if recipe.cache else cache_directory() / "builds"
    key = _key(recipe, target, sources, is_plain)
    while True:  # only a finished build knows all that it depends on
        library = cached_library(root, key, build_in)
        manifest = Manifest.read(library.parent)
        if not (changes := manifest.changes(recipe)):
            break
        key = digest(key, changes)

    found_by_compiler = [read_header(path, path.name) for path in manifest.headers()]
    by_name = {source.name: source for source in sources}
    by_name |= {source.name: source for source in found_by_compiler if source.name not in by_name}
    launchers, unbound = _launchers(recipe, manifest) if is_plain else (None, {})
    return Build(recipe, library, by_name, launchers, target, unbound)


@functools.cache  # once in a process, since measuring a full cache takes as long as a build
def _make_room(cache: Path, limit: int) -> None:
    trim(cache, limit)


def uses_pytorch(source: Source) -> bool:
    return bool(_PYTORCH_HEADER.search(source.text) or _PYTORCH_NAME.search(code_only(source.text)))


def _launchers(recipe: Recipe, manifest: Manifest) -> tuple[tuple[Signature, ...], dict[str, str]]:
    bound, unbound = {}, {}
    for name in manifest.overloaded:
        unbound[name] = f"Two launchers are called {name}; Python needs one name each."
    for name, returns, parameter_list, types in manifest.functions:
        try:
            bound[name] = read_signature(Function(name, returns, parameter_list), types)
        except BuildError as error:
            unbound[name] = str(error)
    missing = [name for name in recipe.functions or () if name not in bound]
    if bound and not missing:
        return tuple(bound.values()), unbound
    culprit = missing[0] if missing else next(reversed(unbound), "")  # helpers come first
    raise BuildError(
        unbound.get(culprit)
        or f"This compiles, but has no launcher{culprit and ' called ' + culprit}: "
        "a plain host function, not static and not a template, for Python to call."
    )


def _refuse_misplaced_cuda(recipe: Recipe) -> None:
    telltale = r"<<<|\bthreadIdx\b" if recipe.cuda else r"<<<|\b(threadIdx|__global__)\b"
    if not recipe.units and re.search(telltale, code_only(recipe.cpp)):
        raise BuildError(
            "cpp_sources holds CUDA code: kernels and launches belong in cuda_sources."
        )


def _refuse_changed_files(recipe: Recipe) -> None:
    """A step may be built again long after load, and the compiler reads the files themselves."""
    for path, text in recipe.units:
        if not path.is_file() or read_header(path, path.name).text != text:
            raise BuildError(f"{path.name} has changed since it was loaded. Call load again.")


def _key(recipe: Recipe, target: Target, sources: list[Source], is_plain: bool) -> str:
    compiler = toolchain.host_compiler()
    return digest(
        [(source.name, source.text) for source in sources],
        (recipe.cflags, recipe.cuda_cflags, recipe.ldflags, sorted(recipe.options.items())),
        (None if is_plain else recipe.name, recipe.functions),
        (compiler, toolchain.version_text(compiler)),
        [os.environ.get(name) for name in _COMPILER_VARIABLES],
        target.identity(),
        (torch.__version__, sys.implementation.cache_tag, _own_digest()),
    )


@functools.cache
def _own_digest() -> str:
    """Of the files that say how to build, and what is kept of a build."""
    folder = PACKAGE / "_build"
    texts = [path.read_bytes() for path in sorted(folder.glob("*.py"))]
    return digest(texts, folder_digest(folder), (HEADERS / "course/require.cuh").read_bytes())
