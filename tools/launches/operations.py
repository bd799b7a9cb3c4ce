"""What the launches compute: for given sizes, the arguments and a reference in PyTorch."""

import torch
import torch.nn.functional as F
from torch import Tensor, zeros

from .launch import Task


def _reals(*shape: int, bound: float = 1.0) -> Tensor:
    return torch.empty(shape).uniform_(-bound, bound)


def _integers(end: int, *shape: int) -> Tensor:
    return torch.randint(end, shape, dtype=torch.int32)


def _counts(*shape: int) -> Tensor:
    return zeros(shape, dtype=torch.int32)


def autocorrelation(rows: int, lags: int) -> Task:
    def reference(x: Tensor) -> Tensor:
        return torch.stack([(x * x.roll(-lag, 1)).sum(1) for lag in range(lags)]).sum(0)

    return Task([zeros(rows), _reals(rows, 32), rows, lags], reference)


def substitution(n: int, rounds: int) -> Task:
    def reference(x: Tensor, table: Tensor) -> Tensor:
        for step in range(rounds):
            x = table[(x + step) % 256]
        return x

    return Task([_counts(n), _integers(256, n), torch.randperm(256).int(), n, rounds], reference)


def axpy(n: int) -> Task:
    return Task([zeros(n), _reals(n), _reals(n), n], lambda x, y: 2 * x + y)


def column_sum(rows: int, columns: int) -> Task:
    return Task([zeros(columns), _reals(rows, columns), rows, columns], lambda x: x.sum(0))


def four_recurrences(n: int, steps: int) -> Task:
    def reference(x: Tensor, kinds: Tensor) -> Tensor:
        for _ in range(steps):
            each = [0.9 * x + 0.1, 0.5 * x * x - 0.3, (x * x + 2).rsqrt(), (-x * x).exp() / 2]
            x = torch.stack(each).gather(0, kinds[None])[0]
        return x

    return Task([zeros(n), _reals(n), _integers(4, n), n, steps], reference)


def gcd(n: int) -> Task:
    return Task([_counts(n), _integers(1 << 30, n) + 1, _integers(1 << 30, n) + 1, n], torch.gcd)


def random_gather(n: int, entries: int) -> Task:
    return Task([zeros(n), _reals(entries), _integers(entries, n), n], torch.take)


def sorted_gather(n: int, entries: int) -> Task:
    return Task([zeros(n), _reals(entries), _integers(entries, n).sort().values, n], torch.take)


def embedding(n: int, entries: int, width: int) -> Task:
    inputs = _reals(entries, width), _integers(entries, n)
    return Task([zeros(n, width), *inputs, n, width], lambda table, indices: table[indices])


def gemv(rows: int, columns: int) -> Task:
    return Task([zeros(rows), _reals(rows, columns), _reals(columns), rows, columns], torch.mv)


def swiglu(n: int) -> Task:
    tensors = [x.bfloat16() for x in (zeros(n), _reals(n, bound=4), _reals(n))]
    return Task([*tensors, n], lambda gate, up: F.silu(gate) * up)


def row_length(rows: int, columns: int) -> Task:
    return Task([zeros(rows), _reals(rows, columns).half(), rows, columns], lambda x: x.norm(dim=1))


def gelu(n: int) -> Task:
    return Task([zeros(n), _reals(n, bound=3), n], lambda x: F.gelu(x, approximate="tanh"))


def sine_series(n: int, terms: int) -> Task:
    def reference(x: Tensor) -> Tensor:
        k = torch.arange(1, terms + 1, device=x.device)
        return ((x[:, None] * k).sin() / k).sum(1)

    return Task([zeros(n), _reals(n), n, terms], reference)


def channel_bias(*shape: int) -> Task:
    inputs = _reals(*shape), _reals(shape[1], 1, 1)
    return Task([zeros(shape), *inputs, *shape], torch.add)


def histogram(n: int) -> Task:
    return Task([_counts(256), _integers(256, n), n], lambda x: x.bincount(minlength=256))


