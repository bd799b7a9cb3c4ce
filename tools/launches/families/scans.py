from torch import zeros

from ..work import Task, Work, reals


def cumsum(rows: int, columns: int) -> Task:
    return Task([zeros(rows, columns), reals(rows, columns), rows, columns], lambda x: x.cumsum(1))


WORKS = [
    Work(
        cumsum, (2048, 4000), "thread_per_row warp_per_row hillis_steele brent_kung block_shuffles"
    ),
    Work(cumsum, (37, 30_011), "warp_per_row hillis_steele block_shuffles"),
]
