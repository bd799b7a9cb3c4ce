import torch
from torch import zeros

from ..work import Task, Work, integers, reals


def random_gather(n: int, entries: int) -> Task:
    return Task([zeros(n), reals(entries), integers(entries, n), n], torch.take)


def sorted_gather(n: int, entries: int) -> Task:
    return Task([zeros(n), reals(entries), integers(entries, n).sort().values, n], torch.take)


def embedding(n: int, entries: int, width: int) -> Task:
    inputs = reals(entries, width), integers(entries, n)
    return Task([zeros(n, width), *inputs, n, width], lambda table, indices: table[indices])


WORKS = [
    Work(random_gather, (3_000_001, 200_000), "one_per_thread four_per_thread small_grid"),
    Work(random_gather, (1 << 22, 1 << 25), "one_per_thread four_per_thread small_grid"),
    Work(sorted_gather, (1_000_003, 4_000_000), "one_per_thread four_per_thread small_grid"),
    Work(embedding, (16_384, 30_522, 384), "thread_per_row thread_per_value warp_per_row"),
]
