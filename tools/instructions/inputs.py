"""Columns of operands. The first half of the rows pair every edge value with every other."""

import functools
import zlib

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint64]

EDGES = 32
ROWS = 2 * EDGES**2
# The bits of the exponent and of the fraction.
FORMATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}


class _Random:
    """NumPy promises the same raw bits in every version, but not the same distributions."""

    def __init__(self, *seed: object) -> None:
        self._generator = np.random.PCG64(zlib.crc32(repr(seed).encode()))

    def bits(self, count: int) -> int:
        return int(self._generator.random_raw()) >> (64 - count)

    def between(self, least: int, most: int) -> int:
        return least + self.bits(64) % (most - least + 1)


def _integer_edges(width: int) -> list[int]:
    top = 1 << (width - 1)
    small = [0, 1, 2, 3, 7, 31, 32, 127, 128, 255, 256, -1, -2, -128, -129]
    wide = [0x7FFF, 0x8000, 0xFFFF, 0x10000, 0x7FFFFF, 0x800000, 0x1000001, -0x8001, 2**31, 2**32]
    return [*small, *wide, top, top - 1, top + 1, top // 2, top // 3, -top // 3, 2**32 - 1]


def _random_integer(random: _Random, width: int) -> int:
    value = random.bits(width if random.bits(1) else random.between(1, width))
    if random.bits(2) == 0:  # with few digits, so that a conversion meets ties
        cut = random.between(0, value.bit_length())
        value = value >> cut << cut
    return -value if random.bits(1) else value


def _float_edges(exponent_bits: int, fraction_bits: int) -> list[int]:
    unit = 1 << fraction_bits
    one = (2 ** (exponent_bits - 1) - 1) * unit
    infinity = (2**exponent_bits - 1) * unit
    sign = infinity + unit
    both = [0, 1, unit - 1, unit, one - unit, one - 1, one, one + unit // 2]
    both += [one + unit + unit // 4, infinity - 1, infinity]
    positive = [unit // 2, unit + 1, 2 * unit - 1, one + 1, one + unit, one + 3 * unit // 2]
    positive += [infinity - 2 * unit, infinity - unit]
    nans = [infinity + unit // 2 + 1, sign + infinity + unit // 4 + 2]  # quiet, and signalling
    return [*both, *(sign + value for value in both), *positive, *nans]


def _random_float(random: _Random, exponent_bits: int, fraction_bits: int) -> int:
    """Many lie at the ends of the ranges of other types, and many have few digits."""
    bias = 2 ** (exponent_bits - 1) - 1
    ranges = [(-3, 3), (-3, 3), (-11, 17), (-27, -12), (6, 33), (61, 65), (-152, -124)]
    ranges += [(-bias, 2 - bias), (-bias, bias), (126, 128)]
    power = random.between(*ranges[random.between(0, len(ranges) - 1)])
    exponent = bias + power if abs(power) <= bias else random.between(0, 2 * bias)
    fraction = random.bits(fraction_bits)
    if random.bits(1):
        cut = random.between(0, fraction_bits)
        fraction = (fraction >> cut << cut) - (random.bits(2) == 0)
    magnitude = max(0, (exponent << fraction_bits) + fraction)
    return random.bits(1) << (exponent_bits + fraction_bits) | magnitude


def _with_edges(edges: list[int], others: list[int], place: int, random: _Random) -> list[int]:
    assert len(edges) == EDGES
    if place < 2:
        return [edges[row // EDGES**place % EDGES] for row in range(EDGES**2)] + others
    return [edges[random.between(0, EDGES - 1)] for _ in range(EDGES**2)] + others


def _values(kind: str, place: int, random: _Random) -> list[int]:
    if kind in ("f16x2", "bf16x2", "u16x2", "s16x2"):
        low, high = _values(kind[:-2], place, random), _values(kind[:-2], place, random)
        return [a | b << 16 for a, b in zip(low, reversed(high), strict=True)]
    if kind in FORMATS:
        others = [_random_float(random, *FORMATS[kind]) for _ in range(ROWS // 2)]
        return _with_edges(_float_edges(*FORMATS[kind]), others, place, random)
    if kind.endswith("_in_64"):
        word = "f32" if kind.startswith("f32") else kind.replace("_in_64", "x2")
        low, high = _values(word, place % 2, random), _values(word, place % 2, random)
        return [a | b << 32 for a, b in zip(low, reversed(high), strict=True)]
    if kind.startswith("nonzero_"):
        return [value or 5 for value in _values(kind.removeprefix("nonzero_"), place, random)]
    if kind.startswith("below_"):
        return [random.between(0, int(kind.removeprefix("below_")) - 1) for _ in range(ROWS)]
    if kind == "offset":
        return [random.between(-20, 20) % 2**32 for _ in range(ROWS)]
    if kind == "amount":
        return [random.between(0, 70) if row % 8 else random.bits(32) for row in range(ROWS)]
    if kind == "lanes":  # the same in a whole warp
        return [mask for _ in range(ROWS // 32) for mask in [random.bits(32)] * 32]
    if kind == "votes":  # which in many warps are all the same
        return [random.bits(1) if row // 32 % 4 > 1 else row // 32 % 2 for row in range(ROWS)]
    if kind in ("e4m3x2", "e5m2x2"):
        return [random.bits(8) << 8 | row % 256 for row in range(ROWS)]
    if kind.startswith("any"):
        return [random.bits(int(kind.removeprefix("any"))) for _ in range(ROWS)]
    width = max(16, int(kind[1:]))
    others = [_random_integer(random, width) for _ in range(ROWS // 2)]
    return [value % 2**width for value in _with_edges(_integer_edges(width), others, place, random)]


@functools.cache
def column(kind: str, place: int) -> Words:
    """`kind` is a type of PTX or one of the names above, and `place` counts a case's inputs."""
    return np.array(_values(kind, place, _Random(kind, place)), dtype=np.uint64)
