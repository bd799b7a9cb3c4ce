"""Cases of cvt."""

import itertools
from collections.abc import Iterable, Iterator

from .cases import Case, instruction, sequence, spellings
from .floats import ROUNDINGS

_INTEGERS = "u8 s8 u16 s16 u32 s32 u64 s64"
_WHOLE = "rni rzi rmi rpi"


def _conversions(*groups: Iterable[str]) -> Iterator[Case]:
    for spelling in itertools.chain(*groups):
        *_, to, source = spelling.split(".")
        count = 2 if to.endswith("x2") and source == "f32" else 1
        yield instruction(spelling, to, *[source] * count)


def _holds_all(to: str, source: str) -> bool:
    if to[0] == source[0]:
        return int(to[1:]) >= int(source[1:])
    return to[0] == "s" and int(to[1:]) > int(source[1:])


def of_integers() -> Iterator[Case]:
    pairs = itertools.product(_INTEGERS.split(), repeat=2)
    yield from _conversions(
        spellings("cvt", _INTEGERS, _INTEGERS),
        (f"cvt.sat.{to}.{source}" for to, source in pairs if not _holds_all(to, source)),
        spellings("cvt", ROUNDINGS, "f16 f32 f64", _INTEGERS),
        spellings("cvt", ROUNDINGS, "bf16", "u16 s16 u32 s32 u64 s64"),
        spellings("cvt.rn.sat", "f16 f32 f64", "s32"),
    )
    # A register may be wider than the type.
    yield sequence("cvt.s16.s32 %0, %1;", "b64", "b64")
    yield sequence("cvt.u16.s8 %0, %1;", "b32", "b16")
    yield sequence("cvt.s32.u32 %0, %1;", "b64", "b32")
    yield sequence("cvt.s64.s32 %0, %1;", "b64", "any64")
    yield sequence("cvt.rzi.s8.f32 %0, %1;", "b16", "f32")


def of_floats() -> Iterator[Case]:
    yield from _conversions(
        spellings("cvt", _WHOLE, _INTEGERS, "f16 f32 f64"),
        spellings("cvt", _WHOLE, "u16 s16 u32 s32 u64 s64", "bf16"),
        spellings("cvt", _WHOLE, "ftz", "s32 u32 s64", "f32"),
        spellings("cvt", _WHOLE, "f16.f16 bf16.bf16 f32.f32 ftz.f32.f32 sat.f32.f32 f64.f64"),
        spellings("cvt", "- ftz", "- sat", "f32.f32 f32.f16 f64.f32"),
        spellings("cvt", "- sat", "f16.f16 f64.f16 f64.f64"),
        spellings("cvt", "f32.bf16 ftz.f32.bf16 f64.bf16"),
        spellings("cvt", ROUNDINGS, "- ftz", "f16.f32 sat.f16.f32 bf16.f32 f32.f64 sat.f32.f64"),
        spellings("cvt", ROUNDINGS, "f16.f64 bf16.f64 f16.bf16 bf16.f16"),
        spellings("cvt", "rn rz", "relu satfinite relu.satfinite", "f16 bf16", "f32"),
        spellings("cvt", "rn rz", "- relu", "- satfinite", "f16x2 bf16x2", "f32"),
        spellings("cvt", "rna rna.satfinite rn rz rn.relu rz.relu", "tf32.f32"),
        spellings("cvt.rn.satfinite", "- relu", "e4m3x2 e5m2x2", "f32 f16x2"),
        spellings("cvt.rn", "- relu", "f16x2", "e4m3x2 e5m2x2"),
    )


def packing() -> Iterator[Case]:
    for spelling in spellings("cvt.pack.sat", "u16 s16", "s32"):
        yield instruction(spelling, "b32", "s32", "s32")
    for spelling in spellings("cvt.pack.sat", "u2 s2 u4 s4 u8 s8", "s32.b32"):
        yield instruction(spelling, "b32", "s32", "s32", "any32")
