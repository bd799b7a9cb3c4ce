import torch
from torch import Tensor, zeros

from ..work import Task, Work, counts, integers, reals


def four_recurrences(n: int, steps: int) -> Task:
    def reference(x: Tensor, kinds: Tensor) -> Tensor:
        for _ in range(steps):
            each = [0.9 * x + 0.1, 0.5 * x * x - 0.3, (x * x + 2).rsqrt(), (-x * x).exp() / 2]
            x = torch.stack(each).gather(0, kinds[None])[0]
        return x

    return Task([zeros(n), reals(n), integers(4, n), n, steps], reference)


def gcd(n: int) -> Task:
    return Task([counts(n), integers(1 << 30, n) + 1, integers(1 << 30, n) + 1, n], torch.gcd)


WORKS = [
    Work(four_recurrences, (1_500_000, 100), "branch_outside branch_inside sorted_in_block"),
    Work(gcd, (700_001,), "euclid bit_by_bit stein"),
]
