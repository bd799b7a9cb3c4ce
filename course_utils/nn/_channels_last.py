"""cuDNN's convolutions on [N, L, C], and the passes into and out of that layout.

There, C is padded with zeros to a multiple of 8, so that every position is aligned.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from course_utils._host.tf32 import convolutions_use_tf32
from course_utils.nn._kernels import C_TYPES, kernels, new_scratch

_SHORT = 24  # positions. By the estimate, tiles of a sample's own are as fast from about 29.


def is_true_float32(x: Tensor) -> bool:
    return x.dtype == torch.float32 and not convolutions_use_tf32()


def passes(file: str, x: Tensor, parameter: Tensor, *flags: str) -> Any:
    types = f"-DNUMBER={C_TYPES[x.dtype]}", f"-DPARAMETER={C_TYPES[parameter.dtype]}"
    precision = f"-DTRUE_FLOAT32={str(is_true_float32(x)).lower()}"
    flushing = f"-ftz={str(x.itemsize == 2).lower()}"  # it saves three instructions in each GELU
    return kernels(x.device, f"detail/{file}", *types, precision, flushing, *flags)


def tile_for(x: Tensor) -> str:
    """The flag for whether x's samples share the passes' tiles."""
    N, _, L = x.shape
    return f"-DSHORT_SAMPLES={str(L <= _SHORT and N * L < 2**30).lower()}"


def suits_passes(x: Tensor, channels: int) -> bool:
    """They index a sample, and count their blocks, in 32 bits. `channels` is the most in any."""
    N, _, L = x.shape
    return (channels + 256) * (L + 256) < 2**31 and N * (channels + 64) * (L + 64) < 2**34


def padded(channels: int) -> int:
    return channels + -channels % 8


def new_channels_last(x: Tensor) -> Tensor:
    N, C, L = x.shape
    return x.new_empty(N, L, padded(C))


def to_channels_last(x: Tensor, parameter: Tensor, sums: Tensor | None = None) -> Tensor:
    """`sums` gets each channel's. `parameter` only chooses the build."""
    library, out = _layouts(x, parameter), new_channels_last(x)
    scratch = None if sums is None else new_scratch(x, library.sums_scratch_bytes, *x.shape)
    library.to_channels_last.run_here(x, out, sums, scratch, *x.shape)
    return out


def branch_gradients(dout: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    """Of what add_channels_last was given: the branch, and the bias."""
    dbias = torch.empty_like(bias)
    return to_channels_last(dout, bias, dbias), dbias


def add_channels_last(x: Tensor, branch: Tensor, bias: Tensor | None, parameter: Tensor) -> Tensor:
    library, out = _layouts(x, parameter), torch.empty_like(x)
    library.add_channels_last.run_here(x, branch, bias, out, *x.shape)
    return out


def to_channels_first(y: Tensor, x: Tensor, parameter: Tensor) -> Tensor:
    """`x` gives only the shape."""
    library, out = _layouts(x, parameter), torch.empty_like(x)
    library.add_channels_last.run_here(None, y, None, out, *x.shape)
    return out


def _layouts(x: Tensor, parameter: Tensor) -> Any:
    return passes("passes/layouts.cu", x, parameter, tile_for(x))


class Convolution:
    """A Conv1d with no bias, for activations like x."""

    def __init__(self, weight: Tensor, x: Tensor, dilation: int = 1) -> None:
        self._outputs, self._inputs, taps = weight.shape
        if self._outputs % 8 or self._inputs % 8:
            weight = F.pad(weight, (0, 0, 0, -self._inputs % 8, 0, -self._outputs % 8))
        self._filter = _as_image(weight.to(x.dtype).mT.contiguous())
        self._spacing = [1, 1], [0, dilation * (taps - 1) // 2], [1, dilation]

    def __call__(self, y: Tensor) -> Tensor:
        return _from_image(F.conv2d(_as_image(y), self._filter, None, *self._spacing))

    def input_gradient(self, dy: Tensor, y: Tensor) -> Tensor:
        """`y` gives only the shape."""
        return _from_image(self._backward(dy, y, [True, False, False])[0])

    def weight_gradient(self, dy: Tensor, y: Tensor) -> Tensor:
        return self._backward(dy, y, [False, True, False])[1][: self._outputs, : self._inputs, 0]

    def _backward(self, dy: Tensor, y: Tensor, wanted: list[bool]) -> list[Tensor]:
        tensors = _as_image(dy), _as_image(y), self._filter
        settings = None, *self._spacing, False, [0, 0], 1
        return list(torch.ops.aten.convolution_backward(*tensors, *settings, wanted))


# Only a two-dimensional convolution takes its input channels-last.
def _as_image(y: Tensor) -> Tensor:
    return y[:, None].permute(0, 3, 1, 2)


def _from_image(image: Tensor) -> Tensor:
    return image[:, :, 0].mT.contiguous()
