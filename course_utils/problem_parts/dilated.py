"""The cases and the known mistakes of the dilated block, which are the tower's too."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from course_utils._problem.file import Case, Mistake
from course_utils.problem_parts.layernorm import LARGE_MEAN, NEARLY_CONSTANT, samples

Layers = Sequence[tuple[nn.LayerNorm, nn.Conv1d]]

FLOAT16_RANGE = (
    "float16 keeps its digits only from 6e-5 to 65,504. Are the operands scaled into that?"
)
TANH_GELU = (
    "This is the tanh form of GELU, which is off by up to 4.7e-4. That meets the tf32 class and "
    "not fp32. The exact form is 0.5 · v · (1 + erf(v / √2))."
)


def case(name: str, shape: tuple[int, int, int], taps: int, last: int, **more: Any) -> Case:
    """`last` is the constructor's last argument."""
    init = (shape[1], shape[2], taps, last)
    return Case(name=name, shape=shape, init=init, **{"values": samples(), **more})


def hard_values(last: int) -> list[Case]:
    def scaled(factor: float, *prefixes: str) -> Callable[[nn.Module], None]:
        def adjust(model: nn.Module) -> None:
            for layer in model.modules():
                for name, parameter in layer.named_parameters(recurse=False):
                    if f"{type(layer).__name__}.{name}".startswith(prefixes):
                        parameter.mul_(factor)

        return adjust

    # Beside an x of ordinary size, a tiny branch would be lost in the rounding of their sum.
    tiny: dict[str, Any] = {"values": samples(1e-3), "hint": FLOAT16_RANGE}
    return [
        case("tiny input", (2, 16, 40), 3, last, values=samples(1e-5), hint=NEARLY_CONSTANT),
        case("huge input", (2, 16, 41), 3, last, values=samples(1e5)),
        case("tiny weights", (2, 16, 42), 3, last, adjust=scaled(1e-5, "Conv1d"), **tiny),
        case(
            "huge weights", (2, 16, 43), 3, last, adjust=scaled(1e5, "Conv1d"), hint=FLOAT16_RANGE
        ),
        case(
            "tiny norm weights",
            (2, 16, 44),
            3,
            last,
            adjust=scaled(1e-5, "LayerNorm", "Conv1d.bias"),
            **tiny,
        ),
        case(
            "huge norm weights",
            (2, 16, 45),
            3,
            last,
            adjust=scaled(1e5, "LayerNorm"),
            hint=FLOAT16_RANGE,
        ),
        case("large mean", (12, 4, 64), 3, last, values=samples(offset=1000), hint=LARGE_MEAN),
    ]


def shared_arguments(layers: Layers, x: Tensor) -> dict[str, Any]:
    (norm, conv), (N, C, L) = layers[0], x.shape
    return {"x": x, "N": N, "C": C, "L": L, "K": conv.kernel_size[0], "eps": norm.eps}


def own_arguments(norm: nn.LayerNorm, conv: nn.Conv1d) -> dict[str, Any]:
    of_norm = {"norm_weight": norm.weight, "norm_bias": norm.bias}
    return of_norm | {"weight": conv.weight, "bias": conv.bias, "dilation": conv.dilation[0]}


def flops(layers: Layers, x: Tensor) -> int:
    """Of the convolutions alone: the rest is under 2% at full size."""
    return sum(2 * x.numel() * conv.weight[0].numel() for _, conv in layers)


def in_triton(layers: Layers) -> Callable[[Tensor], Tensor]:
    from course_utils.problem_parts.triton_peer import (
        layer_by_layer,  # a CPU build of PyTorch comes without Triton
    )

    return layer_by_layer(layers)


def _dense(y: Tensor, weight: Tensor, dilation: int) -> Tensor:
    return F.conv1d(y, weight, dilation=dilation)


def _depthwise(own_taps: Callable[[Tensor], Tensor]) -> Callable[[Tensor, Tensor, int], Tensor]:
    return lambda y, w, d: F.conv1d(y, own_taps(w)[:, None], dilation=d, groups=len(w))


def _neighbouring(y: Tensor, weight: Tensor, dilation: int) -> Tensor:
    """From the right first tap."""
    return _dense(y, weight, 1)[..., : y.shape[2] - (weight.shape[2] - 1) * dilation]


