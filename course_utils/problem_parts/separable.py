"""The hard cases and the known mistakes of the separable block."""

import dataclasses
import itertools
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from course_utils._problem.file import Case, Mistake
from course_utils.problem_parts.dilated import FLOAT16_RANGE, TANH_GELU
from course_utils.problem_parts.layernorm import samples

_BIASES_COUNT = (
    "Here x is tiny and the biases are not. Does a scale for float16 allow for them? The hidden "
    "values are small too, so an approximate GELU must be good near zero."
)


def case(name: str, shape: tuple[int, int, int], hidden: int, taps: int, **more: Any) -> Case:
    init = (shape[1], hidden, taps)
    return Case(name=name, shape=shape, init=init, **{"values": samples(), **more})


def hard_values() -> list[Case]:
    """The biases keep step with the values, or they would be all of the answer or none of it.

    A tiny layer goes with a huge one, or the branch would be lost in the rounding of x + branch.
    """

    def scaled(name: str, length: int, x: float, *weights: float) -> Case:
        def adjust(model: Any) -> None:
            size = x
            for conv, factor in zip(model.children(), weights, strict=True):
                size *= factor
                conv.weight.mul_(factor)
                conv.bias.mul_(size)

        values = samples(x)
        return case(name, (2, 16, length), 24, 9, values=values, adjust=adjust, hint=FLOAT16_RANGE)

    return [
        scaled("huge input", 40, 1e5, 1, 1, 1),
        scaled("tiny input", 41, 1e-5, 1, 1, 1),
        scaled("huge hidden values", 42, 1, 1, 1e5, 1e-5),
        scaled("tiny hidden values", 43, 1, 1, 1e-5, 1e5),
        scaled("huge pointwise weights", 44, 1, 1e5, 1, 1),
        scaled("tiny pointwise weights", 45, 1, 1e-5, 1e5, 1),
        case("biases alone", (2, 16, 46), 24, 9, values=samples(1e-5), hint=_BIASES_COUNT),
    ]


