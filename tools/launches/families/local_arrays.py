import torch
from torch import Tensor, zeros

from ..work import Task, Work, counts, integers, reals


def top_eight(rows: int, columns: int) -> Task:
    x = reals(rows, columns)
    return Task([zeros(8, columns), x, rows, columns], lambda x: x.topk(8, dim=0).values)


def tally(rows: int, columns: int) -> Task:
    def reference(x: Tensor) -> Tensor:
        return x.new_zeros(32, columns).scatter_add(0, x, torch.ones_like(x))

    return Task([counts(32, columns), integers(32, rows, columns), rows, columns], reference)


WORKS = [
    Work(top_eight, (100, 100_003), "top_local top_shared top_registers"),
    Work(tally, (64, 1 << 18), "tally_local tally_registers tally_shared tally_global"),
]
