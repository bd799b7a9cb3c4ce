import torch
from torch import Tensor, zeros

from ..work import Task, Work, reals

RATE, DECAY, BETA1, BETA2, EPSILON = 0.01, 0.1, 0.9, 0.999, 1e-8


def adamw_update(n: int, step: int) -> Task:
    def reference(p: Tensor, g: Tensor, m: Tensor, v: Tensor) -> Tensor:
        m, v = BETA1 * m + (1 - BETA1) * g, BETA2 * v + (1 - BETA2) * g * g
        change = m / (1 - BETA1**step) / ((v / (1 - BETA2**step)).sqrt() + EPSILON)
        return torch.stack([p - RATE * (change + DECAY * p), m, v])

    tensors = [zeros(3, n), reals(n), reals(n), reals(n), reals(n).abs() + 0.01]
    return Task([*tensors, n, step], reference)


def nesterov_update(n: int) -> Task:
    def reference(p: Tensor, g: Tensor, m: Tensor) -> Tensor:
        g = g + DECAY * p
        m = BETA1 * m + g
        return torch.stack([p - RATE * (g + BETA1 * m), m])

    return Task([zeros(2, n), reals(n), reals(n).bfloat16(), reals(n), n], reference)


def unitwise_lars_update(rows: int, columns: int) -> Task:
    def reference(p: Tensor, g: Tensor, m: Tensor) -> Tensor:
        trust = p.norm(dim=1, keepdim=True) / (g.norm(dim=1, keepdim=True) + EPSILON)
        m = BETA1 * m + trust * g
        return torch.stack([p - RATE * m, m])

    inputs = [reals(rows, columns, bound=bound) for bound in (1, 3, 1)]
    return Task([zeros(2, rows, columns), *inputs, rows, columns], reference)


WORKS = [
    Work(
        adamw_update,
        (7_087_872, 100),
        "adam_double_literals adam_chunk_per_thread adam_chunk_per_block adam_quads",
    ),
    Work(nesterov_update, (269_722,), "nesterov_per_value nesterov_one_block"),
    Work(
        unitwise_lars_update,
        (1000, 2304),
        "lars_thread_per_row lars_warp_per_row lars_block_per_row",
    ),
]
