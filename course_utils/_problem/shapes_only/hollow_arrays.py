"""NumPy has no "meta" device. This gives it large arrays that take the memory of one element."""

import contextlib
import math
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import numpy as np

MOST_ELEMENTS = 2**20  # of an array or a tensor that is worth its values

# Functions that make an array, and which argument is its shape. None means all of them.
_FILLS = dict.fromkeys(["zeros", "ones", "empty", "full"], 0)
_DRAWS = {
    **dict.fromkeys(["rand", "randn"], None),
    **dict.fromkeys(["random", "random_sample", "standard_normal"], 0),
    **dict.fromkeys(["choice", "exponential", "poisson"], 1),
    **dict.fromkeys(["uniform", "normal", "lognormal", "randint", "integers", "binomial"], 2),
}
_is_on = ContextVar("is_on", default=False)  # a module that is imported meanwhile keeps the patches


class Hollow(np.ndarray[Any, Any]):
    """Its strides are all zero, and so are those of what is computed from it."""

    def astype(self, dtype: Any, *_: Any, **__: Any) -> Any:
        return hollow(self.shape, dtype)

    def copy(self, *_: Any, **__: Any) -> Any:
        return self

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        options.pop("out", None)
        corners = [
            x[(slice(1),) * x.ndim].view(np.ndarray) if _is_array(x) else x for x in operands
        ]
        shapes = [np.shape(x) for x in operands]
        if method == "reduce":
            axis = options.get("axis", 0)
            axes = range(self.ndim) if axis is None else np.atleast_1d(axis) % self.ndim
            shape = tuple(1 if i in axes else n for i, n in enumerate(self.shape))
            if not options.get("keepdims"):
                shape = tuple(n for i, n in enumerate(shape) if i not in axes)
        elif ufunc is np.matmul:
            return hollow((*shapes[0][:-1], *shapes[1][1:][-1:]), self.dtype)
        else:
            shape = np.broadcast_shapes(*shapes)
        return hollow(shape, getattr(ufunc, method)(*corners, **options).dtype)


def hollow(shape: tuple[int, ...], dtype: Any) -> Hollow:
    return Hollow(shape, dtype, np.ones(1, dtype), strides=(0,) * len(shape))


@contextlib.contextmanager
def hollow_arrays() -> Iterator[None]:
    patches = [(np, name, _hollowed(getattr(np, name), place)) for name, place in _FILLS.items()]
    patches += [(np.random, name, draw) for name, draw in _draws_of(np.random).items()]
    patches += [(np.random, "default_rng", _default_rng), (np.random, "RandomState", _RandomState)]
    real = [(module, name, getattr(module, name)) for module, name, _ in patches]
    token = _is_on.set(True)
    try:
        for patch in patches:
            setattr(*patch)
        yield
    finally:
        _is_on.reset(token)
        for patch in real:
            setattr(*patch)


def _is_array(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.ndim > 0


def _hollowed(make: Callable[..., Any], place: int | None, skipped: int = 0) -> Callable[..., Any]:
    """skipped: 1 for a method, whose first argument is `self`."""
    where = slice(skipped, None) if place is None else slice(skipped + place, skipped + place + 1)

    def made(*args: Any, **kwargs: Any) -> Any:
        named = {key: kwargs[key] for key in ("size", "shape") if key in kwargs}
        given = [length for length in (*args[where], *named.values()) if length is not None]
        shape = tuple(int(length) for length in np.ravel(given))
        if not _is_on.get() or math.prod(shape) <= MOST_ELEMENTS:
            return make(*args, **kwargs)
        for_one = list(args)
        for_one[where] = [1] * len(args[where])
        return hollow(shape, make(*for_one, **kwargs | dict.fromkeys(named, 1)).dtype)

    return made


def _draws_of(owner: Any) -> dict[str, Any]:
    return {
        name: _hollowed(getattr(owner, name), place, skipped=isinstance(owner, type))
        for name, place in _DRAWS.items()
        if hasattr(owner, name)
    }


_Generator = type("Generator", (np.random.Generator,), _draws_of(np.random.Generator))
_RandomState = type("RandomState", (np.random.RandomState,), _draws_of(np.random.RandomState))


def _default_rng(seed: Any = None) -> Any:
    return _Generator(np.random.PCG64(0 if seed is None and _is_on.get() else seed))
