"""The depthwise-separable block as a module."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from course_utils._host.tf32 import convolutions_use_tf32
from course_utils.nn import _separable_passes
from course_utils.nn._convolutions import FusedLayer, is_as_built
from course_utils.nn._kernels import has_hopper, kernels, new_scratch, scratch_bytes
from course_utils.nn._routing import require_one_device, wrong_shape
from course_utils.nn._watching import are_plain_tensors, is_plain


class SeparableBlock(nn.Module):
    """x + project_back(gelu(depthwise(pointwise(x)))), for x of shape [N, channels, L]."""

    def __init__(self, channels: int, expanded_channels: int, kernel_size: int) -> None:
        super().__init__()
        if kernel_size % 2 == 0:
            raise ValueError(f"kernel_size is {kernel_size}; only an odd one keeps the length.")
        wide, padding = expanded_channels, kernel_size // 2
        self.pointwise = nn.Conv1d(channels, wide, 1)
        self.depthwise = nn.Conv1d(wide, wide, kernel_size, padding=padding, groups=wide)
        self.project_back = nn.Conv1d(wide, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        convs = self.pointwise, self.depthwise, self.project_back
        if not (are_plain_tensors(x) and _are_as_built(*convs)):
            branch: Tensor = self.project_back(F.gelu(self.depthwise(self.pointwise(x))))
            return x + branch
        C = self.pointwise.weight.shape[1]
        if x.dim() not in (2, 3) or x.shape[-2] != C:
            raise wrong_shape(x, "SeparableBlock", "N", C, "L")
        parameters: list[Any] = [p for conv in convs for p in (conv.weight, conv.bias)]
        require_one_device("SeparableBlock", x, *parameters)
        return _BLOCK(x, parameters)


def _are_as_built(pointwise: Any, depthwise: Any, project_back: Any) -> bool:
    if not all(is_plain(conv, nn.Conv1d) for conv in (pointwise, depthwise, project_back)):
        return False
    (E, C), K = pointwise.weight.shape[:2], depthwise.weight.shape[-1]
    return (
        is_as_built(pointwise, E, C, 1)
        and is_as_built(depthwise, E, 1, K, groups=E)
        and depthwise.dilation == (1,)
        and is_as_built(project_back, C, E, 1)
    )


def _in_pytorch(x: Tensor, parameters: list[Tensor]) -> Tensor:
    pointwise, pointwise_bias, depthwise, depthwise_bias, project, project_bias = parameters
    E, _, K = depthwise.shape
    hidden = F.conv1d(x, pointwise, pointwise_bias)
    hidden = F.conv1d(hidden, depthwise, depthwise_bias, padding=K // 2, groups=E)
    return x + F.conv1d(F.gelu(hidden), project, project_bias)


def _fully_fused(x: Tensor, parameters: list[Tensor]) -> Tensor | None:
    """docs/modules.md says which kernel takes which shapes, and why."""
    (N, C, L), (E, _, K) = x.shape, parameters[2].shape
    if C > 256 or x.dtype != torch.float32 or not convolutions_use_tf32():
        return None
    sizes = N, C, E, L, K
    if not has_hopper():
        library, out = kernels(x.device, "separable_block.cu"), torch.empty_like(x)
        scratch = new_scratch(x, library.separable_scratch_bytes, C, E, K)
        library.separable_block.run_here(x, *parameters, out, scratch, len(scratch), *sizes, False)
        return out
    if K <= 9 and _suits_relay(N, E, L):
        library = kernels(x.device, "separable_hopper.cu", f"-DRELAY_TAPS={K}")
        if size := scratch_bytes(library.relay_scratch_bytes, *sizes):
            out, scratch = torch.empty_like(x), x.new_empty(size, dtype=torch.uint8)
            library.relay_block.run_here(x, *parameters, out, scratch, size, *sizes)
            return out
    return None


def _suits_relay(N: int, E: int, L: int) -> bool:
    """It pads a sample to whole tiles, and one tile takes as long as a cardful."""
    padded = (L + -L % 112) * (E + -E % 128)
    return L * E / padded >= 0.3 and N * L >= 4096


_BLOCK = FusedLayer("separable_block", "", _fully_fused, _separable_passes, _in_pytorch)
