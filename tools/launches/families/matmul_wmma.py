import torch
from torch import zeros

from ..work import Task, Work, reals


def half_matmul(m: int, n: int, k: int) -> Task:
    return Task([zeros(m, n), reals(m, k).half(), reals(k, n).half(), m, n, k], torch.mm)


WORKS = [
    Work(
        half_matmul,
        (2560, 4096, 1024),
        "global_1x1 shared_padded double_buffered global_4x4 shared_unpadded",
    ),
    Work(half_matmul, (512, 640, 736), "global_1x1 shared_padded double_buffered"),
]
