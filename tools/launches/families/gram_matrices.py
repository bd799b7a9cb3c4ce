from torch import Tensor, zeros

from ..work import Task, Work, integers


def half_gram_matrix(n: int, k: int) -> Task:
    """Sixteenths keep the diagonal's long sums exact, though tensor cores round toward zero."""

    def reference(x: Tensor) -> Tensor:
        return x @ x.T

    x = (integers(33, n, k) - 16) / 16
    return Task([zeros(n, n), x.half(), n, k], reference)


WORKS = [
    Work(half_gram_matrix, (64, 120_000), "warp_per_fragment fragments_split tiles_split"),
    Work(half_gram_matrix, (192, 4096), "warps_share_k tiles_split"),
    Work(
        half_gram_matrix,
        (2880, 384),
        "warp_per_fragment lower_fragments whole_tiles lower_tiles",
    ),
]
