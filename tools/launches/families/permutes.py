import torch.nn.functional as F
from torch import zeros

from ..work import Task, Work, reals


def nchw_to_nhwc(batch: int, channels: int, pixels: int) -> Task:
    tensors = [zeros(batch, pixels, channels), reals(batch, channels, pixels)]
    return Task([*tensors, batch, channels, pixels], lambda x: x.transpose(1, 2))


def split_qkv_heads(batch: int, tokens: int, heads: int, depth: int) -> Task:
    out, qkv = zeros(3, batch, heads, tokens, depth), reals(batch, tokens, 3, heads, depth)
    return Task(
        [out.half(), qkv.half(), batch, tokens, heads, depth], lambda x: x.permute(2, 0, 3, 1, 4)
    )


def pixel_shuffle_by_two(channels: int, height: int, width: int) -> Task:
    tensors = [zeros(channels, 2 * height, 2 * width), reals(4 * channels, height, width)]
    return Task([*tensors, channels, height, width], lambda x: F.pixel_shuffle(x, 2))


WORKS = [
    Work(nchw_to_nhwc, (48, 160, 56 * 56), "nhwc_by_input nhwc_thread_per_pixel nhwc_tiled"),
    Work(split_qkv_heads, (8, 577, 12, 64), "split_any_strides split_block_per_head split_eights"),
    Work(pixel_shuffle_by_two, (3, 270, 480), "shuffle_by_output shuffle_by_input shuffle_squares"),
]
