import torch
from torch import zeros

from ..work import Task, Work, reals


def transpose(rows: int, columns: int) -> Task:
    return Task([zeros(columns, rows), reals(rows, columns), rows, columns], torch.t)


WORKS = [
    Work(
        transpose,
        (4096, 4096),
        "strided_stores strided_loads tile_unpadded tile_padded tile_of_1024_threads",
    ),
    Work(transpose, (1001, 777), "strided_stores strided_loads tile_padded"),
]