def skewed_histogram(n: int) -> Task:
    """Half of the values are zero, as in an image with a black background."""
    values = _integers(256, n) * _integers(2, n)
    return Task([_counts(256), values, n], lambda x: x.bincount(minlength=256))


def scatter_add(n: int, entries: int, width: int) -> Task:
    def reference(x: Tensor, places: Tensor) -> Tensor:
        return x.new_zeros(entries, width).index_add(0, places, x)

    inputs = _reals(n, width), _integers(entries, n)
    return Task([zeros(entries, width), *inputs, n, width], reference)


def top_eight(rows: int, columns: int) -> Task:
    x = _reals(rows, columns)
    return Task([zeros(8, columns), x, rows, columns], lambda x: x.topk(8, dim=0).values)


def tally(rows: int, columns: int) -> Task:
    def reference(x: Tensor) -> Tensor:
        return x.new_zeros(32, columns).scatter_add(0, x, torch.ones_like(x))

    return Task([_counts(32, columns), _integers(32, rows, columns), rows, columns], reference)


def matmul(m: int, n: int, k: int) -> Task:
    return Task([zeros(m, n), _reals(m, k), _reals(k, n), m, n, k], torch.mm)


def half_matmul(m: int, n: int, k: int) -> Task:
    return Task([zeros(m, n), _reals(m, k).half(), _reals(k, n).half(), m, n, k], torch.mm)


def half_linear(m: int, n: int, k: int) -> Task:
    return Task([zeros(m, n), _reals(m, k).half(), _reals(n, k).half(), m, n, k], F.linear)


def layernorm(rows: int, columns: int) -> Task:
    tensors = zeros(rows, columns), _reals(rows, columns), _reals(columns)
    return Task([*tensors, rows, columns], lambda x, weight: F.layer_norm(x, [columns], weight))


def segment_sum(rows: int, longest: int) -> Task:
    """Most rows are short, and a few are thousands of times as long."""

    def reference(x: Tensor, starts: Tensor) -> Tensor:
        return F.pad(x.cumsum(0), (1, 0))[starts].diff()

    lengths = longest // (_integers(longest // 8, rows) + 1)
    starts = F.pad(lengths.cumsum(0), (1, 0)).int()
    return Task([zeros(rows), _reals(int(starts[-1])), starts, rows], reference)


def earlier_pairs(n: int) -> Task:
    def reference(x: Tensor) -> Tensor:
        return (1 + (x[:, None] - x) ** 2).rsqrt().tril(-1).sum(1)

    return Task([zeros(n), _reals(n), n], reference)


def row_sum(rows: int, columns: int) -> Task:
    return Task([zeros(rows), _reals(rows, columns), rows, columns], lambda x: x.sum(1))


def cumsum(rows: int, columns: int) -> Task:
    return Task([zeros(rows, columns), _reals(rows, columns), rows, columns], lambda x: x.cumsum(1))


def softmax(rows: int, columns: int) -> Task:
    x = _reals(rows, columns, bound=3)
    return Task([zeros(rows, columns), x, rows, columns], lambda x: x.softmax(1))


def line_filter(n: int) -> Task:
    def reference(x: Tensor, weight: Tensor) -> Tensor:
        return (F.pad(x, (15, 15)).unfold(0, 31, 1) * weight).sum(1)

    return Task([zeros(n), _reals(n), _reals(31), n], reference)


def image_filter(height: int, width: int) -> Task:
    def reference(x: Tensor, weight: Tensor) -> Tensor:
        return (F.pad(x, (2, 2, 2, 2)).unfold(0, 5, 1).unfold(1, 5, 1) * weight).sum((2, 3))

    tensors = zeros(height, width), _reals(height, width), _reals(5, 5)
    return Task([*tensors, height, width], reference)


def total(n: int) -> Task:
    """Of small whole numbers, whose sum is exact in any order."""
    return Task([zeros(1), _integers(4, n).float() - 1, n], lambda x: x.sum(0, keepdim=True))


def transpose(rows: int, columns: int) -> Task:
    return Task([zeros(columns, rows), _reals(rows, columns), rows, columns], torch.t)
