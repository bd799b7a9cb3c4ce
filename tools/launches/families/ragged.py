import torch.nn.functional as F
from torch import Tensor, zeros

from ..work import Task, Work, integers, reals


def segment_sum(rows: int, longest: int) -> Task:
    """Most rows are short, and a few are thousands of times as long."""

    def reference(x: Tensor, starts: Tensor) -> Tensor:
        return F.pad(x.cumsum(0), (1, 0))[starts].diff()

    lengths = longest // (integers(longest // 8, rows) + 1)
    starts = F.pad(lengths.cumsum(0), (1, 0)).int()
    return Task([zeros(rows), reals(int(starts[-1])), starts, rows], reference)


def earlier_pairs(n: int) -> Task:
    def reference(x: Tensor) -> Tensor:
        return (1 + (x[:, None] - x) ** 2).rsqrt().tril(-1).sum(1)

    return Task([zeros(n), reals(n), n], reference)


WORKS = [
    Work(segment_sum, (50_021, 40_000), "segment_per_thread segment_per_warp segment_per_block"),
    Work(
        earlier_pairs, (12_289,), "triangle_threads triangle_warps triangle_blocks triangle_folded"
    ),
]
