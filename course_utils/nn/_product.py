"""Hopper's general convolution kernel: the choice of its tile, and of its build."""

import functools
from typing import Any

from torch import Tensor

from course_utils.nn._channels_last import is_true_float32, passes
from course_utils.nn._kernels import MULTIPROCESSORS, has_hopper

# Outputs by positions, and an H100's cycles for one tap of 64 channels in such a tile. The lines go
# through the times at 128 and 256 positions.
_TILES = {(128, length): 100 + 3.9 * length for length in range(256, 96, -32)} | {
    (64, length): 140 + 1.875 * length for length in range(256, 0, -64)
}
_COST_OF_JOINING = 1.05  # its gaps must be written, and its epilogue divides


def suits_product(x: Tensor, weight: Tensor, dilation: int = 1) -> bool:
    (N, _, L), K = x.shape, weight.shape[2]
    is_in_range = max(N * L + K * dilation, weight.numel()) < 2**30
    return has_hopper() and is_in_range and not is_true_float32(x)


def product(file: str, x: Tensor, weight: Tensor, dilation: int = 1, *more: str) -> Any:
    """The launchers of a file in detail/product/, built for that convolution of x's positions."""
    N, _, L = x.shape
    outputs, length, is_joined = _best_tile(N, L, *weight.shape, dilation)
    at_once = 2 if L % 2 == 0 and x.data_ptr() % 8 == 0 else 1
    flags = f"-DTILE_OUTPUTS={outputs}", f"-DTILE_LENGTH={length}", f"-DLANE_POSITIONS={at_once}"
    return passes(f"product/{file}", x, weight, *flags, layout(is_joined), *more)


def joins_samples(x: Tensor, weight: Tensor) -> bool:
    """Whether that undilated product takes them end to end."""
    return _best_tile(x.shape[0], x.shape[2], *weight.shape, 1)[2]


def layout(is_joined: bool) -> str:
    return f"-DJOINED={str(is_joined).lower()}"


def new_chunked(x: Tensor, channels: int) -> Tensor:
    """For x's positions, as in detail/passes/chunked.cuh."""
    N, _, L = x.shape
    return x.new_empty(N, -(-channels * x.itemsize // 128), L, 128 // x.itemsize)


def gradient_span(outputs: int) -> str:
    """The flag for how many outputs a tile of the weight's gradient has."""
    # Each tile must start with a chunk of 64.
    spans = [max(outputs + -outputs % 32, 64)] if outputs <= 192 else [192, 128]
    return f"-DGRADIENT_SPAN={min(spans, key=lambda span: -outputs % span)}"


@functools.lru_cache(4096)
def _best_tile(
    N: int, L: int, outputs: int, inputs: int, K: int, dilation: int
) -> tuple[int, int, bool]:
    """Its outputs and positions, and whether the samples are joined."""
    shifts = [abs(tap * dilation - (K - 1) * dilation // 2) for tap in range(K)]
    shifts = [shift for shift in shifts if shift < L]  # the others read only padding
    pitch = L + max(shifts, default=0)

    def cycles(choice: tuple[int, int, bool]) -> float:
        height, length, is_joined = choice
        along = -(-N * pitch // length) if is_joined else N * -(-L // length)
        waves = -(-along * -(-outputs // height) // MULTIPROCESSORS)
        pieces = -(-height * length // (128 * 64))  # of the epilogue
        tile = inputs / 64 * len(shifts) * _TILES[height, length] + 1000 * (pieces + 1)
        return waves * tile * (_COST_OF_JOINING if is_joined else 1)

    choices = [(height, length, joined) for joined in (False, True) for height, length in _TILES]
    return min(choices, key=cycles)
