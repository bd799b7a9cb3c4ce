import torch.nn.functional as F
from torch import zeros

from ..work import Task, Work, integers


def atomic_dot_product(n: int) -> Task:
    x, y = (integers(4, n).float() - 1 for _ in range(2))  # the sums stay exact, below 2^24
    return Task([zeros(1), x, y, n], lambda x, y: x @ y)


def half_mean_squared_error(n: int) -> Task:
    x, y = (integers(4, n).half() for _ in range(2))
    return Task([zeros(1), x, y, n], F.mse_loss)


WORKS = [
    Work(
        atomic_dot_product,
        (20_000_000,),
        "atomic_per_warp shared_tree chunk_per_thread strided_quads",
    ),
    Work(atomic_dot_product, (100_003,), "atomic_per_thread shared_tree strided_quads"),
    Work(half_mean_squared_error, (32 * 3 * 224 * 224,), "error_scalar error_eights"),
]
