from torch import zeros

from ..work import Task, Work, reals


def softmax(rows: int, columns: int) -> Task:
    x = reals(rows, columns, bound=3)
    return Task([zeros(rows, columns), x, rows, columns], lambda x: x.softmax(1))


WORKS = [
    Work(softmax, (4096, 2000), "thread_per_row warp_per_row block_per_row online in_registers"),
    Work(softmax, (64, 50_257), "warp_per_row block_per_row online"),
]
