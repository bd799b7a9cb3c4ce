import torch
import torch.nn.functional as F
from torch import Tensor, zeros

from ..work import Task, Work, integers, reals


def _csr(rows: int, mean: int) -> list[Tensor]:
    """Row lengths are exponentially distributed, and a row's columns are random but sorted."""
    lengths = torch.empty(rows).exponential_(1 / mean).long()
    starts = F.pad(lengths.cumsum(0), (1, 0)).int()
    owners = torch.repeat_interleave(lengths)
    columns = (owners * rows + integers(rows, len(owners))).sort().values % rows
    return [starts, columns.int(), reals(len(owners))]


def _csr_product(starts: Tensor, columns: Tensor, values: Tensor, x: Tensor) -> Tensor:
    owners = torch.repeat_interleave(starts.diff())
    terms = x[columns] * (values if x.ndim == 1 else values[:, None])
    return torch.zeros_like(x).index_add_(0, owners, terms)


def csr_times_vector(rows: int, mean: int) -> Task:
    return Task([zeros(rows), *_csr(rows, mean), reals(rows), rows], _csr_product)


def csr_times_narrow_matrix(rows: int, mean: int, width: int) -> Task:
    x = reals(rows, width)
    return Task([zeros(rows, width), *_csr(rows, mean), x, rows, width], _csr_product)


def banded_ell_times_vector(rows: int, slots: int) -> Task:
    """The arrays are [slots, rows]. A row fills half its slots or more, and -1 marks the rest."""

    def reference(columns: Tensor, values: Tensor, x: Tensor) -> Tensor:
        return (values * x[columns.clamp(min=0)] * (columns >= 0)).sum(0)

    near = (torch.arange(rows) + integers(401, slots, rows) - 200).clamp(0, rows - 1)
    is_unused = torch.arange(slots)[:, None] >= slots - integers(slots // 2 + 1, rows)
    columns = near.sort(0).values.masked_fill(is_unused, -1).int()
    return Task([zeros(rows), columns, reals(slots, rows), reals(rows), rows, slots], reference)


WORKS = [
    Work(
        csr_times_vector,
        (400_000, 30),
        "csr_thread_per_row csr_eight_lanes csr_warp_per_row csr_block_per_row",
    ),
    Work(
        csr_times_narrow_matrix,
        (50_000, 20, 32),
        "narrow_thread_per_row narrow_thread_per_output narrow_quads",
    ),
    Work(banded_ell_times_vector, (60_001, 14), "ell_thread_per_row ell_atomic_per_entry"),
]
