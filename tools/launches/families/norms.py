import torch.nn.functional as F
from torch import zeros

from ..work import Task, Work, reals


def layernorm(rows: int, columns: int) -> Task:
    tensors = zeros(rows, columns), reals(rows, columns), reals(columns)
    return Task([*tensors, rows, columns], lambda x, weight: F.layer_norm(x, [columns], weight))


WORKS = [
    Work(
        layernorm,
        (8192, 1024),
        "thread_per_row warp_per_row block_per_row in_registers one_thread_sums",
    ),
    Work(layernorm, (197, 3000), "warp_per_row block_per_row in_registers"),
]
