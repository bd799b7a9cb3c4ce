"""Hopper's general convolution kernel: what it takes, and the choice of its build."""

from typing import Any

from torch import Tensor

from course_utils.nn._channels_last import is_true_float32, passes
from course_utils.nn._kernels import has_hopper
from course_utils.nn._plan import Plan, best_plan


def suits_product(x: Tensor, weight: Tensor, dilation: int = 1) -> bool:
    (N, _, L), K = x.shape, weight.shape[2]
    is_in_range = max(N * L + K * dilation, weight.numel()) < 2**30
    return has_hopper() and is_in_range and not is_true_float32(x)


def product(
    file: str, x: Tensor, weight: Tensor, dilation: int = 1, *more: str, is_scaled: bool = False
) -> tuple[Any, Plan]:
    """The launchers of a file in detail/product/, built for that convolution of x's positions.

    With `is_scaled`, the file multiplies float32 as float16.
    """
    N, _, L = x.shape
    outputs, inputs, K = weight.shape
    plan = best_plan(N, L, outputs, inputs * (2 if is_scaled else x.itemsize), K, dilation)
    at_once = 2 if L % 2 == 0 and x.data_ptr() % 8 == 0 else 1
    tile = f"-DTILE_OUTPUTS={plan.outputs}", f"-DTILE_LENGTH={plan.length}"
    flags = *tile, f"-DLANE_POSITIONS={at_once}", layout(plan.is_joined), *more
    return passes(f"product/{file}", x, weight, *flags), plan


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
