"""Everywhere but its state_dict that a model can keep something from one call to the next."""

import contextlib
import gc
import hashlib
import inspect
import io
import pickle
import sys
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType, GeneratorType, ModuleType
from typing import Any
from unittest import mock

from torch import Tensor, nn

from course_utils._check.unknown import Unknown
from course_utils._host.bits import bytes_of
from course_utils._host.torch_internals import buffers_of

_LIBRARIES = sys.stdlib_module_names | {"course_utils", "torch"}  # wherever they are installed


@dataclass(frozen=True)
class Place:
    owner: object  # a layer, or one of the user's files, or a class in one
    name: str


def snapshot(model: nn.Module) -> dict[Place, bytes]:
    """A hash of what each place holds."""
    layers = list(model.modules())
    files = _users_files(type(model))
    classes = [
        value
        for name, file in files.items()
        for value in vars(file).values()
        if inspect.isclass(value) and value.__module__ == name
    ]
    skipped = {*map(id, layers), *map(id, model.state_dict(keep_vars=True).values())}
    return {
        Place(owner, name): _Hasher(files, skipped).hash(value)
        for owner in (*layers, *files.values(), *classes)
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


def _users_files(model_class: type) -> dict[str, ModuleType]:
    """The model's own, and those that it takes anything from, but for installed libraries."""
    own = sys.modules[model_class.__module__]
    files, waiting = {own.__name__: own}, [own]
    while waiting:
        values = list(vars(waiting.pop()).values())
        values += [base for value in values if inspect.isclass(value) for base in value.__mro__]
        for value in values:
            if not isinstance(value, (ModuleType, FunctionType, type)):
                value = type(value)
            file = inspect.getmodule(value)
            if file and file.__name__ not in files and _is_users(file):
                files[file.__name__] = file
                waiting.append(file)
    return files


def _is_users(file: ModuleType) -> bool:
    path = Path(vars(file).get("__file__") or "")
    is_installed = {"site-packages", "dist-packages"} & set(path.parts)
    package = file.__name__.partition(".")[0]
    return path.is_file() and not (is_installed or package in _LIBRARIES)


def _hash_of_tensor(tensor: Tensor) -> str:
    if nn.parameter.is_lazy(tensor) or tensor.is_meta:
        return "no values"
    copy = tensor.detach().to_dense().to("cpu", copy=True)  # `numpy` would forbid resizing it
    return f"{tensor.shape} {hashlib.sha256(bytes_of(copy).numpy().data).hexdigest()}"


class _Hasher(pickle.Pickler):
    """Pickle can already look inside containers, arrays, iterators and plain objects."""

    def __init__(self, files: Container[str], skipped: Container[int]) -> None:
        self._written = io.BytesIO()
        super().__init__(self._written)
        self._files, self._skipped = files, skipped
        self._functions: set[FunctionType] = set()

    def hash(self, value: object) -> bytes:
        self.dump(value)
        return hashlib.sha256(self._written.getvalue()).digest()

    def persistent_id(self, value: Any) -> Any:
        if id(value) in self._skipped or isinstance(value, (type, ModuleType)):
            return "kept elsewhere"
        if isinstance(value, Unknown):
            return "unknown"
        if isinstance(value, Tensor):
            return _hash_of_tensor(value)
        if isinstance(value, GeneratorType):
            return tuple(inspect.getgeneratorlocals(value).values())
        if isinstance(value, FunctionType):
            if value.__module__ not in self._files or value in self._functions:
                return "a function"
            self._functions.add(value)  # it may be in its own closure
            closure = gc.get_referents(*value.__closure__ or ())  # a cell may be empty
            return value.__defaults__, value.__kwdefaults__, vars(value), closure
        return None

    def reducer_override(self, value: Any) -> Any:
        """What pickle refuses must not hide its neighbours."""
        with contextlib.suppress(Exception):  # a lock, a library or a file: each in its own way
            if not isinstance(reduced := value.__reduce_ex__(pickle.DEFAULT_PROTOCOL), str):
                return reduced
        return str, ("closed",)
