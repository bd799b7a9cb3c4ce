"""The operators of a library that uses TORCH_LIBRARY. See _build/include/torch/library.h."""

import ctypes
import functools
import re
from pathlib import Path
from typing import Any

import torch

from course_utils._build.builder import Build
from course_utils._build.sources import Recipe
from course_utils._host import torch_internals
from course_utils._host.errors import BuildError
from course_utils._run.extension import call_checked
from course_utils._run.operators import registry
from course_utils._run.operators.calls import PYTORCHS_NAMESPACES, intercept
from course_utils._run.rebuilding import debug_build_to_call, for_this_backend

_by_library: dict[Path, "CompiledOperators"] = {}


def operators_of(built: Build) -> "CompiledOperators":
    built = for_this_backend(built)
    if built.library not in _by_library:
        _by_library[built.library] = CompiledOperators(built)
    _by_library[built.library].build = built  # the same texts, but perhaps in another folder
    return _by_library[built.library]


def forget_earlier(recipe: Recipe) -> None:
    """If an edit does not build, a check must not go on to pass the operators from before it."""
    named = set(re.findall(r"TORCH_LIBRARY\w*\W+(\w+)", f"{recipe.cpp} {recipe.cuda}"))
    for each in registry.registered():
        is_namesake = each.build is not None and each.build.recipe.name == recipe.name
        # Every %%cuda cell has the same name, and a macro may hide the namespace.
        if is_namesake and (recipe.name != "cell" or each.namespaces & named):
            registry.remove(each)


class CompiledOperators(registry.Definition):
    build: Build

    def __init__(self, built: Build) -> None:
        self.build = self._in_place = built
        self.namespaces = set(_ask(built, "course_operator_namespaces").split())
        self.implemented = set()
        if taken := sorted(self.namespaces & PYTORCHS_NAMESPACES):
            raise BuildError(
                f"This replaces kernels of PyTorch's own, in {taken[0]}::, and the reference would "
                "get them too. Register the operator in a namespace of your own."
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return operators_of, (self.build,)

    def register(self) -> None:
        before = torch_internals.cuda_kernels_in(self.namespaces)
        if error := _ask(self._in_place, "course_register_operators"):
            reason = error.partition("\nException raised from")[0].strip()
            raise BuildError(f"PyTorch refuses the operators of {self.build.recipe.name}: {reason}")
        after = torch_internals.cuda_kernels_in(self.namespaces)
        self.implemented = {name for name in after if after[name] != before.get(name, [])}
        if any(re.search(r"\bfind(Schema|Op)", s.text) for s in self.build.sources.values()):
            for name in after:
                _keep_entry(name)
        for namespace in self.namespaces:
            intercept(namespace)

    def unregister(self) -> None:
        ctypes.CDLL(str(self._in_place.library)).course_unregister_operators()
        for namespace in self.namespaces:
            torch_internals.forget_cached_operators(namespace)

    def call(self, name: str, positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
        kernel = functools.partial(torch_internals.call_cuda_kernel, name)
        if not self.build.recipe.cuda:
            return kernel(*positional, **named)
        wanted = debug_build_to_call(self.build) or self.build
        if wanted.library != self._in_place.library:
            self.unregister()
            self._in_place = wanted
            self.register()
        return call_checked(wanted, name, kernel, positional, named)


def _ask(built: Build, question: str) -> str:
    """A library that was built without torch/library.h has no answers."""
    if (function := getattr(ctypes.CDLL(str(built.library)), question, None)) is None:
        return ""
    function.restype = ctypes.c_char_p
    return (function() or b"").decode(errors="replace")


@functools.cache
def _keep_entry(name: str) -> torch.library.Library:
    """C++ that looks an operator up keeps it in a static variable, which would be left dangling."""
    library = torch.library.Library(name.partition("::")[0], "IMPL")
    library.impl(name, torch.library.fallthrough_kernel, "PrivateUse3")
    return library
