from torch import zeros

from ..work import Task, Work, reals


def row_sum(rows: int, columns: int) -> Task:
    return Task([zeros(rows), reals(rows, columns), rows, columns], lambda x: x.sum(1))


WORKS = [
    Work(row_sum, (2048, 8192), "thread_per_row warp_per_row block_vectors interleaved_tree"),
    Work(
        row_sum, (30_011, 52), "thread_per_row warp_per_row interleaved_tree one_thread_adds_slots"
    ),
]
