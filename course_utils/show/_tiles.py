"""A widget for choosing a tile of the separable block."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

import ipywidgets as widgets
import torch

from course_utils._display.bar_chart import Scale, box, line, text
from course_utils._display.pages import Block, Chart, Pane, Text
from course_utils._display.sliders import show_with_sliders
from course_utils._host.backend import backend
from course_utils._run import worker
from course_utils.show._shapes import centred, counted

_KB = 1024
_STATIC_LIMIT = 48 * _KB
_SAMPLES, _CHANNELS, _HIDDEN, _LENGTH = 32, 256, 512, 4096
_MOST_REGISTERS = 255
_REGISTER_FILE = 65_536  # of a multiprocessor, on every card here
_LONGEST_NAME = 22  # letters, to leave a narrow window room for what fits
_ROW, _NAME, _BAR, _AXIS = 46, 20, 20, 18  # heights, in pixels


@dataclass(frozen=True)
class Multiprocessor:
    card: str
    shared_bytes: int
    reserved_bytes: int  # the driver's own, for each block
    threads: int


CARDS = (
    Multiprocessor("T4", 64 * _KB, 0, 1024),
    Multiprocessor("RTX 30, 40, 50", 100 * _KB, _KB, 1536),
    Multiprocessor("A100", 164 * _KB, _KB, 2048),
    Multiprocessor("H100", 228 * _KB, _KB, 2048),
)


@dataclass(frozen=True)
class Tile:
    positions: int = 32
    chunk: int = _HIDDEN
    taps: int = 9
    threads: int = 256
    value_bytes: int = 4

    @property
    def window(self) -> int:
        return self.positions + self.taps - 1

    @property
    def shared_bytes(self) -> int:
        return (_CHANNELS + self.chunk) * self.window * self.value_bytes

    @property
    def weight_traffic(self) -> int:
        """Bytes: every block reads both matrices once."""
        return _SAMPLES * _LENGTH // self.positions * 2 * _CHANNELS * _HIDDEN * self.value_bytes

    @property
    def sums(self) -> int:
        """A register each, for as long as the block runs."""
        return _CHANNELS * self.positions

    def limits_on(self, sm: Multiprocessor) -> dict[str, int]:
        """How many blocks each resource has room for."""
        return {
            "shared memory": sm.shared_bytes // (self.shared_bytes + sm.reserved_bytes),
            "registers": (_REGISTER_FILE - 1) // self.sums,  # the sums cannot have them all
            "threads": sm.threads // self.threads,
        }

    def blocks_on(self, sm: Multiprocessor) -> int:
        return min(self.limits_on(sm).values())


def choose_a_tile() -> None:
    """Shows what a tile costs, and how many fit on this card and on others."""
    cards = [*CARDS, worker.call(this_card)] if backend().is_gpu else list(CARDS)
    choices = {
        "positions": ("Positions", [8, 16, 32, 64, 128, 256]),
        "chunk": ("Hidden at once", [32, 64, 128, 256, 512]),
        "taps": ("Taps", [1, 3, 5, 7, 9, 15, 31]),
        "threads": ("Threads", [128, 256, 512, 1024]),
        "value_bytes": ("Bytes a value", [2, 4]),
    }
    sliders = [
        widgets.SelectionSlider(options=options, value=getattr(Tile(), field), description=label)
        for field, (label, options) in choices.items()
    ]

    def draw(*values: int) -> list[Block]:
        return draw_tile(Tile(**dict(zip(choices, values, strict=True))), cards)

    show_with_sliders("[what a tile costs, and how many fit]", draw, sliders)


def this_card() -> Multiprocessor:
    card = torch.cuda.get_device_properties()
    name = card.name.removeprefix("NVIDIA ").removeprefix("GeForce ")
    return Multiprocessor(
        textwrap.shorten(f"This card: {name}", _LONGEST_NAME, placeholder=""),
        card.shared_memory_per_multiprocessor,
        _KB if card.major >= 8 else 0,
        card.max_threads_per_multi_processor,
    )


def costs(tile: Tile) -> list[tuple[str, str]]:
    kind = "must be dynamic" if tile.shared_bytes > _STATIC_LIMIT else "may be static"
    sums = tile.sums // tile.threads
    remark = f", and it has at most {_MOST_REGISTERS} registers" * (sums >= _MOST_REGISTERS)
    if not remark and (share := tile.sums / _REGISTER_FILE) >= 0.25:
        remark = f". One block's sums take {share:.0%} of an SM's registers"
    return [
        (
            "Shared memory",
            f"({_CHANNELS} inputs + {tile.chunk} hidden) × {tile.window} × {tile.value_bytes} "
            f"bytes = {tile.shared_bytes / _KB:.4g} KB, which {kind}",
        ),
        (
            "Halo overhead",
            f"{tile.window} positions are expanded for {tile.positions} outputs: "
            f"{tile.window / tile.positions - 1:.0%} more work in the first product",
        ),
        (
            "Weights read",
            f"{tile.weight_traffic / 1e9:.2g} GB in all, if each block reads them once",
        ),
        ("Output sums", f"{sums} for each thread{remark}"),
    ]


def draw_tile(tile: Tile, cards: list[Multiprocessor]) -> list[Block]:
    """The costs come last: as their lines wrap and unwrap, they would shake what is below."""
    scale, bottom = Scale(max(sm.shared_bytes for sm in cards) / _KB), len(cards) * _ROW
    shapes = [shape for row, sm in enumerate(cards) for shape in _bar(tile, sm, scale, row * _ROW)]
    for tick in range(0, int(scale.end), 50):
        x = scale.place(tick)
        shapes += [line(x, bottom - 2, x, bottom + 2, "stroke peer")]
        shapes += [centred(x, bottom + 11, f"{tick} KB" if tick else "0")]
    words = [f"{sm.card}, with {sm.shared_bytes // _KB} KB: {_fit(tile, sm)}" for sm in cards]
    return [
        Text("One SM's shared memory: inputs blue, hidden orange.", "muted"),
        Chart([Pane("", 4), Pane("".join(shapes)), Pane("", 4)], bottom + _AXIS, words),
        *(Text(cost, lead=f"{name}:") for name, cost in costs(tile)),
        *_other_limits(tile, cards),
    ]


def _fit(tile: Tile, sm: Multiprocessor) -> str:
    blocks = tile.blocks_on(sm)
    if not blocks:
        return "does not fit"
    return f"{counted(blocks, 'block')}, {blocks * tile.threads // 32} warps"


def _other_limits(tile: Tile, cards: list[Multiprocessor]) -> Iterator[Text]:
    """Why a bar may have room that no block takes."""
    first = {sm.card: min(tile.limits_on(sm).items(), key=lambda each: each[1])[0] for sm in cards}
    for resource in ("registers", "threads"):
        if names := [card for card, limit in first.items() if limit == resource]:
            yield Text("; ".join(names), lead=f"{resource.capitalize()} run out first on:")


def _bar(tile: Tile, sm: Multiprocessor, scale: Scale, top: int) -> Iterator[str]:
    def span(start: float, size: float, inset: int, kind: str, more: str = "") -> str:
        left, right = scale.place(start / _KB), scale.place((start + size) / _KB)
        return box(left, top + _NAME + inset, right - left, _BAR - 2 * inset, kind, more)

    blocks = tile.blocks_on(sm)
    yield text("0", top + _NAME / 2, sm.card, "bold")
    yield text("100%", top + _NAME / 2, _fit(tile, sm), "" if blocks else "wrong", "end")
    yield span(0, sm.shared_bytes, 0, "hollow peer")
    inputs = tile.shared_bytes * _CHANNELS / (_CHANNELS + tile.chunk)
    faint = 'opacity=".3"' * (not blocks)  # one that does not fit shows by how much
    for block in range(max(blocks, 1)):
        start = block * (tile.shared_bytes + sm.reserved_bytes)
        yield span(start, inputs, 3, "solid step", faint)
        yield span(start + inputs, tile.shared_bytes - inputs, 3, "solid yours", faint)
