import torch.nn.functional as F
from torch import zeros

from ..work import Task, Work, reals


def swiglu(n: int) -> Task:
    tensors = [x.bfloat16() for x in (zeros(n), reals(n, bound=4), reals(n))]
    return Task([*tensors, n], lambda gate, up: F.silu(gate) * up)


def row_length(rows: int, columns: int) -> Task:
    return Task([zeros(rows), reals(rows, columns).half(), rows, columns], lambda x: x.norm(dim=1))


WORKS = [
    Work(swiglu, (11_008_000,), "swiglu_scalar swiglu_pairs swiglu_eights"),
    Work(
        row_length,
        (5003, 1536),
        "length_warp_scalar length_warp_eights length_block_pairs length_thread_eights",
    ),
]
