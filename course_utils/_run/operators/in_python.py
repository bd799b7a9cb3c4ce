"""Operators from torch.library. PyTorch does not give their kernels back, so each is noted."""

import functools
import inspect
import sysconfig
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch.library import Library

from course_utils._host import torch_internals
from course_utils._host.errors import BuildError
from course_utils._host.settings import PACKAGE
from course_utils._run.operators import registry
from course_utils._run.operators.calls import PYTORCHS_NAMESPACES, intercept

Kernel = tuple[str, Callable[..., Any], str, bool]  # its operator, itself, its key, and with_keyset

_COMPUTING_KEYS = ("CUDA", "CPU", "Composite")
_NOT_THE_USERS = tuple(
    f"{folder}/"
    for folder in (PACKAGE, *torch.__path__, *map(sysconfig.get_path, ("purelib", "stdlib")))
)
_noted: "weakref.WeakKeyDictionary[Library, PythonOperators]" = weakref.WeakKeyDictionary()


class PythonOperators(registry.Definition):
    """What was put into one Library, as far as a forward pass needs it."""

    def __init__(self, namespace: str, schemas: list[str], kernels: list[Kernel]) -> None:
        self._namespace, self.schemas, self.kernels = namespace, schemas, kernels
        self.namespaces = {namespace}
        self.original: weakref.ref[Library] | None = None  # its operators go when it does
        self._copy: Library | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        kernels = [(name, torch_internals.as_written(f), *rest) for name, f, *rest in self.kernels]
        # As state, since a kernel may itself call one of these operators.
        return PythonOperators, (self._namespace, self.schemas, []), {"kernels": kernels}

    @property
    def implemented(self) -> set[str]:  # type: ignore[override]
        return {f"{self._namespace}::{name}" for name, _, key, _ in self.kernels if key == "CUDA"}

    @property
    def is_withdrawn(self) -> bool:  # type: ignore[override]
        return self.original is not None and getattr(self.original(), "m", None) is None

    def register(self) -> None:
        self._copy = Library(self._namespace, "FRAGMENT")
        try:
            for schema in self.schemas:
                self._copy.define(schema)
            for name, function, key, with_keyset in self.kernels:
                self._copy.impl(name, function, key, with_keyset=with_keyset)
        except RuntimeError as error:
            self.unregister()
            raise BuildError(f"PyTorch refuses operators in {self._namespace}: {error}") from None
        intercept(self._namespace)

    def unregister(self) -> None:
        if library := self._copy or (self.original and self.original()):
            torch_internals.destroy(library)
        self._copy = self.original = None

    def call(self, name: str, positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
        return torch_internals.call_cuda_kernel(name, *positional, **named)


@functools.cache
def watch_libraries() -> None:
    """From now on. custom_op and the rest of torch.library all end in these two methods."""
    real_define: Callable[..., Any] = Library.define
    real_impl: Callable[..., None] = Library.impl

    @functools.wraps(real_define)
    def define(library: Library, schema: str, *positional: Any, **named: Any) -> Any:
        result = real_define(library, schema, *positional, **named)
        if _is_users(library):
            _definition_of(library).schemas.append(schema)
        return result

    @functools.wraps(real_impl)
    def impl(library: Library, op_name: Any, fn: Any, dispatch_key: str = "", **named: Any) -> None:
        real_impl(library, op_name, fn, dispatch_key, **named)
        key = dispatch_key or library.dispatch_key or "CompositeImplicitAutograd"
        if key.startswith(_COMPUTING_KEYS) and _is_users(library):
            name = (op_name if isinstance(op_name, str) else op_name.name()).rpartition("::")[2]
            _definition_of(library).kernels.append((name, fn, key, named.get("with_keyset", False)))

    Library.define, Library.impl = define, impl  # type: ignore[method-assign, assignment]


def _definition_of(library: Library) -> PythonOperators:
    if library not in _noted:
        _noted[library] = PythonOperators(library.ns, [], [])
        _noted[library].original = weakref.ref(library)
        registry.note(_noted[library])
    intercept(library.ns)
    return _noted[library]


def _is_users(library: Library) -> bool:
    """By who has called torch.library."""
    relays = (__name__, "functools", *torch_internals.LIBRARY_MODULES)
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith(relays):
        frame = frame.f_back
    is_theirs = frame is not None and not frame.f_code.co_filename.startswith(_NOT_THE_USERS)
    return is_theirs and library.ns not in PYTORCHS_NAMESPACES
