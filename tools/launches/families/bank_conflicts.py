import torch
from torch import Tensor, zeros

from ..work import Task, Work, counts, integers, reals


def autocorrelation(rows: int, lags: int) -> Task:
    def reference(x: Tensor) -> Tensor:
        return torch.stack([(x * x.roll(-lag, 1)).sum(1) for lag in range(lags)]).sum(0)

    return Task([zeros(rows), reals(rows, 32), rows, lags], reference)


def substitution(n: int, rounds: int) -> Task:
    def reference(x: Tensor, table: Tensor) -> Tensor:
        for step in range(rounds):
            x = table[(x + step) % 256]
        return x

    return Task([counts(n), integers(256, n), torch.randperm(256).int(), n, rounds], reference)


WORKS = [
    Work(autocorrelation, (150_001, 16), "pitch_32 pitch_33 pitch_34 pitch_40"),
    Work(substitution, (1 << 21, 48), "shared_table table_per_lane global_table"),
]