def _in_order_of_a(y: Tensor, weight: Tensor, dilation: int) -> Tensor:
    """Of each 16 outputs by 8 inputs, the two quarters off the diagonal change places."""
    C, K = weight.shape[1:]
    whole = F.pad(weight, (0, 0, 0, -C % 8, 0, -C % 16))
    quarters = whole.reshape(-1, 2, 8, whole.shape[1] // 8, 2, 4, K)
    return _dense(y, quarters.transpose(1, 4).reshape(whole.shape)[:C, :C], dilation)


def _in_register_tiles(
    change: Callable[[Tensor], Tensor],
) -> Callable[[Tensor, Tensor, int], Tensor]:
    """`change` takes the threads' sums, as [..., 8 outputs, 8 positions]."""

    def convolve(y: Tensor, weight: Tensor, dilation: int) -> Tensor:
        C, L = len(weight), y.shape[2] - (weight.shape[2] - 1) * dilation
        sums = _dense(F.pad(y, (0, -L % 8)), F.pad(weight, (0, 0, 0, 0, 0, -C % 8)), dilation)
        tiles = change(sums.unfold(1, 8, 8).unfold(2, 8, 8))
        return tiles.transpose(2, 3).reshape(sums.shape)[:, :C, :L]

    return convolve


def _diagonal(tiles: Tensor) -> Tensor:
    return tiles.diagonal(dim1=-2, dim2=-1)


@dataclass(frozen=True)
class Variant:
    """The layers, with any of their parts replaced."""

    over: tuple[int, ...] = (1, 2)
    affine: str = "per place"
    gelu: str = "none"
    padding: str = "after GELU"
    convolve: Callable[[Tensor, Tensor, int], Tensor] = _dense
    dilated: bool = True
    centred: bool = True
    bias: bool = True
    residual: str = "x"
    measured: str = "x"
    read: str = "x"

    def __call__(self, layers: Layers, first: Tensor) -> Tensor:
        x = first
        for norm, conv in layers:
            seen = {"x": x, "first": first, "nothing": 0 * x, "sample 0": x[:1].expand_as(x)}
            x = self._layer(norm, conv, seen)
        return x

    def _layer(self, norm: nn.LayerNorm, conv: nn.Conv1d, seen: dict[str, Tensor]) -> Tensor:
        measured, dilation = seen[self.measured], conv.dilation[0] if self.dilated else 1
        mean = measured.mean(self.over, keepdim=True)
        rstd = (((measured - mean) ** 2).mean(self.over, keepdim=True) + norm.eps).rsqrt()
        seen["normalised"] = (seen[self.read] - mean) * rstd
        if self.affine == "per place":
            seen["normalised"] = seen["normalised"] * norm.weight + norm.bias
        elif self.affine == "per channel":
            weight, bias = (p.flatten()[: len(p), None] for p in (norm.weight, norm.bias))
            seen["normalised"] = seen["normalised"] * weight + bias
        seen["activated"] = F.gelu(seen["normalised"], approximate=self.gelu)

        halo = dilation * (conv.kernel_size[0] // 2)
        padded = F.pad(seen["activated"], (halo, halo) if self.centred else (0, 2 * halo))
        for edge, beyond in ((0, slice(0, halo)), (-1, slice(halo + seen["x"].shape[2], None))):
            if self.padding == "zeros in x":
                padded[..., beyond] = F.gelu(-mean * rstd)
            elif self.padding == "zeros in x, with the edge's parameters":
                weight, bias = norm.weight[:, edge, None], norm.bias[:, edge, None]
                padded[..., beyond] = F.gelu(-mean * rstd * weight + bias)
            elif self.padding == "the edge":
                padded[..., beyond] = seen["activated"][..., edge, None]

        out = seen[self.residual] + self.convolve(padded, conv.weight, dilation)
        return out + conv.bias[:, None] if self.bias and conv.bias is not None else out


_OWN_TAPS = (lambda w: w.diagonal().T, lambda w: w.flatten(0, 1)[: len(w)])
_VARIANTS = {
    "empty sum": (
        "This is only x plus the bias: no product has been added to the sums, or none has stayed "
        "there.",
        [Variant(convolve=lambda y, w, d: 0 * _dense(y, w, d))],
    ),
    "first sample": (
        "Every sample's taps read the first sample. A sample starts at sample · C · L.",
        [Variant(read="sample 0", measured=name) for name in ("x", "sample 0")],
    ),
    "depthwise": (
        "Each output channel reads only its own input channel here. The convolution is dense: an "
        "output is a sum over all the input channels, and over the taps.",
        [
            Variant(convolve=_depthwise(t), affine=a)
            for t in _OWN_TAPS
            for a in ("per place", "none")
        ],
    ),
    "flipped taps": (
        "The taps are in reverse order. Tap 0 reads furthest to the left: tap k of position l "
        "reads l + (k − K/2) · dilation.",
        [Variant(convolve=lambda y, w, d: _dense(y, w.flip(2), d))],
    ),
    "transposed weight": (
        "The weight's two channel indices are swapped. It is weight[output][input][tap].",
        [Variant(convolve=lambda y, w, d: _dense(y, w.transpose(0, 1), d))],
    ),
    "transposed outer product": (
        "Each thread's 8 × 8 sums are transposed. The first index of `sums` is an output channel "
        "and the second a position: which of them picks the weight, and which the value?",
        [Variant(convolve=_in_register_tiles(lambda tiles: tiles.mT))],
    ),
    "no outer product": (
        "Each weight meets only the value with the same index: 8 different products, where a "
        "thread needs 64. Every weight must meet every value.",
        [
            Variant(convolve=_in_register_tiles(change))
            for change in (
                lambda tiles: _diagonal(tiles)[..., None].expand_as(tiles),
                lambda tiles: _diagonal(tiles)[..., None, :].expand_as(tiles),
                lambda tiles: _diagonal(tiles).diag_embed(),
            )
        ],
    ),
    "B in A's order": (
        "The weights' fragments have their words 1 and 2 swapped, as if loaded with A's addresses. "
        "B's words 0 and 1 are the two 16-byte vectors of the same eight outputs.",
        [Variant(convolve=_in_order_of_a)],
    ),
    "dilation ignored": (
        "These taps are next to each other. They should be `dilation` positions apart.",
        [Variant(dilated=False), Variant(convolve=_neighbouring)],
    ),
    "uncentred taps": (
        "Tap 0 reads the output's own position here. That is the middle tap's: use k − K/2.",
        [Variant(centred=False)],
    ),
    "padding before GELU": (
        "This pads x with zeros, which the norm and GELU turn into something else. The zeros "
        "belong after GELU: a tap beyond either end adds nothing.",
        [Variant(padding="zeros in x"), Variant(padding="zeros in x, with the edge's parameters")],
    ),
    "edge repeated": (
        "A tap beyond either end reads the last value here. It should add nothing.",
        [Variant(padding="the edge")],
    ),
    "no weight and bias": (
        "This leaves out LayerNorm's weight and bias. There is one of each for every channel and "
        "position.",
        [Variant(affine="none")],
    ),
    "weight per channel": (
        "LayerNorm's weight and bias are indexed by the channel alone here. They are [C, L].",
        [Variant(affine="per channel")],
    ),
    "norm over channels": (
        "This normalises each position by itself. The statistics are those of the whole sample.",
        [Variant(over=(1,))],
    ),
    "tanh GELU": (TANH_GELU, [Variant(gelu="tanh")]),
    "no bias": ("This leaves out the convolution's bias.", [Variant(bias=False)]),
    "no residual": ("This is the branch alone: add x to it.", [Variant(residual="nothing")]),
    "wrong residual": (
        "The residual comes from the wrong tensor. Each layer adds its own input, as it was "
        "before the norm.",
        [Variant(residual=name) for name in ("normalised", "activated", "first")],
    ),
    "stale statistics": (
        "Every layer uses the statistics of the tower's input. Each needs those of its own.",
        [Variant(measured="first")],
    ),
}


def mistakes(layers_of: Callable[[Any], Layers]) -> list[Mistake]:
    def of_model(variant: Variant) -> Callable[..., Tensor]:
        return lambda model, x: variant(layers_of(model), x)

    return [
        Mistake(name, explanation, of_model(variant))
        for name, (explanation, variants) in _VARIANTS.items()
        for variant in variants
    ]
