import torch.nn.functional as F
from torch import Tensor, zeros

from ..work import Task, Work, reals


def line_filter(n: int) -> Task:
    def reference(x: Tensor, weight: Tensor) -> Tensor:
        return (F.pad(x, (15, 15)).unfold(0, 31, 1) * weight).sum(1)

    return Task([zeros(n), reals(n), reals(31), n], reference)


def image_filter(height: int, width: int) -> Task:
    def reference(x: Tensor, weight: Tensor) -> Tensor:
        return (F.pad(x, (2, 2, 2, 2)).unfold(0, 5, 1).unfold(1, 5, 1) * weight).sum((2, 3))

    tensors = zeros(height, width), reals(height, width), reals(5, 5)
    return Task([*tensors, height, width], reference)


WORKS = [
    Work(line_filter, (4_410_007,), "line_global line_shared line_five_per_thread"),
    Work(
        image_filter,
        (2160, 3840),
        "image_global image_shared image_eight_per_thread image_uncoalesced",
    ),
    Work(image_filter, (481, 643), "image_global image_shared image_eight_per_thread"),
]
