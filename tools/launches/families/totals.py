from torch import zeros

from ..work import Task, Work, integers


def total(n: int) -> Task:
    """Of small whole numbers, whose sum is exact in any order."""
    return Task([zeros(1), integers(4, n).float() - 1, n], lambda x: x.sum(0, keepdim=True))


WORKS = [
    Work(
        total,
        (5_000_011,),
        "atomic_per_thread atomic_per_warp one_block tree_per_block grid_stride_vectors",
    ),
    Work(total, (1 << 19,), "one_block tree_per_block grid_stride_vectors"),
]
