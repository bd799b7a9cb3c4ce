import torch
from torch import zeros

from ..work import Task, Work, reals


def gemv(rows: int, columns: int) -> Task:
    return Task([zeros(rows), reals(rows, columns), reals(columns), rows, columns], torch.mv)


WORKS = [
    Work(
        gemv, (4096, 4096), "thread_per_row warp_per_row block_per_row warp_vectors sum_in_memory"
    ),
    Work(gemv, (10_007, 132), "thread_per_row warp_per_row block_per_row"),
]
