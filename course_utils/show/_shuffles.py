"""A widget that steps through the shuffles of a warp, from values that a kernel recorded."""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence

import ipywidgets as widgets
from torch import Tensor

from course_utils._display.bar_chart import box, line, text
from course_utils._display.pages import Block, Chart, Pane, Text
from course_utils._display.sliders import show_with_sliders
from course_utils._host.errors import CourseError
from course_utils.show._shapes import centred

_LANES = 32
_HEADING, _ROW = 22, 15  # heights, in pixels
_CELL = 0.48  # of the distance from one column to the next


def step_through_shuffles(trace: Tensor, offsets: Sequence[int]) -> None:
    """`trace[s, lane]` is the lane's value after shuffling down by the first s `offsets`."""
    if tuple(trace.shape) != (len(offsets) + 1, _LANES):
        raise CourseError(f"The trace must have {len(offsets) + 1} rows of {_LANES} lanes.")
    values = trace.tolist()
    step = widgets.IntSlider(len(offsets), 0, len(offsets), description="Shuffles")
    lane = widgets.IntSlider(0, 0, _LANES - 1, description="Follow lane")
    draw = functools.partial(draw_shuffles, values, offsets)
    show_with_sliders("[the lanes of a warp, shuffle by shuffle]", draw, [step, lane])


def _source(lane: int, offset: int) -> int:
    """Past the end of the warp, a lane is handed its own value."""
    return lane + offset if lane + offset < _LANES else lane


def contributors(offsets: Sequence[int], steps: int, lane: int) -> list[Counter[int]]:
    """For each row up to `steps`, how often each lane's value there ends up in this lane's."""
    rows = [Counter([lane])]
    for offset in reversed(offsets[:steps]):
        rows.insert(0, rows[0] + Counter(_source(i, offset) for i in rows[0].elements()))
    return rows


def draw_shuffles(
    values: list[list[float]], offsets: Sequence[int], steps: int, lane: int
) -> list[Block]:
    """The lanes run down the page, since 32 numbers do not fit across a narrow window."""
    feeding = contributors(offsets, steps, lane)
    names = ["start", *(f"down {offset}" for offset in offsets)]
    lanes = text("100%", _HEADING / 2, "lane", "muted", "end") + "".join(
        text("100%", _middle(i), str(i), "bold" if i == lane else "muted", "end")
        for i in range(_LANES)
    )
    shapes = "".join(_columns(values, offsets, names, feeding))
    words = [
        f"{name}: {' '.join(f'{value:g}' for value in row)}"
        for name, row in zip(names[: steps + 1], values, strict=False)
    ]
    how = "counted once" if max(feeding[0].values()) == 1 else "with repeats"
    return [
        Text("", lead=f"Lane {lane} holds {values[steps][lane]:g}."),
        Text(f"It has {len(feeding[0])} of the {_LANES} starting values, {how}.", "muted"),
        Chart([Pane(lanes, 28), Pane("", 10), Pane(shapes)], _HEADING + _LANES * _ROW, words),
    ]


def _middle(lane: int) -> float:
    return _HEADING + (lane + 0.5) * _ROW


def _columns(
    values: list[list[float]], offsets: Sequence[int], names: list[str], feeding: list[Counter[int]]
) -> Iterator[str]:
    pitch = 97 / (len(offsets) + _CELL)  # the rest is for the last heading
    width, steps = _CELL * pitch, len(feeding) - 1
    for column, name in enumerate(names):
        left = column * pitch
        yield centred(left + width / 2, _HEADING / 2, name, "muted" if column > steps else "")
        yield box(left, _HEADING, width, _LANES * _ROW, "rule", 'fill="none"')
        if column > steps:
            continue
        for i, value in enumerate(values[column]):
            y, feeds = _middle(i), i in feeding[column]
            if feeds:
                shade = "solid yours" if column == steps else "solid step"
                yield box(left, y - _ROW / 2 + 0.5, width, _ROW - 1, shade, 'opacity=".35"')
            yield centred(left + width / 2, y, f"{value:.4g}", "" if feeds else "muted")
            if feeds and column:
                before, source = left - pitch + width, _source(i, offsets[column - 1])
                yield line(before, y, left, y, "stroke peer", 'opacity=".6"')
                yield line(before, _middle(source), left, y, "stroke step", 'stroke-width=".8"')
