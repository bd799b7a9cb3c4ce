import torch
from torch import Tensor, zeros

from ..work import Task, Work, integers, reals

GROUP = 64  # weights that share a scale


def narrow_to_bfloat16(n: int) -> Task:
    return Task([zeros(n).bfloat16(), reals(n), n], lambda x: x)


def quantise_by_row_peak(rows: int, columns: int) -> Task:
    def reference(x: Tensor) -> Tensor:
        return (127 * x / x.abs().amax(dim=1, keepdim=True)).round()

    # Each row peaks at 127 steps, and every value is far from a rounding tie.
    steps = integers(253, rows, columns) - 126 + reals(rows, columns, bound=0.4)
    steps[torch.arange(rows), integers(columns, rows)] = 127
    x = steps * (0.02 + reals(rows, 1, bound=0.01))
    return Task([zeros(rows, columns, dtype=torch.int8), x, rows, columns], reference)


def dequantise_weight_groups(groups: int) -> Task:
    codes = (integers(255, groups, GROUP) - 127).to(torch.int8)
    scales = 0.02 + reals(groups, 1, bound=0.01)
    return Task([zeros(groups, GROUP).half(), codes, scales, groups], torch.mul)


WORKS = [
    Work(narrow_to_bfloat16, (25_000_003,), "narrow_scalar narrow_grid_stride narrow_quads"),
    Work(
        quantise_by_row_peak,
        (3000, 5120),
        "quantise_thread_per_row quantise_block_per_row quantise_from_registers",
    ),
    Work(
        dequantise_weight_groups,
        (27_648,),
        "dequantise_scalar dequantise_thread_per_group dequantise_eights",
    ),
]
