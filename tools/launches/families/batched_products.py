import torch
from torch import zeros

from ..work import Task, Work, reals


def bfloat16_batched_product(batch: int, m: int, n: int, k: int) -> Task:
    a, b = reals(batch, m, k).bfloat16(), reals(batch, k, n).bfloat16()
    return Task([zeros(batch, m, n), a, b, batch, m, n, k], torch.bmm)


def tf32_batched_product(batch: int, m: int, n: int, k: int) -> Task:
    """TF32 holds every float16 exactly."""
    a, b = reals(batch, m, k).half().float(), reals(batch, k, n).half().float()
    return Task([zeros(batch, m, n), a, b, batch, m, n, k], torch.bmm)


WORKS = [
    Work(
        bfloat16_batched_product,
        (96, 256, 192, 320),
        "thread_per_output shared_tiles warp_per_fragment wmma_tiles",
    ),
    Work(bfloat16_batched_product, (3000, 16, 16, 32), "block_per_product warp_per_fragment"),
    Work(tf32_batched_product, (150, 128, 64, 96), "register_tiles tf32_from_global tf32_tiles"),
]
