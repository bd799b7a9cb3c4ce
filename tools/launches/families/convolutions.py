import torch.nn.functional as F
from torch import Tensor, zeros

from ..work import Task, Work, reals


def dense_conv3x3(batch: int, channels: int, filters: int, side: int) -> Task:
    def reference(x: Tensor, w: Tensor) -> Tensor:
        return F.conv2d(x, w, padding=1)

    x, w = reals(batch, channels, side, side), reals(filters, channels, 3, 3)
    out = zeros(batch, filters, side, side)
    return Task([out, x, w, batch, channels, filters, side], reference)


def stem_conv7x7(batch: int, filters: int, side: int) -> Task:
    """From three channels, with a stride of 2. The side is even."""

    def reference(x: Tensor, w: Tensor) -> Tensor:
        return F.conv2d(x, w, stride=2, padding=3)

    x, w = reals(batch, 3, side, side), reals(filters, 3, 7, 7)
    out = zeros(batch, filters, side // 2, side // 2)
    return Task([out, x, w, batch, filters, side], reference)


def depthwise_conv3x3_channels_last(batch: int, side: int, channels: int) -> Task:
    def reference(x: Tensor, w: Tensor) -> Tensor:
        padded = F.pad(x, (0, 0, 1, 1, 1, 1))
        out = x.new_zeros(x.shape)
        for i in range(3):
            for j in range(3):
                out += padded[:, i : i + side, j : j + side] * w[i, j]
        return out

    x, w = reals(batch, side, side, channels), reals(3, 3, channels)
    return Task([zeros(x.shape), x, w, batch, side, channels], reference)


WORKS = [
    Work(
        dense_conv3x3, (12, 64, 96, 56), "dense_flat dense_grid dense_shared dense_register_tiles"
    ),
    Work(stem_conv7x7, (1, 64, 224), "stem_flat stem_shared_weights"),
    Work(
        depthwise_conv3x3_channels_last,
        (16, 56, 144),
        "depthwise_per_pixel depthwise_per_output depthwise_sliding_quads",
    ),
]
