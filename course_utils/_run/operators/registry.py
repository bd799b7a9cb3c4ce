"""Which of a user's operators PyTorch knows at the moment.

PyTorch has one set of names for a process. A worker outlives the edits of a cell, and may execute a
file twice, so each step brings the definitions that it needs, and those of other steps make way.
"""

import contextlib
import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from course_utils._build.builder import Build
from course_utils._host.errors import BuildError


class Definition(ABC):
    """Operators, or kernels for them, that come and go together."""

    namespaces: set[str]
    implemented: set[str]  # the operators whose CUDA kernel it gives, as "ns::name.overload"
    build: Build | None = None
    is_permanent = False  # it is no step's own, but an imported module's or a problem's
    is_withdrawn = False  # by the user's own code

    @abstractmethod
    def register(self) -> None:
        """All of it, or else none of it and a BuildError."""

    @abstractmethod
    def unregister(self) -> None: ...

    @abstractmethod
    def call(self, name: str, positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
        """One that it implements, on the device's tensors."""


_registered: list[Definition] = []  # a later kernel overrides an earlier one
_namespaces_ever: set[str] = set()
_in_use: ContextVar[list[Definition] | None] = ContextVar("in_use", default=None)


def registered() -> list[Definition]:
    _registered[:] = [definition for definition in _registered if not definition.is_withdrawn]
    return list(_registered)


def has_had_any() -> bool:
    return bool(_namespaces_ever)


def is_in_a_step() -> bool:
    return _in_use.get() is not None


def owner_of(name: str) -> Definition | None:
    return next((each for each in reversed(registered()) if name in each.implemented), None)


def add(definition: Definition) -> None:
    """Registers what the user's code has just asked for."""
    is_overridden = any(owner_of(name) is not definition for name in definition.implemented)
    if definition in _registered and is_overridden:
        remove(definition)  # so that it comes last
    if definition not in _registered:
        _register(definition)
    note(definition)


def note(definition: Definition) -> None:
    """Takes on what the user's code has just registered."""
    if definition not in _registered:
        _registered.append(definition)
    _namespaces_ever.update(definition.namespaces)
    in_use = _in_use.get()
    definition.is_permanent |= in_use is None or _is_importing()
    if in_use is not None and definition not in in_use:
        in_use.append(definition)


def remove(definition: Definition) -> None:
    _registered.remove(definition)
    definition.unregister()


@contextlib.contextmanager
def using(definitions: list[Definition]) -> Iterator[None]:
    """These take the place of any other step's. What is defined inside is added to the list."""
    wanted = [each for each in definitions if not (each.is_withdrawn or each.is_permanent)]
    token = _in_use.set(definitions)
    try:
        if (present := [each for each in registered() if not each.is_permanent]) != wanted:
            for definition in reversed(present):
                remove(definition)
        for definition in definitions:
            if not (definition.is_withdrawn or definition in _registered):
                _register(definition)
        yield
    finally:
        _in_use.reset(token)


def _register(definition: Definition) -> None:
    if not _has_registered(definition):
        _make_way_for(definition)
        definition.register()
        _registered.append(definition)


def _make_way_for(newcomer: Definition) -> None:
    """Removes those that cannot be registered beside it, such as the cell before its last edit."""
    rivals = [
        each
        for each in registered()
        if type(each) is type(newcomer) and each.namespaces & newcomer.namespaces
        if each not in (_in_use.get() or ())
    ]
    for rival in reversed(rivals):
        remove(rival)
    is_sound = _has_registered(newcomer)
    for rival in rivals:
        _has_registered(rival)
    if is_sound:
        remove(newcomer)  # it must come last, or an older kernel would override its own


def _has_registered(definition: Definition) -> bool:
    try:
        definition.register()
    except BuildError:
        return False
    _registered.append(definition)
    return True


def _is_importing() -> bool:
    frame = inspect.currentframe()
    while frame and "importlib._bootstrap" not in frame.f_code.co_filename:
        frame = frame.f_back
    return frame is not None
