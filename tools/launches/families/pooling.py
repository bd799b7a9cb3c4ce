import torch.nn.functional as F
from torch import Tensor, zeros

from ..work import Task, Work, reals


def overlapping_max_pool(planes: int, side: int) -> Task:
    tensors = [zeros(planes, side // 2, side // 2), reals(planes, side, side)]
    return Task([*tensors, planes, side], lambda x: F.max_pool2d(x, 3, stride=2, padding=1))


def global_average_pool(planes: int, pixels: int) -> Task:
    return Task([zeros(planes), reals(planes, pixels), planes, pixels], lambda x: x.mean(dim=1))


def channels_last_average_pool(batch: int, side: int, channels: int) -> Task:
    def reference(x: Tensor) -> Tensor:
        return x.view(batch, side // 2, 2, side // 2, 2, channels).mean(dim=(2, 4))

    out, x = zeros(batch, side // 2, side // 2, channels), reals(batch, side, side, channels)
    return Task([out.half(), x.half(), batch, side, channels], reference)


WORKS = [
    Work(
        overlapping_max_pool,
        (3072, 112),
        "max_per_output max_thread_per_plane max_shared_tile max_two_outputs",
    ),
    Work(
        global_average_pool,
        (20_480, 49),
        "global_thread_per_plane global_warp_per_plane global_block_tree",
    ),
    Work(channels_last_average_pool, (24, 56, 192), "average_block_per_pixel average_eights"),
]
