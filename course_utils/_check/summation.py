"""How far the order of summation can move a model's answer.

The least accurate order adds term after term to one accumulator. That holds a multiple of its
own ulp, so each addition errs by the distance from its term to such a multiple. The mean of those
distances adds up to a bias, and their variance to noise. The model is run in float64 with errors of
that size put into each of its sums, and what reaches the output is the allowance.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from course_utils._host.torch_internals import (
    DispatchMode,
    decomposition_table,
    tree_leaves,
    tree_map_only,
)

_BIASES, _DEVIATIONS = 2, 4  # how many of each are allowed
_DRAWS = 4  # of the noise's signs, since one draw can cancel by luck
_BINADES = 3  # the accumulator's last; it is taken to start in the lowest
# Terms that are sorted by sign lose so many digits that a fault could hide behind them. These limit
# the noise that is granted for that: a lost term must still show, and so must TF32.
_SHARE_OF_A_TERM = 1 / 32
_SHARE_OF_A_PRODUCT = 2**-16  # of the norm of its terms; TF32's error is 20 times that

_aten, _prims = torch.ops.aten, torch.ops.prims


def _operators(names: str) -> set[Any]:
    return {getattr(_aten, name) for name in names.split()}


# Run on the squares of their operands, these give the sum of the squares of their terms.
_MULTILINEAR = _operators(
    "mm bmm mv dot vdot addmm addmv baddbmm addbmm convolution convolution_backward "
    "index_add index_add_ scatter_add scatter_add_ embedding_dense_backward"
)
_POOLS = {_aten.avg_pool2d: 2, _aten.avg_pool3d: 3}
_ADAPTIVE_POOLS = _operators("_adaptive_avg_pool2d _adaptive_avg_pool3d")
# These hide sums, which PyTorch's decompositions bring into sight.
_COMPOSITE = _operators(
    "native_layer_norm native_group_norm native_batch_norm cudnn_batch_norm _fused_rms_norm "
    "native_layer_norm_backward native_group_norm_backward native_batch_norm_backward "
    "_softmax _safe_softmax _log_softmax _softmax_backward_data _log_softmax_backward_data "
    "logsumexp var std var_mean std_mean norm linalg_vector_norm dist trace nansum "
    "mse_loss smooth_l1_loss huber_loss soft_margin_loss nll_loss_forward nll_loss2d_forward "
    "binary_cross_entropy binary_cross_entropy_with_logits"
)


@dataclass(frozen=True)
class _Error:
    bias: Callable[[], Tensor]  # only one of the runs needs it
    noise: Tensor  # one standard deviation


def deviations(run: Callable[[], Tensor], exact: Tensor, eps: float) -> tuple[Tensor, list[Tensor]]:
    """What the bias does to `run()`, and what some draws of the noise do.

    `run` computes in float64. `eps` is that of the accumulators' type.
    """
    signs = torch.Generator(exact.device).manual_seed(0)

    def noise(error: _Error) -> Tensor:
        bits = torch.randint(2, error.noise.shape, generator=signs, device=signs.device)
        return _DEVIATIONS * error.noise * (2 * bits - 1).to(error.noise)

    def deviation(choose: Callable[[_Error], Tensor]) -> Tensor:
        with sdpa_kernel(SDPBackend.MATH), _InexactSums(choose, eps):
            output = run()
        return (output.double() - exact).nan_to_num(0, 0, 0)

    biased = deviation(lambda error: _BIASES * error.bias())
    return biased, [deviation(noise) for _ in range(_DRAWS)]


class _InexactSums(DispatchMode):
    def __init__(self, choose: Callable[[_Error], Tensor], eps: float) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._choose, self._eps = choose, eps

    def dispatch(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        operator = func.overloadpacket
        x = args[0] if args else None
        if not (isinstance(x, Tensor) and x.is_floating_point() and x.numel() > 1):
            return func(*args, **kwargs)
        if operator in _COMPOSITE and func in decomposition_table:
            with self:
                return decomposition_table[func](*args, **kwargs)
        if operator is _prims.var:
            with self:
                return _variance(*args, **kwargs)
        if operator in _MULTILINEAR:
            return self._multilinear(func, args, kwargs)
        result = func(*args, **kwargs)
        if error := self._error_of(operator, result, lambda x: func(x, *args[1:], **kwargs), *args):
            self._add(error, result)
        return result

    def _error_of(
        self, operator: Any, result: Any, again: Callable[[Tensor], Tensor], x: Tensor, *rest: Any
    ) -> _Error | None:
        if operator in (_aten.sum, _prims.sum, _aten.mean):
            dims = rest[0] if rest and rest[0] else range(x.dim())
            terms = x.double().movedim(tuple(dims), tuple(range(-len(dims), 0))).flatten(-len(dims))
            error = _of_sum(terms, self._eps)
            return _divided(error, terms.shape[-1]) if operator is _aten.mean else error
        if operator is _aten.cumsum:
            return _of_prefix_sums(x.double(), rest[0], self._eps)
        if operator in (_aten.prod, _aten.cumprod):  # each factor brings one rounding
            factors = x.shape[rest[0]] if rest else x.numel()
            return _Error(lambda: 0 * result, result.abs() * self._eps * math.sqrt(factors / 12))
        if operator in _POOLS or operator in _ADAPTIVE_POOLS:
            n = x.numel() / result.numel()
            if operator in _POOLS:
                n = math.prod(rest[0]) ** (_POOLS[operator] / len(rest[0]))
            sums = (n * again(terms) for terms in (x, x.abs(), x * x))
            return _divided(_of_moments(self._eps, n, *sums), n)
        return None

    def _multilinear(self, func: Any, args: Any, kwargs: Any) -> Any:
        def on(change: Callable[[Tensor], Tensor]) -> list[Any]:
            operands = tree_map_only(
                Tensor, lambda t: change(t) if t.is_floating_point() else t, args
            )
            return tree_leaves(func(*operands, **kwargs))

        counts, *others = on(lambda t: (t != 0).to(t.dtype)), on(torch.abs), on(torch.square)
        result = func(*args, **kwargs)
        for n, total, *sums in zip(counts, tree_leaves(result), *others, strict=True):
            if total is not None:
                self._add(_of_moments(self._eps, n.abs().clamp(min=1), total, *sums), total)
        return result

    def _add(self, error: _Error, result: Tensor) -> None:
        result += self._choose(error).nan_to_num(0, 0, 0).reshape(result.shape).to(result.dtype)


def _variance(x: Tensor, dims: Sequence[int], correction: float | None = 1, **_: Any) -> Tensor:
    squares = (x - x.mean(tuple(dims), keepdim=True)).square().sum(tuple(dims))
    return squares / (x.numel() / squares.numel() - (1 if correction is None else correction))


def _divided(error: _Error, divisor: float) -> _Error:
    return _Error(lambda: error.bias() / divisor, error.noise / divisor)


def _binade(size: Tensor) -> Tensor:
    """The power of two at or below it."""
    return size.clamp(min=1e-200).log2().floor().exp2()


def _rounding(terms: Tensor, ulp: Tensor) -> Tensor:
    return (terms / ulp).round() * ulp - terms


def _serial(
    n: Tensor | float, peak: Tensor, eps: float, moments: Callable[[Tensor], tuple[Tensor, Tensor]]
) -> _Error:
    """Of n additions, over which the accumulator grows evenly to `peak`.

    `moments(ulp)` gives the variance and the mean of one addition's error.
    """
    peak = peak.double().clamp(min=1e-200)
    top, bottom = peak, _binade(peak)
    signed = size = variance = torch.zeros_like(peak)
    for remaining in reversed(range(_BINADES)):
        additions = n * (top - bottom * (remaining > 0)) / peak
        of_one, mean = moments(bottom * eps)
        signed, size = signed + additions * mean, size + additions * mean.abs()
        variance = variance + additions * of_one
        top, bottom = bottom, bottom / 2
    return _Error(lambda: size.copysign(signed), variance.sqrt())


def _peak(n: Tensor | float, total: Tensor, sizes: Tensor, noise: Tensor, eps: float) -> Tensor:
    """With the terms of one sign first, but no higher than would bring that much noise."""
    return ((sizes + total.abs()) / 2).minimum(noise * (12 / n) ** 0.5 / eps).maximum(total.abs())


def _of_sum(terms: Tensor, eps: float) -> _Error:
    """Over the last dimension."""
    n, norm = terms.shape[-1], terms.norm(dim=-1)
    most = _SHARE_OF_A_TERM * norm / math.sqrt(n)
    peak = _peak(n, terms.sum(-1), terms.abs().sum(-1), most, eps)
    shuffled = _serial(
        n,
        peak.maximum(norm).maximum(terms.cumsum(-1).abs().amax(-1)),
        eps,
        lambda ulp: torch.var_mean(_rounding(terms, ulp[..., None]), -1, correction=0),
    )

    def both_ways(terms: Tensor) -> Tensor:
        ways = (_roundings(way, -1, eps).sum(-1) for way in (terms, terms.flip(-1)))
        return torch.maximum(*map(torch.abs, ways))

    def bias() -> Tensor:
        """Neighbours that are alike round the same way, which a shuffle would hide."""
        rising, usual = terms.sort().values, shuffled.bias()
        has_both_signs = rising[..., 0] * rising[..., -1] < 0
        when_sorted = both_ways(rising).minimum((2 * most).where(has_both_signs, math.inf))
        return both_ways(terms).maximum(when_sorted).maximum(usual.abs()).copysign(usual)

    return _Error(bias, shuffled.noise)


def _roundings(terms: Tensor, dim: int, eps: float) -> Tensor:
    """The error of each addition, in the order given."""
    return _rounding(terms, eps * _binade(terms.cumsum(dim).abs()))


def _of_prefix_sums(terms: Tensor, dim: int, eps: float) -> _Error:
    errors = _roundings(terms, dim, eps)
    return _Error(lambda: errors.cumsum(dim), errors.square().cumsum(dim).sqrt())


def _of_moments(eps: float, n: Tensor | float, *sums: Tensor) -> _Error:
    """For terms that are too many to look at. Takes the sums of them, their sizes and squares."""
    total, sizes, squares = (one.double() for one in sums)
    mean, norm = total / n, squares.abs().sqrt()
    variance = (norm**2 / n - mean**2).clamp(min=0)

    def moments(ulp: Tensor) -> tuple[Tensor, Tensor]:
        # Terms that are spread over more than an ulp round both ways, and leave no bias.
        alike = (-2 * math.pi**2 * variance / ulp**2).exp()
        return variance.minimum(ulp**2 / 12), alike * _rounding(mean, ulp)

    peak = _peak(n, total, sizes, _SHARE_OF_A_PRODUCT * norm, eps)
    return _serial(n, peak.maximum(norm), eps, moments)
