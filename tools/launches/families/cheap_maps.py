from torch import zeros

from ..work import Task, Work, reals


def axpy(n: int) -> Task:
    return Task([zeros(n), reals(n), reals(n), n], lambda x, y: 2 * x + y)


WORKS = [
    Work(axpy, (12_000_003,), "scalar vectors tiny_blocks eight_blocks chunk_per_thread"),
    Work(axpy, (1 << 19,), "huge_blocks vectors grid_stride one_block"),
]
