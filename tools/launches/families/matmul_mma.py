import torch.nn.functional as F
from torch import zeros

from ..work import Task, Work, reals


def half_linear(m: int, n: int, k: int) -> Task:
    return Task([zeros(m, n), reals(m, k).half(), reals(n, k).half(), m, n, k], F.linear)


WORKS = [
    Work(
        half_linear,
        (3072, 2048, 2048),
        "from_global ldmatrix_padded async_pipeline ldmatrix_unpadded async_waited_at_once",
    ),
    Work(half_linear, (384, 1152, 800), "from_global ldmatrix_padded async_pipeline"),
]
