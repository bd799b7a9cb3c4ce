"""The dilated block and its tower as modules."""

from collections.abc import Iterable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from course_utils._host.tf32 import convolutions_use_tf32
from course_utils.nn import _dilated_passes
from course_utils.nn._convolutions import FusedLayer, is_as_built
from course_utils.nn._dilated_passes import Layer, each_layer
from course_utils.nn._kernels import (
    MULTIPROCESSORS,
    has_hopper,
    kernels,
    new_scratch,
    scratch_bytes,
)
from course_utils.nn._routing import needs_gradients, require_one_device, wrong_shape
from course_utils.nn._watching import are_plain_tensors, is_plain


class DilatedBlock(nn.Module):
    """x + conv(gelu(LayerNorm(x))), for x of shape [N, channels, seq_len]."""

    def __init__(self, channels: int, seq_len: int, kernel_size: int, dilation: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm([channels, seq_len])
        self.conv = _convolution(channels, kernel_size, dilation)

    def forward(self, x: Tensor) -> Tensor:
        return _run("DilatedBlock", x, [self.norm], [self.conv])


class DilatedTower(nn.Module):
    """Dilated blocks in a row, with dilations 1, 2, 4 and so on up to 2 ** max_dilation_power."""

    def __init__(
        self, channels: int, seq_len: int, kernel_size: int, max_dilation_power: int
    ) -> None:
        super().__init__()
        if max_dilation_power < 0:
            raise ValueError(f"max_dilation_power is {max_dilation_power}; it must be 0 or more.")
        dilations = [1 << power for power in range(max_dilation_power + 1)]
        self.norms = nn.ModuleList([nn.LayerNorm([channels, seq_len]) for _ in dilations])
        self.convs = nn.ModuleList([_convolution(channels, kernel_size, d) for d in dilations])

    def forward(self, x: Tensor) -> Tensor:
        return _run("DilatedTower", x, self.norms, self.convs)


def _convolution(channels: int, taps: int, dilation: int) -> nn.Conv1d:
    reach = dilation * (taps - 1)
    if taps < 1 or dilation < 1 or reach % 2:
        raise ValueError(
            f"A kernel size of {taps} with a dilation of {dilation} cannot keep the length. "
            "Choose an odd kernel size, and a dilation of at least 1."
        )
    return nn.Conv1d(channels, channels, taps, padding=reach // 2, dilation=dilation)


def _run(module: str, x: Tensor, norms: Iterable[Any], convs: Iterable[Any]) -> Tensor:
    layers = list(zip(norms, convs, strict=True))
    if not (are_plain_tensors(x) and _are_as_built(layers)):
        for norm, conv in layers:
            x = x + conv(F.gelu(norm(x)))
        return x
    shape = layers[0][0].normalized_shape
    if x.dim() > 3 or x.shape[-2:] != shape:
        raise wrong_shape(x, module, "N", *shape)
    parameters = [p for layer in layers for part in layer for p in (part.weight, part.bias)]
    require_one_device(module, x, *parameters)
    dilations, epsilons = [conv.dilation[0] for _, conv in layers], [norm.eps for norm, _ in layers]
    if not needs_gradients(x, *parameters):
        return _LAYERS(x, parameters, dilations, epsilons)
    # So that autograd keeps each layer's input, and the backward pass need not find it again.
    for own, dilation, eps in each_layer(parameters, dilations, epsilons):
        x = _LAYERS(x, own, [dilation], [eps])
    return x


def _are_as_built(layers: list[tuple[Any, Any]]) -> bool:
    plain = [is_plain(norm, nn.LayerNorm) and is_plain(conv, nn.Conv1d) for norm, conv in layers]
    if not (plain and all(plain)):
        return False
    shape, taps = layers[0][0].normalized_shape, layers[0][1].weight.shape[-1]
    return len(shape) == 2 and all(
        norm.normalized_shape == shape
        and all(p is not None and p.shape == shape for p in (norm.weight, norm.bias))
        and is_as_built(conv, shape[0], shape[0], taps)
        for norm, conv in layers
    )


def _convolve(y: Tensor, weight: Tensor, bias: Tensor, dilation: int) -> Tensor:
    return F.conv1d(y, weight, bias, 1, dilation * (weight.shape[2] - 1) // 2, dilation)


def _in_pytorch(x: Tensor, *layers: Any) -> Tensor:
    for (norm_weight, norm_bias, weight, bias), dilation, eps in each_layer(*layers):
        y = F.gelu(F.layer_norm(x, norm_weight.shape, norm_weight, norm_bias, eps))
        x = x + _convolve(y, weight, bias, dilation)
    return x


def _fully_fused(x: Tensor, parameters: list[Tensor], *settings: Any) -> Tensor | None:
    """docs/modules.md says which kernel takes which shapes, and why."""
    layers, (N, C, L), K = list(each_layer(parameters, *settings)), x.shape, parameters[2].shape[2]
    if x.dtype != torch.float32 or not convolutions_use_tf32():
        return None
    if not has_hopper():
        return _layer_by_layer(x, layers, K)
    if _suits_resident(N, C, L, K):
        library = kernels(x.device, "dilated_hopper.cu")
        if size := scratch_bytes(library.resident_scratch_bytes, N, C, L, K, len(layers)):
            return _resident(library, x.new_empty(size, dtype=torch.uint8), x, layers, K)
    return None


def _suits_resident(N: int, C: int, L: int, K: int) -> bool:
    """It does the matrix work of 256 outputs however few there are, on whole samples at a time."""
    at_once = MULTIPROCESSORS // -(-L // 128)
    is_busy = at_once > 0 and 0.75 * -(-N // at_once) * MULTIPROCESSORS * 128 <= N * L
    return is_busy and 32 * (K + 1) <= C <= 256


def _resident(library: Any, scratch: Tensor, x: Tensor, layers: list[Layer], K: int) -> Tensor:
    out = x.new_empty(x.shape)
    for number, (own, dilation, eps) in enumerate(layers):
        sizes = (len(scratch), *x.shape, K, min(dilation, x.shape[2]))
        library.resident_layer.run_here(x, *own, out, scratch, *sizes, eps, number, len(layers))
    return out


def _layer_by_layer(x: Tensor, layers: list[Layer], K: int) -> Tensor:
    library, (N, C, L) = kernels(x.device, "dilated_block.cu"), x.shape
    scratch = new_scratch(x, library.dilated_scratch_bytes, N, C, L, K)
    out, measured = x.new_empty(x.shape), 0
    for number, (own, dilation, eps) in enumerate(layers, 1):
        sizes, has_next = (len(scratch), N, C, L, K, min(dilation, L)), number < len(layers)
        measured = library.dilated_block.run_here(
            x, *own, out, scratch, *sizes, eps, measured, has_next
        )
        x = out
    return out


_LAYERS = FusedLayer(
    "dilated_layers", ", int[] dilations, float[] eps", _fully_fused, _dilated_passes, _in_pytorch
)
