import torch
from torch import zeros

from ..work import Task, Work, reals


def matmul(m: int, n: int, k: int) -> Task:
    return Task([zeros(m, n), reals(m, k), reals(k, n), m, n, k], torch.mm)


WORKS = [
    Work(matmul, (1280, 1536, 1024), "uncoalesced naive shared_tiles registers_4x4 registers_8x8"),
    Work(matmul, (333, 517, 259), "naive shared_tiles registers_4x4 registers_8x8"),
]
