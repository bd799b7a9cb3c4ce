import torch
from torch import Tensor, zeros

from ..work import Task, Work, counts, integers, reals

CODEWORDS = 256


def lower_bound_of_keys(n: int, size: int) -> Task:
    keys = integers(2**30, size).sort().values
    return Task([counts(n), keys, integers(2**30, n), n, size], torch.searchsorted)


def mean_of_embedding_bags(bags: int, length: int, vocabulary: int, depth: int) -> Task:
    tensors = [zeros(bags, depth), reals(vocabulary, depth), integers(vocabulary, bags, length)]
    return Task([*tensors, bags, length, depth], lambda table, ids: table[ids].mean(dim=1))


def product_code_distances(n: int, books: int) -> Task:
    def reference(table: Tensor, codes: Tensor) -> Tensor:
        return table[torch.arange(books, device=codes.device), codes].sum(dim=1)

    codes = torch.randint(CODEWORDS, (n, books), dtype=torch.uint8)
    return Task([zeros(n), reals(books, CODEWORDS).abs(), codes, n, books], reference)


WORKS = [
    Work(
        lower_bound_of_keys,
        (4_000_000, 1_500_000),
        "search_bisect search_four_at_once search_shared_pivots",
    ),
    Work(
        mean_of_embedding_bags,
        (4096, 30, 200_000, 128),
        "bag_per_thread bag_per_block bag_per_warp_quads",
    ),
    Work(
        product_code_distances,
        (500_000, 16),
        "codes_global_table codes_shared_table codes_sixteens",
    ),
]
