from torch import zeros

from ..work import Task, Work, reals


def column_sum(rows: int, columns: int) -> Task:
    return Task([zeros(columns), reals(rows, columns), rows, columns], lambda x: x.sum(0))


WORKS = [
    Work(column_sum, (3000, 4096), "thread_per_column block_per_column strips bands_with_atomics"),
    Work(column_sum, (40_009, 100), "thread_per_column block_per_column strips bands_with_atomics"),
]
