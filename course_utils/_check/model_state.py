"""Everywhere but its state_dict that a model can keep something from one call to the next."""

import contextlib
import hashlib
import inspect
import io
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any
from unittest import mock

from torch import Tensor, nn

from course_utils._check.unknown import Unknown
from course_utils._host.bits import bytes_of
from course_utils._host.torch_internals import buffers_of


@dataclass(frozen=True)
class Place:
    owner: object  # a layer, or the problem's file, or a class in it
    name: str


def snapshot(model: nn.Module) -> dict[Place, bytes]:
    """A hash of what each place holds."""
    file = inspect.getmodule(type(model))
    assert file is not None
    classes = [
        value
        for value in vars(file).values()
        if inspect.isclass(value) and value.__module__ == file.__name__
    ]
    layers = list(model.modules())
    skipped = {*map(id, layers), *map(id, model.state_dict(keep_vars=True).values())}
    return {
        Place(owner, name): _Hasher(file.__name__, skipped).hash(value)
        for owner in (*layers, file, *classes)
        for name, value in _held_by(owner).items()
    }


@contextlib.contextmanager
def unknown_at(places: Iterable[Place]) -> Iterator[None]:
    with contextlib.ExitStack() as patches:
        for place in places:
            if isinstance(place.owner, nn.Module):
                patches.enter_context(mock.patch.dict(buffers := buffers_of(place.owner)))
                buffers.pop(place.name, None)
            if inspect.isclass(place.owner):
                patch = mock.patch.object(place.owner, place.name, Unknown(), create=True)
                patches.enter_context(patch)
            else:
                patches.enter_context(mock.patch.dict(vars(place.owner), {place.name: Unknown()}))
        yield


def _held_by(owner: object) -> dict[str, Any]:
    held = dict(vars(owner))
    if isinstance(owner, nn.Module):
        buffers = buffers_of(owner)
        held = {name: value for name, value in held.items() if value is not buffers}
        held.update(buffers.items())
    return {name: value for name, value in held.items() if not name.startswith("__")}


class _Hasher(pickle.Pickler):
    """Pickle can already look inside containers, arrays, iterators and plain objects."""

    def __init__(self, file: str, skipped: set[int]) -> None:
        self._written = io.BytesIO()
        super().__init__(self._written)
        self._file, self._skipped = file, set(skipped)

    def hash(self, value: object) -> bytes:
        with contextlib.suppress(Exception):  # a lock, a library or a file: each in its own way
            self.dump(value)
        return hashlib.sha256(self._written.getvalue()).digest()

    def persistent_id(self, value: Any) -> Any:
        if id(value) in self._skipped or isinstance(value, (type, ModuleType)):
            return "kept elsewhere"
        if isinstance(value, Unknown):
            return "unknown"
        if isinstance(value, Tensor):
            bits = bytes_of(value.detach().to_dense().cpu())
            return f"{value.shape} {hashlib.sha256(bits.numpy().data).hexdigest()}"
        if isinstance(value, FunctionType):
            self._skipped.add(id(value))  # it may be in its own closure
            if value.__module__ != self._file:
                return "a library's"
            closure = inspect.getclosurevars(value).nonlocals
            return value.__defaults__, value.__kwdefaults__, vars(value), closure
        return None
