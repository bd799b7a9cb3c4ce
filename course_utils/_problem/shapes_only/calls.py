"""A call of an operator, and its results on "meta"."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from course_utils._host.torch_internals import schema_of

_aten = torch.ops.aten
META, CPU = torch.device("meta"), torch.device("cpu")
# Listed whole: on "meta" these would take a dozen calls for each step of each layer.
RECURRENT = {getattr(torch, n): getattr(_aten, n) for n in ("lstm", "gru", "rnn_tanh", "rnn_relu")}


@dataclass(frozen=True)
class Call:
    operator: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    results: list[Tensor]

    @property
    def named(self) -> dict[str, Any]:
        """The arguments, apart from those that were left at their defaults."""
        return dict(zip(argument_names(self.operator), self.args, strict=False)) | self.kwargs


@functools.cache
def argument_names(operator: Any) -> tuple[str, ...]:
    return tuple(argument.name for argument in schema_of(operator).arguments)


class _Layout(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype


_known_results: dict[Any, Any] = {}  # most of "meta" is Python, and takes up to milliseconds a call


def on_meta(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    args, values = mapped(without_values, (args, [*kwargs.values()]))
    kwargs = placed(func, dict(zip(kwargs, values, strict=True)), META)
    if func.is_view or torch.Tag.inplace_view in func.tags or flattened(values):  # as `out=`
        return func(*args, **kwargs)
    key = func, torch.get_default_dtype(), repr(mapped(_layout, (args, [*kwargs.items()])))
    if key not in _known_results:
        if len(_known_results) > 2**14:
            _known_results.clear()
        result = func(*args, **kwargs)
        _known_results[key] = ... if args and result is args[0] else mapped(_layout, result)
        return result
    return args[0] if _known_results[key] is ... else mapped(_blank, _known_results[key], _Layout)


def _layout(tensor: Tensor) -> _Layout:
    return _Layout(tuple(tensor.shape), tensor.stride(), tensor.dtype)


def _blank(layout: _Layout) -> Tensor:
    return torch.empty_strided(layout.shape, layout.strides, dtype=layout.dtype, device=META)


def without_values(tensor: Tensor) -> Tensor:
    if tensor.layout != torch.strided:
        return torch.empty(tensor.shape, dtype=tensor.dtype, device=META)
    return tensor if tensor.is_meta else _blank(_layout(tensor))


def placed(func: Any, kwargs: dict[str, Any], device: torch.device) -> dict[str, Any]:
    if "device" not in argument_names(func):
        return kwargs
    return {key: kwargs[key] for key in kwargs if key != "pin_memory"} | {"device": device}


def mapped(function: Callable[[Any], Any], tree: Any, kind: type = Tensor) -> Any:
    """As tree_map_only does, several times faster."""
    if isinstance(tree, kind):
        return function(tree)
    if isinstance(tree, tuple | list):
        items = [mapped(function, item, kind) for item in tree]
        return items if isinstance(tree, list) else tuple(items)
    return tree


def flattened(tree: Any) -> list[Tensor]:
    found: list[Tensor] = []
    mapped(found.append, tree)
    return found