@dataclasses.dataclass(frozen=True)
class Variant:
    """The block, with any of its parts replaced."""

    padding: str = "zeros"
    guard: tuple[int, int] = (0, 0)  # how far it lets positions through, before 0 and after L − 1
    tile: int | None = None  # by default, the whole sequence
    halo: bool = True
    in_place: bool = False
    moved_left: bool = False  # results are stored from column 0, and still read from K/2
    flipped: bool = False
    centred: bool = True
    gelu: str = "none"
    without: str = ""  # a layer that loses its bias
    residual: bool = True
    projected: bool = True

    def __call__(self, model: Any, x: Tensor) -> Tensor:
        def bias(name: str) -> Tensor:
            values: Tensor = getattr(model, name).bias[:, None]
            return values * (name != self.without)

        taps = model.depthwise.weight.flip(2) if self.flipped else model.depthwise.weight
        L, halo = x.shape[2], taps.shape[2] // 2
        tile, before = self.tile or L, halo if self.centred else 0
        margins = (before, 2 * halo - before + -L % tile)
        wide = F.conv1d(x, model.pointwise.weight)
        mode = "replicate" if self.padding == "the edge" else "constant"
        padded = F.pad(wide, margins, mode) + bias("pointwise")
        if self.padding == "zeros":
            padded[..., : max(0, before - self.guard[0])] = 0
            padded[..., before + L + self.guard[1] :] = 0

        windows = padded.unfold(2, tile + 2 * halo, tile).clone()  # [N, E, tiles, window]
        if not self.halo:
            windows[..., :halo] = windows[..., halo + tile :] = 0
        hidden = self._filter(windows, taps, bias("depthwise")).flatten(2)[..., :L]
        branch = F.conv1d(hidden * self.projected, model.project_back.weight) + bias("project_back")
        return x + branch if self.residual else branch

    def _filter(self, windows: Tensor, taps: Tensor, bias: Tensor) -> Tensor:
        K = taps.shape[2]
        tile = windows.shape[3] - (K - 1)
        if not self.in_place:
            terms = (taps[..., k, None] * windows[..., k : k + tile] for k in range(K))
            return F.gelu(sum(terms, bias[..., None]), approximate=self.gelu)
        for p in range(tile):
            filtered = torch.sum(taps * windows[..., p : p + K], dim=3) + bias
            windows[..., p if self.moved_left else p + K // 2] = F.gelu(
                filtered, approximate=self.gelu
            )
        return windows[..., K // 2 : K // 2 + tile]


_TILES = (16, 32, 64, 128)
_EITHER_PADDING = ("zeros", "the bias")
_EITHER_GELU = ("none", "tanh")
_UNGUARDED = 2**20


def _every(**choices: tuple[Any, ...]) -> list[Variant]:
    """A fault is recognised with the smaller ones that usually come with it, too."""
    combinations = itertools.product(*choices.values())
    return [Variant(**dict(zip(choices, values, strict=True))) for values in combinations]


_VARIANTS = {
    # First, since on a case that does not bring another fault out, this is all that is left of it.
    "tanh GELU": (TANH_GELU, [Variant(gelu="tanh")]),
    "filtered in place": (
        "The filter writes each result over a value that later positions still need. Only the "
        "first position of each tile is spared.",
        _every(in_place=(True,), tile=_TILES, padding=_EITHER_PADDING, gelu=_EITHER_GELU),
    ),
    "read from the wrong column": (
        "The filter's results are stored from column 0 on, but read from column K/2 on.",
        _every(
            in_place=(True,),
            moved_left=(True,),
            tile=(32,),
            padding=_EITHER_PADDING,
            gelu=_EITHER_GELU,
        ),
    ),
    "empty sum": (
        "This is only x plus the last bias: the hidden values are all 0, or were never added in.",
        [Variant(projected=False)],
    ),
    "bias in the halo": (
        "Beyond the ends of the sequence, the filter reads the pointwise layer's bias here. The "
        "zeros belong after that layer, and not in x.",
        _every(padding=("the bias",), gelu=_EITHER_GELU),
    ),
    "unpadded start": (
        "The zeros after the end of the sequence are right, but before its start the filter reads "
        "the pointwise layer's bias. A window's first positions can be negative.",
        _every(guard=((_UNGUARDED, 0),), gelu=_EITHER_GELU),
    ),
    "unpadded end": (
        "The zeros before the start of the sequence are right, but after its end the filter reads "
        "the pointwise layer's bias. The last window reaches beyond the sequence too.",
        _every(guard=((0, _UNGUARDED),), gelu=_EITHER_GELU),
    ),
    "padding off by one": (
        "The zeros begin one position too early or too late. The positions that exist run from 0 "
        "to L − 1, and include both.",
        _every(guard=((-1, 0), (0, 1), (0, -1), (-1, 1)), gelu=_EITHER_GELU),
    ),
    "missing halo": (
        "Each tile is filtered as if it were the whole sequence. Its first and last K/2 outputs "
        "need hidden values from beyond it: load K/2 more positions on either side.",
        _every(halo=(False,), tile=_TILES, gelu=_EITHER_GELU),
    ),
    "edge repeated": (
        "A tap beyond either end reads the nearest position here. It should add nothing.",
        _every(padding=("the edge",), gelu=_EITHER_GELU),
    ),
    "flipped taps": (
        "The taps are in reverse order. Tap k of position l reads l + k − K/2.",
        _every(flipped=(True,), padding=_EITHER_PADDING, gelu=_EITHER_GELU),
    ),
    "uncentred taps": (
        "Tap k of position l reads l + k here. It should read l + k − K/2.",
        _every(centred=(False,), padding=_EITHER_PADDING, gelu=_EITHER_GELU),
    ),
    **{
        f"no {name} bias": (
            f"This leaves out the bias of the {name} layer.",
            _every(without=(name,), gelu=_EITHER_GELU),
        )
        for name in ("pointwise", "depthwise", "project_back")
    },
    "no residual": (
        "This is the branch alone: add x to it.",
        _every(residual=(False,), gelu=_EITHER_GELU),
    ),
}


def mistakes() -> list[Mistake]:
    return [
        Mistake(name, explanation, variant)
        for name, (explanation, variants) in _VARIANTS.items()
        for variant in variants
    ]
