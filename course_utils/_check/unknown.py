"""A stand-in for a value, to find out whether an answer depends on it."""

from typing import Any, NoReturn, Self

_ARITHMETIC = ("add", "sub", "mul", "matmul", "truediv", "floordiv", "mod", "pow")
_BINARY = (*_ARITHMETIC, "lshift", "rshift", "and", "or", "xor")
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_OTHER = ("call", "getitem", "setitem", "delitem", "neg", "pos", "abs", "invert", "round")
_WRITING = ("__setitem__", *(f"__i{name}__" for name in _BINARY))


class Unknown:
    """Whatever is computed from it is unknown too. To branch or loop on it raises TypeError."""

    __iter__ = __hash__ = None  # type: ignore[assignment]

    def __bool__(self) -> NoReturn:
        raise TypeError("It depends on an unknown value.")

    def __getattr__(self, name: str) -> Self:
        if name.startswith("_"):  # a library is asking what kind of thing it is
            raise AttributeError(name)
        return self

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Self:
        name = func.__name__
        is_in_place = name in _WRITING or (name.endswith("_") and not name.endswith("__"))
        written = args[0] if is_in_place else (kwargs or {}).get("out", cls())
        if not isinstance(written, cls):
            # After a TypeError in `+=`, PyTorch would go on with `+`.
            raise RuntimeError("A tensor cannot hold an unknown value.")
        return cls()


for _name in (*_OTHER, *_COMPARISONS, *_BINARY, *(f"r{name}" for name in _BINARY)):
    setattr(Unknown, f"__{_name}__", lambda *_, **__: Unknown())
