"""The separable block, and its gradients, as a fused filter between two general products."""

from typing import Any

import torch
from torch import Tensor

from course_utils.nn._channels_last import (
    Convolution,
    add_channels_last,
    branch_gradients,
    new_channels_last,
    padded,
    passes,
    suits_passes,
    to_channels_last,
)
from course_utils.nn._kernels import new_scratch, scratch_bytes
from course_utils.nn._product import layout, new_chunked, product, suits_product

_MOST_TAPS = 33  # a thread holds four times as many values


def suits(x: Tensor, parameters: list[Tensor]) -> bool:
    E, _, K = parameters[2].shape
    return K <= _MOST_TAPS and suits_passes(x, max(x.shape[1], E))


def forward(x: Tensor, parameters: list[Tensor]) -> Tensor:
    pointwise, *of_filter, project, bias = parameters
    (N, C, L), E = x.shape, pointwise.shape[0]
    if suits_product(x, project) and not _is_mostly_weights(N, C, E, L):
        return _by_products(x, parameters)
    wide = Convolution(pointwise, x)(to_channels_last(x, bias))
    hidden = torch.empty_like(wide)
    _filter(x, of_filter[1]).filter_gelu.run_here(wide, *of_filter, hidden, N, L, E, False)
    del wide
    return add_channels_last(x, Convolution(project, x)(hidden), bias, bias)


def _by_products(x: Tensor, parameters: list[Tensor]) -> Tensor:
    pointwise, *of_filter, project, bias = parameters
    (N, C, L), E, taps = x.shape, pointwise.shape[0], of_filter[1]
    is_float32, sizes = x.dtype == torch.float32, (N, C, E, L)
    second, of_second = product("separable.cu", x, project)
    first, of_first = product("separable.cu", x, pointwise) if is_float32 else (second, of_second)
    nbytes = max(
        scratch_bytes(first.separable_scratch_bytes, *sizes, of_first.parts, is_float32),
        scratch_bytes(second.separable_scratch_bytes, *sizes, of_second.parts, False),
    )
    scratch = x.new_empty(nbytes, dtype=torch.uint8)  # it keeps the second's packed weights
    y = new_chunked(x, C) if is_float32 else new_channels_last(x)
    wide = x.new_empty(N, L, padded(E)) if is_float32 else None
    first.separable_expand.run_here(x, pointwise, project, y, wide, scratch, *sizes, of_first.parts)
    wide = Convolution(pointwise, x)(y) if wide is None else wide
    del y
    library, hidden = _filter(x, taps, of_second.is_joined), new_chunked(x, E)
    library.filter_gelu.run_here(wide, *of_filter, hidden, N, L, E, True)
    del wide
    out = torch.empty_like(x)
    second.separable_project.run_here(x, hidden, bias, out, scratch, *sizes, of_second.parts)
    return out


def _is_mostly_weights(N: int, C: int, E: int, L: int) -> bool:
    """The library need not repack them, if their rows are aligned."""
    return N * L <= 512 and C * E >= 2**20 and C % 8 == E % 8 == 0


def gradients(x: Tensor, dout: Tensor, parameters: list[Tensor], of_weights: bool) -> list[Tensor]:
    pointwise, *of_filter, project, bias = parameters
    expand, narrow, taps = Convolution(pointwise, x), Convolution(project, x), of_filter[1]
    y, (dbranch, dbias) = to_channels_last(x, bias), branch_gradients(dout, bias)
    wide, library = expand(y), _filter(x, taps)
    given = wide, *of_filter, narrow.input_gradient(dbranch, wide)
    sizes = *wide.shape[:2], taps.shape[0]
    hidden, dwide, *dfilter = (torch.empty_like(tensor) for tensor in (wide, wide, *of_filter))
    scratch = new_scratch(x, library.filter_scratch_bytes, *sizes)
    library.filter_gelu_gradients.run_here(*given, hidden, dwide, *dfilter, scratch, *sizes)
    del wide, given
    dx = add_channels_last(dout, expand.input_gradient(dwide, y), None, bias)
    if not of_weights:
        return [dx]
    return [
        dx,
        expand.weight_gradient(dwide, y),
        *dfilter,
        narrow.weight_gradient(dbranch, hidden),
        dbias,
    ]


def _filter(x: Tensor, taps: Tensor, is_joined: bool = False) -> Any:
    return passes("passes/filter.cu", x, taps, f"-DTAPS={taps.shape[2]}", layout(is_joined))
