import torch
from torch import Tensor, zeros

from ..work import Task, Work, reals


def _gated_states(a: Tensor, b: Tensor) -> Tensor:
    """h[t] = a[t] h[t - 1] + b[t] along dimension 1, by doubling to save on Python steps."""
    a, h, reach = a.clone(), b.clone(), 1
    while reach < h.shape[1]:
        h[:, reach:] = h[:, reach:] + a[:, reach:] * h[:, :-reach]
        a[:, reach:] = a[:, reach:] * a[:, :-reach]
        reach *= 2
    return h


def _gates(*shape: int) -> Tensor:
    return 0.9 + reals(*shape, bound=0.1)


def gated_scan_of_rows(rows: int, steps: int) -> Task:
    tensors = zeros(rows, steps), _gates(rows, steps), reals(rows, steps)
    return Task([*tensors, rows, steps], _gated_states)


def gated_scan_of_channels(batch: int, steps: int, channels: int) -> Task:
    shape = batch, steps, channels
    return Task([zeros(shape), _gates(*shape), reals(*shape), *shape], _gated_states)


def running_maximum_of_rows(rows: int, steps: int) -> Task:
    walks = reals(rows, steps).cumsum(1)
    return Task([zeros(rows, steps), walks, rows, steps], lambda x: torch.cummax(x, 1).values)


WORKS = [
    Work(
        gated_scan_of_rows, (3072, 4096), "thread_per_row doubling_in_shared warp_scan warp_quads"
    ),
    Work(gated_scan_of_channels, (4, 1500, 768), "thread_per_channel loads_ahead split_in_time"),
    Work(running_maximum_of_rows, (250, 1000), "maximum_thread maximum_block"),
]
