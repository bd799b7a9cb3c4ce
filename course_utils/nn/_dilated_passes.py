"""Dilated blocks, and their gradients, as fused passes around Hopper's product or cuDNN's."""

from collections.abc import Iterator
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
    tile_for,
    to_channels_first,
)
from course_utils.nn._kernels import new_scratch
from course_utils.nn._product import gradient_span, product, suits_product

Layer = tuple[list[Tensor], int, float]  # its parameters, dilation and eps
# Values, with padding. One block could hold 16,384, but the tiles are then faster on an H100.
_SMALL_SAMPLE = 12288


def each_layer(
    parameters: list[Tensor], dilations: list[int], epsilons: list[float]
) -> Iterator[Layer]:
    for number, (dilation, eps) in enumerate(zip(dilations, epsilons, strict=True)):
        yield parameters[4 * number : 4 * number + 4], dilation, eps


def suits(x: Tensor, parameters: list[Tensor]) -> bool:
    return suits_passes(x, x.shape[1])


def forward(x: Tensor, *layers: Any) -> Tensor:
    for layer in each_layer(*layers):
        x = _one_layer(x, *layer)
    return x


def gradients(x: Tensor, dout: Tensor, *rest: Any) -> list[Tensor]:
    layers, of_weights, inputs = list(each_layer(*rest[:-1])), rest[-1], [x]
    for layer in layers[:-1]:
        inputs.append(_one_layer(inputs[-1], *layer))
    of_parameters: list[Tensor] = []
    for layer in reversed(layers):
        dout, *found = _gradients_of_layer(inputs.pop(), dout, *layer, of_weights)
        of_parameters = found + of_parameters
    return [dout, *of_parameters]


def _one_layer(x: Tensor, parameters: list[Tensor], dilation: int, eps: float) -> Tensor:
    norm_weight, norm_bias, weight, bias = parameters
    if suits_product(x, weight, dilation):
        library, plan = product("dilated.cu", x, weight, dilation, is_scaled=True)
        sizes = *x.shape, weight.shape[2], dilation, plan.parts
        out, scratch = torch.empty_like(x), new_scratch(x, library.dilated_scratch_bytes, *sizes)
        is_small = padded(x.shape[1]) * x.shape[2] <= _SMALL_SAMPLE
        library.dilated_product.run_here(x, *parameters, out, scratch, *sizes, eps, is_small)
        return out
    y, _ = _activate(x, norm_weight, norm_bias, eps, with_gradients=False)
    return add_channels_last(x, Convolution(weight, x, dilation)(y), bias, bias)


def _gradients_of_layer(
    x: Tensor, dout: Tensor, parameters: list[Tensor], dilation: int, eps: float, of_weights: bool
) -> list[Tensor]:
    norm_weight, norm_bias, weight, bias = parameters
    if suits_product(x, weight, dilation):
        span = gradient_span(x.shape[1])
        library, plan = product("dilated_gradients.cu", x, weight, dilation, span, tile_for(x))
        sizes = *x.shape, weight.shape[2], dilation, plan.parts
        found = list(map(torch.empty_like, (x, *parameters)))
        scratch = new_scratch(x, library.gradients_scratch_bytes, *sizes)
        library.dilated_gradients.run_here(
            x, *parameters[:3], dout, *found, scratch, *sizes, eps, of_weights
        )
        return found if of_weights else found[:1]
    convolution = Convolution(weight, x, dilation)
    y, scratch = _activate(x, norm_weight, norm_bias, eps, with_gradients=True)
    dbranch, dbias = branch_gradients(dout, bias)
    of_convolution = [convolution.weight_gradient(dbranch, y), dbias] if of_weights else []
    dy = to_channels_first(convolution.input_gradient(dbranch, y), x, bias)
    given = x, norm_weight, norm_bias, scratch, dy, dout
    found = [torch.empty_like(tensor) for tensor in (x, norm_weight, norm_bias)]
    _norm(x, bias).norm_gelu_gradients.run_here(*given, *found, *x.shape)
    return found + of_convolution if of_weights else found[:1]


def _activate(
    x: Tensor, weight: Tensor, bias: Tensor, eps: float, with_gradients: bool
) -> tuple[Tensor, Tensor]:
    library, y = _norm(x, bias), new_channels_last(x)
    scratch = new_scratch(x, library.norm_scratch_bytes, *x.shape, with_gradients)
    library.norm_gelu.run_here(x, weight, bias, scratch, y, *x.shape, eps)
    return y, scratch


def _norm(x: Tensor, parameter: Tensor) -> Any:
    return passes("passes/norm.cu", x, parameter, tile_for(x))
