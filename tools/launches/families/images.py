import torch
from torch import Tensor

from ..work import Task, Work


def _pixels(*shape: int) -> Tensor:
    return torch.randint(256, shape, dtype=torch.uint8)


def _black(*shape: int) -> Tensor:
    return torch.zeros(shape, dtype=torch.uint8)


def rgb_to_grey(height: int, width: int) -> Task:
    def reference(x: Tensor) -> Tensor:
        return (77 * x[..., 0] + 150 * x[..., 1] + 29 * x[..., 2] + 128) >> 8

    return Task([_black(height, width), _pixels(height, width, 3), height, width], reference)


def resize_rgba_bilinear(height: int, width: int, new_height: int, new_width: int) -> Task:
    def stretched(x: Tensor, size: int) -> Tensor:
        last = len(x) - 1
        at = torch.arange(size, device=x.device) * ((last << 16) // (size - 1))
        low, weight = at >> 16, (at >> 8 & 255)[:, None, None]
        return x[low] * (256 - weight) + x[(low + 1).clamp(max=last)] * weight

    def reference(x: Tensor) -> Tensor:
        scaled = stretched(stretched(x, new_height).transpose(0, 1), new_width)
        return (scaled.transpose(0, 1) + 32768) >> 16

    tensors = [_black(new_height, new_width, 4), _pixels(height, width, 4)]
    return Task([*tensors, height, width, new_height, new_width], reference)


def despeckle_by_median(height: int, width: int) -> Task:
    def reference(x: Tensor) -> Tensor:
        rows = torch.arange(-1, height + 1, device=x.device).clamp(0, height - 1)
        columns = torch.arange(-1, width + 1, device=x.device).clamp(0, width - 1)
        windows = x.short()[rows][:, columns].unfold(0, 3, 1).unfold(1, 3, 1)
        return windows.flatten(2).median(dim=2).values.long()

    return Task([_black(height, width), _pixels(height, width), height, width], reference)


WORKS = [
    Work(rgb_to_grey, (1080, 1920), "grey_per_pixel grey_thread_per_row grey_four_pixels"),
    Work(
        resize_rgba_bilinear,
        (1500, 2000, 2160, 2880),
        "resize_per_byte resize_channel_loop resize_whole_pixels",
    ),
    Work(
        despeckle_by_median,
        (3000, 4000),
        "median_insertion_sort median_shared_tile median_sliding_rows",
    ),
]
