from torch import zeros

from ..work import Task, Work, integers, reals


def nchw_channel_variance(images: int, channels: int, pixels: int) -> Task:
    x = reals(images, channels, pixels) * (1.5 + reals(channels, 1)) + reals(channels, 1)
    return Task(
        [zeros(channels), x, images, channels, pixels], lambda x: x.var((0, 2), correction=0)
    )


def nchw_channel_mean(images: int, channels: int, pixels: int) -> Task:
    x = reals(images, channels, pixels) + reals(channels, 1)
    return Task([zeros(channels), x, images, channels, pixels], lambda x: x.mean((0, 2)))


def nhwc_channel_mean(pixels: int, channels: int) -> Task:
    x = (integers(5, pixels, channels) - integers(5, channels)).float()
    return Task([zeros(channels), x, pixels, channels], lambda x: x.mean(0))


WORKS = [
    Work(nchw_channel_variance, (32, 96, 56 * 56), "two_passes welford squares_of_quads"),
    Work(nchw_channel_mean, (16, 512, 7 * 7), "thread_per_channel warp_per_channel"),
    Work(
        nhwc_channel_mean,
        (64 * 28 * 28, 192),
        "nhwc_block_per_channel nhwc_strips nhwc_block_per_slice nhwc_quads",
    ),
]
