from torch import Tensor, zeros

from ..work import Task, Work, reals


def _rms_scaled(x: Tensor, weight: Tensor) -> Tensor:
    return x * (x.square().mean(1, keepdim=True) + 1e-6).rsqrt() * weight


def rms_norm_float(rows: int, columns: int) -> Task:
    tensors = zeros(rows, columns), reals(rows, columns), reals(columns)
    return Task([*tensors, rows, columns], _rms_scaled)


def rms_norm_half(rows: int, columns: int) -> Task:
    tensors = zeros(rows, columns), reals(rows, columns), reals(columns)
    return Task([*(x.half() for x in tensors), rows, columns], _rms_scaled)


def rms_norm_residual_bfloat16(rows: int, columns: int) -> Task:
    tensors = zeros(rows, columns), reals(rows, columns), reals(rows, columns), reals(columns)
    return Task(
        [*(x.bfloat16() for x in tensors), rows, columns],
        lambda x, residual, weight: _rms_scaled(x + residual, weight),
    )


WORKS = [
    Work(
        rms_norm_float, (10000, 2560), "thread_per_row every_thread_sums row_in_shared warp_quads"
    ),
    Work(rms_norm_half, (24, 5120), "half_warp_scalar half_block_pairs"),
    Work(
        rms_norm_residual_bfloat16,
        (2500, 4096),
        "residual_scalar residual_warp_pairs residual_in_registers",
    ),
]
