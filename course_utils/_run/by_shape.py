"""What an operator would make, found on meta tensors. That takes a millisecond, so it is kept."""

import functools
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from course_utils._host.torch_internals import schema_of
from course_utils._problem.host_tensors import tensors_in


@dataclass(frozen=True)
class _Layout:
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype


def on_meta(func: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any, list[Tensor]]:
    """Its result, and the tensors that stood in for its operands. Neither may be changed."""
    return _on_meta(func, _frozen(args), tuple(kwargs), _frozen([*kwargs.values()]))


@functools.lru_cache(maxsize=1024)
def _on_meta(func: Any, args: Any, names: tuple[str, ...], values: Any) -> tuple[Any, list[Tensor]]:
    args, kwargs = _thawed(args), dict(zip(names, _thawed(values), strict=True))
    if any(each.name == "device" and each.kwarg_only for each in schema_of(func).arguments):
        kwargs["device"] = torch.device("meta")
    return func(*args, **kwargs), tensors_in((args, kwargs))


def _frozen(value: Any) -> tuple[type, Any]:
    """With its type, since 1, 1.0 and True are equal and give results of different types."""
    if isinstance(value, Tensor):
        return Tensor, _Layout(value.shape, value.stride(), value.dtype)
    if isinstance(value, (list, tuple)):
        return list, tuple(map(_frozen, value))
    return type(value), value


def _thawed(frozen: tuple[type, Any]) -> Any:
    kind, value = frozen
    if kind is Tensor:
        return torch.empty_strided(value.shape, value.strides, dtype=value.dtype, device="meta")
    return list(map(_thawed, value)) if kind is list else value
