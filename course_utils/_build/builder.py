"""Builds a recipe for a target, unless the cache has it."""

import functools
import os
import re
import sys
import uuid
from dataclasses import dataclass
from pathlib import Path

import torch

from course_utils._build.binding import binding_code
from course_utils._build.cache import cached_library, trim
from course_utils._build.cpp_text import code_only
from course_utils._build.job import Job, Target
from course_utils._build.signatures import Signature, host_functions, read_signature
from course_utils._build.sources import Recipe, Source, gather
from course_utils._host import toolchain
from course_utils._host.digest import digest, folder_digest
from course_utils._host.errors import BuildError
from course_utils._host.settings import PACKAGE, cache_directory, cache_limit_bytes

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


def build(recipe: Recipe, target: Target, verbose: bool = False) -> Build:
    target.load_runtime()
    sources = gather(recipe)
    _refuse_misplaced_cuda(recipe)
    is_plain = bool(recipe.cuda) and not any(map(uses_pytorch, sources))
    launchers, unbindable = find_launchers(recipe, sources) if is_plain else (None, None)

    def build_in(folder: Path) -> None:
        _make_room(cache_directory(), cache_limit_bytes())
        target.compile(Job(recipe, sources, launchers, folder, verbose))

    root = Path(recipe.cache) if recipe.cache else cache_directory() / "builds"
    library = cached_library(root, _key(recipe, target, sources, launchers), build_in)
    if unbindable:  # only now, since a compile error is the better explanation where there is one
        raise unbindable
    by_name = {source.name: source for source in sources}
    bound = None if launchers is None else tuple(launchers)
    return Build(recipe, library, by_name, bound, target)


@functools.cache  # once in a process, since measuring a full cache takes as long as a build
def _make_room(cache: Path, limit: int) -> None:
    trim(cache, limit)


def uses_pytorch(source: Source) -> bool:
    return bool(_PYTORCH_HEADER.search(source.text) or _PYTORCH_NAME.search(code_only(source.text)))


def find_launchers(
    recipe: Recipe, sources: list[Source]
) -> tuple[list[Signature], BuildError | None]:
    """The launchers to bind, in the CUDA source and the .cu files that it includes."""
    texts = [recipe.cuda, *(source.text for source in sources if source.name.endswith(".cu"))]
    found: dict[str, Signature] = {}
    try:
        for name, *rest in (function for text in texts for function in host_functions(text)):
            if recipe.functions is None or name in recipe.functions:
                signature = read_signature(name, *rest)
                if found.setdefault(name, signature) != signature:
                    raise BuildError(
                        f"Two launchers are called {name}; Python needs one name each."
                    )
    except BuildError as error:
        return [], error
    missing = [name for name in recipe.functions or () if name not in found]
    if missing or not found:
        return [], BuildError(
            f"This compiles, but has no launcher{' called ' + missing[0] if missing else ''}: "
            "a plain host function, not static and not a template, for Python to call."
        )
    return list(found.values()), None


def _refuse_misplaced_cuda(recipe: Recipe) -> None:
    telltale = r"<<<|\bthreadIdx\b" if recipe.cuda else r"<<<|\b(threadIdx|__global__)\b"
    if re.search(telltale, code_only(recipe.cpp)):
        raise BuildError(
            "cpp_sources holds CUDA code: kernels and launches belong in cuda_sources."
        )


def _key(
    recipe: Recipe, target: Target, sources: list[Source], launchers: list[Signature] | None
) -> str:
    compiler = toolchain.host_compiler()
    return digest(
        [(source.name, source.text) for source in sources],
        # A header that a macro names cannot be followed, so such a build is never reused.
        any(source.has_computed_include for source in sources) and uuid.uuid4(),
        (recipe.cflags, recipe.cuda_cflags, recipe.ldflags, sorted(recipe.options.items())),
        (recipe.name, recipe.functions) if launchers is None else binding_code(launchers),
        (compiler, toolchain.version_text(compiler)),
        [os.environ.get(name) for name in _COMPILER_VARIABLES],
        target.identity(),
        (torch.__version__, sys.implementation.cache_tag, folder_digest(PACKAGE / "_build")),
    )
