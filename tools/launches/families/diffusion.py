import torch
from torch import Tensor, zeros

from ..work import Task, Work, reals


def _relaxed(x: Tensor, source: Tensor | float = 0.0) -> Tensor:
    """Each inner cell becomes its neighbours' mean, and the boundary stays."""
    around = torch.zeros_like(x)
    for axis in range(x.ndim):
        around += x.roll(1, axis) + x.roll(-1, axis)
    inner = (slice(1, -1),) * x.ndim
    out = x.clone()
    out[inner] = ((around + source) / (2 * x.ndim))[inner]
    return out


def jacobi_plate(rows: int, columns: int) -> Task:
    return Task([zeros(rows, columns), reals(rows, columns), rows, columns], _relaxed)


def jacobi_volume(depth: int, rows: int, columns: int) -> Task:
    x = reals(depth, rows, columns)
    return Task([zeros(x.shape), x, depth, rows, columns], _relaxed)


def jacobi_poisson_double(rows: int, columns: int) -> Task:
    x, source = reals(rows, columns).double(), reals(rows, columns).double()
    return Task([x.new_zeros(x.shape), x, source, rows, columns], _relaxed)


WORKS = [
    Work(jacobi_plate, (3000, 4400), "plate_lanes_on_rows plate_shared_halo plate_quads"),
    Work(
        jacobi_volume,
        (250, 300, 360),
        "volume_cubes volume_flat volume_marching volume_marching_shared",
    ),
    Work(jacobi_poisson_double, (513, 769), "poisson_per_cell poisson_block_per_row"),
]
