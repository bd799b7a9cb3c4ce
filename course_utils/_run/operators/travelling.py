"""A function that calls torch.ops has only their names. Their definitions must travel with it."""

import copyreg
import importlib
import io
from collections.abc import Callable
from types import ModuleType
from typing import Any

import cloudpickle
import torch

from course_utils._build.builder import Build
from course_utils._run.launcher import Launcher
from course_utils._run.operators import registry


def _by_import(module: ModuleType) -> tuple[Any, ...]:
    return importlib.import_module, (module.__name__,)


copyreg.pickle(type(torch.ops), _by_import)  # like torch.backends, it has a class of its own


class _UsingOperators:
    def __init__(self, function: Callable[..., Any], definitions: list[registry.Definition]):
        self.__wrapped__, self._definitions = function, definitions
        self.__name__ = getattr(function, "__name__", type(function).__name__)

    def __call__(self, /, *positional: Any, **named: Any) -> Any:
        with registry.using(self._definitions):
            return self.__wrapped__(*positional, **named)


def with_its_operators(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wherever it is called, it finds the namespaces that it mentions as they are now.

    It finds no others, so it never meets what an earlier step has left in the worker.
    """
    if isinstance(function, Launcher) or not registry.has_had_any():
        return function
    known = registry.registered()
    mentions = _Mentions()
    mentions.dump(function)
    needed: list[registry.Definition] = []
    while more := [each for each in known if each not in needed and mentions.include(each)]:
        needed += more
        mentions.dump(more)
    return _UsingOperators(function, [each for each in known if each in needed])


class _Mentions(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(io.BytesIO())
        self._seen: set[object] = set()

    def persistent_id(self, value: Any) -> int | None:
        if isinstance(value, Build):
            self._seen.add(value.library)
        elif isinstance(value, str):
            self._seen.add(value.partition("::")[0])
        return 0 if isinstance(value, Build | torch.Tensor) else None  # nothing in those counts

    def include(self, definition: registry.Definition) -> bool:
        library = [definition.build.library] if definition.build else []
        return not self._seen.isdisjoint([*definition.namespaces, *library])
