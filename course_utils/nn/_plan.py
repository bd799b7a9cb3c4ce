"""Chooses how Hopper's general product divides a convolution, by predicting its cycles."""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

from course_utils.nn._kernels import MULTIPROCESSORS

# Outputs by positions, and an H100's cycles for one tap of one chunk in such a tile. The lines go
# through the times at 128 and 256 positions.
TILES = {(128, length): 100 + 3.9 * length for length in range(256, 96, -32)} | {
    (64, length): 140 + 1.875 * length for length in range(256, 0, -64)
}
_ROW_BYTES, _HALO = 128, 64  # as in detail/product/layout.cuh
_L2_BYTES_PER_CYCLE = 40  # for each multiprocessor, when all are loading
_PIECE = 128 * 64  # sums, which the epilogue stores in about 1,000 cycles
_COST_OF_JOINING = 1.05  # its gaps must be written, and its epilogue divides
_MOST_PARTS = 8


class Plan(NamedTuple):
    outputs: int  # of a tile
    length: int
    is_joined: bool  # whether the samples lie end to end
    parts: int  # into which each tile of the last wave is split


@functools.lru_cache(4096)
def best_plan(N: int, L: int, outputs: int, input_bytes: int, K: int, dilation: int) -> Plan:
    """`input_bytes` are those of one position, in the type that is multiplied."""
    return min(_plans(N, L, outputs, input_bytes, K, dilation), key=lambda each: each[0])[1]


def _plans(
    N: int, L: int, outputs: int, input_bytes: int, K: int, dilation: int
) -> Iterator[tuple[float, Plan]]:
    shifts = [tap * dilation - (K - 1) * dilation // 2 for tap in range(K)]
    shifts = [shift for shift in shifts if abs(shift) < L] or [0]  # the others read only padding
    steps = max(-(-input_bytes // _ROW_BYTES), len(shifts))  # chunks or taps, whichever are split
    sharing = min(_HALO // dilation + 1, len(shifts))  # taps, in a window
    for (height, length), multiplying in TILES.items():
        rows = height + (length + (sharing - 1) * dilation) / sharing
        per_tap = max(multiplying, rows * _ROW_BYTES / _L2_BYTES_PER_CYCLE)
        pieces, in_sample = height * length / _PIECE, -(-L // length)
        middle = (in_sample - 1) // 2 * length  # that tile skips the fewest taps
        busiest = sum(-length < middle + shift < L for shift in shifts)
        for is_joined in (False, True):
            along = -(-N * (L + max(shifts)) // length) if is_joined else N * in_sample
            waves, rest = divmod(along * -(-outputs // height), MULTIPROCESSORS)
            taps = len(shifts) if is_joined else busiest
            products = input_bytes / _ROW_BYTES * taps * per_tap
            epilogue = 1000 * (math.ceil(pieces) + 1)
            for parts in range(1, min(MULTIPROCESSORS // rest, _MOST_PARTS) + 1) if rest else [1]:
                adding = 3000 + 1500 * pieces * parts if parts > 1 else 0
                last = products * -(-steps // parts) / steps + adding + epilogue
                cycles = waves * (products + epilogue) + (last if rest else 0)
                joining = _COST_OF_JOINING if is_joined else 1
                yield cycles * joining, Plan(height, length, is_joined, parts)
