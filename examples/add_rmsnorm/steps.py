"""The problem, and its two steps: one in CUDA, and one in Triton."""

from pathlib import Path

import triton
import triton.language as tl

from course_utils import load_inline, problem

HERE = Path(__file__).parent

task = problem(HERE / "add_rmsnorm.py")
in_cuda = load_inline("add_rmsnorm", cuda_sources=(HERE / "kernel.cu").read_text()).add_rmsnorm


@triton.jit
def triton_kernel(x, residual, weight, normed, total, width, eps, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0).to(tl.int64) * width + columns, columns < width
    h = tl.load(x + at, inside, 0.0) + tl.load(residual + at, inside, 0.0)
    tl.store(total + at, h, inside)
    h = h.to(tl.float32)
    scale = tl.rsqrt(tl.sum(h * h) / width + eps)
    tl.store(normed + at, h * scale * tl.load(weight + columns, inside), inside)


def in_triton(x, residual, weight, out0, out1, rows, width, eps):
    assert x.is_contiguous() and residual.is_contiguous()
    block = triton.next_power_of_2(width)
    triton_kernel[(rows,)](x, residual, weight, out0, out1, width, eps, block, num_warps=8)
