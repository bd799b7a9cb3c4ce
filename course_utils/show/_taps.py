"""A widget that shows which inputs one output of a dilated convolution reads."""

from collections.abc import Iterator

import ipywidgets as widgets

from course_utils._display.bar_chart import box, line, text
from course_utils._display.pages import Block, Chart, Pane, Text
from course_utils._display.sliders import show_with_sliders
from course_utils.show._shapes import centred

_CHANNELS, _LENGTH, _MOST_DILATION, _MOST_TAPS = 4, 24, 8, 5
_OUTPUT_CHANNEL = 1
_ROW, _INPUT_TOP, _OUTPUT_TOP = 18, 20, 150  # pixels
_BOTTOM = _OUTPUT_TOP + _CHANNELS * _ROW
_LEAST_MARGIN = 6  # columns, so that the picture keeps still for most settings


def inputs_of_one_output() -> None:
    """With sliders for the position, the dilation and the kernel size."""
    sliders = [
        widgets.IntSlider(2, 0, _LENGTH - 1, description="Position"),
        widgets.IntSlider(4, 1, _MOST_DILATION, description="Dilation"),
        widgets.IntSlider(3, 1, _MOST_TAPS, 2, description="Taps"),
    ]
    show_with_sliders("[the inputs that one output reads]", draw_taps, sliders)


def positions_read(position: int, dilation: int, taps: int) -> list[int]:
    return [position + (tap - taps // 2) * dilation for tap in range(taps)]


def draw_taps(position: int, dilation: int, taps: int) -> list[Block]:
    read = positions_read(position, dilation, taps)
    inside = [column for column in read if 0 <= column < _LENGTH]
    names = "".join(
        text("0", top + _CHANNELS * _ROW / 2, name, "bold")
        for name, top in [("y", _INPUT_TOP), ("out", _OUTPUT_TOP)]
    )
    panes = [Pane(names, 28), Pane("".join(_grids(position, dilation, read))), Pane("", 10)]
    words = [f"Tap {tap} reads position {column}." for tap, column in enumerate(read)]
    return [
        Text(
            f"{_CHANNELS} channels by {_LENGTH} positions. The dotted cells are padding.", "muted"
        ),
        Chart(panes, _BOTTOM + 20, words),
        Text(
            f"reads y[c]{inside} in every channel c: {_CHANNELS * len(inside)} values, "
            f"and {_CHANNELS * (taps - len(inside))} zeros.",
            lead=f"out[{_OUTPUT_CHANNEL}][{position}]",
        ),
    ]


def _grids(position: int, dilation: int, read: list[int]) -> Iterator[str]:
    halo = position - read[0]
    margin = max(halo, _LEAST_MARGIN)
    width = 100 / (_LENGTH + 2 * margin)

    def middle(column: int) -> float:
        return (margin + column + 0.5) * width

    def cells(column: int, top: int, kind: str, more: str = "", rows: int = 1) -> str:
        return box(middle(column) - width / 2, top, width, rows * _ROW, kind, more)

    for tap, column in enumerate(read):
        is_padding = not 0 <= column < _LENGTH
        yield cells(column, _INPUT_TOP, "tint step" if is_padding else "solid step", rows=_CHANNELS)
        for channel in range(_CHANNELS) if is_padding else ():
            yield centred(middle(column), _INPUT_TOP + (channel + 0.5) * _ROW, "0", "")
        yield centred(middle(column), _INPUT_TOP - 10, f"k={tap}" if dilation > 3 else str(tap), "")

    chosen, outline = _OUTPUT_TOP + _OUTPUT_CHANNEL * _ROW, 'stroke-width=".6"'
    yield cells(position, chosen, "solid yours")
    for down in range(0, _CHANNELS * _ROW, _ROW):
        for column in range(-halo, _LENGTH + halo):
            if 0 <= column < _LENGTH:
                yield cells(column, _INPUT_TOP + down, "outline peer", outline)
                yield cells(column, _OUTPUT_TOP + down, "outline peer", outline)
            else:
                dotted = f'{outline} stroke-dasharray="1 3"'
                yield cells(column, _INPUT_TOP + down, "outline peer", dotted)

    for column in read:
        ends = middle(column), _INPUT_TOP + _CHANNELS * _ROW, middle(position), chosen
        yield line(*ends, "stroke step", 'stroke-width="1.5"')
    yield from (centred(middle(at), _BOTTOM + 11, str(at)) for at in range(0, _LENGTH, 4))
