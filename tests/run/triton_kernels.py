"""Right Triton kernels of the usual kinds, each with a function that launches it."""

import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice

LOG2_E = tl.constexpr(1.4426950408889634)


@triton.jit
def _sigmoid(x):
    return 1 / (1 + tl.exp2(-x * LOG2_E))


@triton.heuristics({"EVEN": lambda given: given["n"] % given["BLOCK"] == 0})
@triton.jit
def _silu(source, target, n, BLOCK: tl.constexpr, EVEN: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = None if EVEN else at < n
    x = tl.load(source + at, mask)
    tl.store(target + at, x * _sigmoid(x), mask)


def silu(x, out):
    n = x.numel()
    _silu[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](x, out, n, BLOCK=1024)


@triton.jit
def _softmax(x, out, stride, columns, BLOCK: tl.constexpr):
    row, at = tl.program_id(0), tl.arange(0, BLOCK)
    values = tl.load(x + row * stride + at, at < columns, -float("inf"))
    weights = tl.exp(values - tl.max(values))
    tl.store(out + row * columns + at, weights / tl.sum(weights), at < columns)


def softmax(x, out):
    rows, columns = x.shape
    _softmax[(rows,)](x, out, x.stride(0), columns, triton.next_power_of_2(columns), num_warps=8)


@triton.jit
def _layer_norm(x, out, columns, eps, BLOCK: tl.constexpr):
    x += tl.program_id(0) * columns
    out += tl.program_id(0) * columns
    sums, squares = tl.zeros([BLOCK], tl.float32), tl.zeros([BLOCK], tl.float32)
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        values = tl.load(x + at, at < columns, 0.0)
        sums += values
        squares += values * values
    mean = tl.sum(sums) / columns
    scale = libdevice.rsqrt(tl.sum(squares) / columns - mean * mean + eps)
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        normal = (tl.load(x + at, at < columns) - mean) * scale
        tl.store(out + at, libdevice.tanh(normal), at < columns)


def tanh_of_layer_norm(x, out):
    _layer_norm[(len(x),)](x, out, x.shape[1], 1e-5, BLOCK=64)


@triton.jit
def _add_rms_norm(x, residual, normal, total, columns, BLOCK: tl.constexpr):
    at = tl.program_id(0) * columns + tl.arange(0, BLOCK)
    mask = tl.arange(0, BLOCK) < columns
    values = tl.load(x + at, mask, 0.0) + tl.load(residual + at, mask, 0.0)
    tl.store(total + at, values, mask)
    values = values.to(tl.float32)
    tl.store(normal + at, values * tl.rsqrt(tl.sum(values * values) / columns + 1e-6), mask)


def add_rms_norm(x, residual):
    normal, total = torch.empty_like(x), torch.empty_like(x)
    _add_rms_norm[(len(x),)](x, residual, normal, total, x.shape[1], BLOCK=512)
    return normal, total


@triton.jit
def _scan_and_reduce(x, sums, places, totals, greatest, columns, BLOCK: tl.constexpr):
    row, at = tl.program_id(0), tl.arange(0, BLOCK)
    values = tl.load(x + row * columns + at, at < columns, 0.0)
    tl.store(sums + row * columns + at, tl.cumsum(values), at < columns)
    tl.store(places + row, tl.argmax(values, 0))
    tl.atomic_add(totals + at, values, at < columns)
    tl.atomic_max(greatest + at, values, at < columns)


def scan_and_reduce(x):
    rows, columns = x.shape
    sums, places = torch.empty_like(x), x.new_empty(rows, dtype=torch.int64)
    totals, greatest = x.new_zeros(columns), x.new_full([columns], -torch.inf)
    _scan_and_reduce[(rows,)](x, sums, places, totals, greatest, columns, BLOCK=256)
    return sums, places, totals, greatest


@triton.jit
def _to_tf32(x):
    return tl.inline_asm_elementwise("cvt.rna.tf32.f32 $0, $1;", "=r,r", [x], tl.float32, True, 1)


@triton.jit
def _matmul(a, b, c, M, N, K, TILE: tl.constexpr, PRECISION: tl.constexpr, ROUNDS: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    sums = tl.zeros([TILE, TILE], tl.float32)
    for start in range(0, K, 32):
        k = start + tl.arange(0, 32)
        left = tl.load(a + rows * K + k[None, :], (rows < M) & (k[None, :] < K), 0.0)
        right = tl.load(b + k[:, None] * N + columns, (k[:, None] < K) & (columns < N), 0.0)
        if ROUNDS:
            left, right = _to_tf32(left), _to_tf32(right)
        sums = tl.dot(left, right, sums, input_precision=PRECISION)
    tl.store(c + rows * N + columns, sums, (rows < M) & (columns < N))


def matmul(a, b, out, tile=64, precision="ieee", rounds=False, **options):
    (M, K), N = a.shape, b.shape[1]
    grid = triton.cdiv(M, tile), triton.cdiv(N, tile)
    _matmul[grid](a, b, out, M, N, K, tile, precision, rounds, **options)


@triton.jit
def _tile(base, length, start, TILE: tl.constexpr, D: tl.constexpr):
    base += tl.program_id(1) * length * D
    return tl.make_block_ptr(base, (length, D), (D, 1), (start, 0), (TILE, D), (1, 0))


@triton.jit
def _attention(q, k, v, out, length, scale, TILE: tl.constexpr, D: tl.constexpr):
    first = tl.program_id(0) * TILE
    queries = tl.load(_tile(q, length, first, TILE, D), boundary_check=(0,), padding_option="zero")
    keys, values = _tile(k, length, 0, TILE, D), _tile(v, length, 0, TILE, D)
    top, total = tl.full([TILE], -float("inf"), tl.float32), tl.zeros([TILE], tl.float32)
    sums = tl.zeros([TILE, D], tl.float32)
    for start in range(0, first + TILE, TILE):
        scores = tl.dot(queries, tl.load(keys, boundary_check=(0,), padding_option="zero").T)
        is_past = start + tl.arange(0, TILE)[None, :] <= first + tl.arange(0, TILE)[:, None]
        scores = tl.where(is_past, scores * scale, -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights, decay = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        tile = tl.load(values, boundary_check=(0,), padding_option="zero")
        sums = tl.dot(weights.to(tile.dtype), tile, sums * decay[:, None])
        top, total = new_top, total * decay + tl.sum(weights, 1)
        keys, values = tl.advance(keys, (TILE, 0)), tl.advance(values, (TILE, 0))
    result = (sums / total[:, None]).to(out.dtype.element_ty)
    tl.store(_tile(out, length, first, TILE, D), result, boundary_check=(0,))


def causal_attention(q, k, v, out):
    heads, length, D = q.shape
    _attention[triton.cdiv(length, 64), heads](q, k, v, out, length, D**-0.5, TILE=64, D=D)
