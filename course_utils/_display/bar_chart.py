"""Rows that each have a name, perhaps a bar, and some figures."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape

from course_utils._display.pages import Chart, Pane

_ROW, _BAR, _AXIS = 22, 14, 36  # heights, in pixels
_LETTER, _BOLD_LETTER = 7.4, 8.8  # generous widths
_LONGEST_NAME = 26
_LEAST_PLOT = 60  # pixels across


@dataclass(frozen=True)
class Bar:
    value: float
    low: float
    high: float
    colour: str  # a class in the page's style
    is_hatched: bool = False  # an estimate must not look like a measurement
    is_faint: bool = False


@dataclass(frozen=True)
class Row:
    name: str
    cells: Sequence[str] = ()
    bar: Bar | None = None
    note: str = ""  # in place of a bar and figures
    is_bold: bool = False
    is_heading: bool = False  # of the rows and the columns below it


@dataclass(frozen=True)
class Scale:
    end: float
    start: float = 0  # above zero, the scale is logarithmic

    def place(self, value: float) -> float:
        """As a percentage, and no further than the ends."""
        value = min(max(value, self.start), self.end)
        if self.start:
            return 100 * math.log(value / self.start) / math.log(self.end / self.start)
        return 100 * value / self.end

    def ticks(self) -> list[float]:
        if self.start:
            first, last = math.ceil(math.log10(self.start)), math.floor(math.log10(self.end))
            return [10.0**power for power in range(first, last + 1)]
        unit = 10.0 ** math.floor(math.log10(self.end / 4))
        step = next(unit * size for size in (1, 2, 5, 10) if self.end / (unit * size) < 4)
        return [step * number for number in range(int(self.end / step) + 1)]


def text(x: str, y: float, words: str, kind: str = "", anchor: str = "start") -> str:
    """`y` is the middle of the letters."""
    place = f'x="{x}" y="{y + 4.5:.1f}" text-anchor="{anchor}"'
    return f'<text class="{kind}" {place}>{escape(words)}</text>' if words else ""


def line(x1: float, y1: float, x2: float, y2: float, kind: str = "stroke", more: str = "") -> str:
    """Across in percentages, and down in pixels."""
    ends = f'x1="{x1:.2f}%" y1="{y1:.1f}" x2="{x2:.2f}%" y2="{y2:.1f}"'
    return f'<line class="{kind}" {ends} {more}/>'


def box(x: float, y: float, width: float, height: float, kind: str, more: str = "") -> str:
    """Across in percentages, and down in pixels."""
    place = f'x="{x:.2f}%" y="{y:g}" width="{width:.2f}%" height="{height:g}"'
    return f'<rect class="{kind}" {place} {more}/>'


def shortened(name: str) -> str:
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"


def width_of(words: str, is_bold: bool) -> int:
    return round(len(words) * (_BOLD_LETTER if is_bold else _LETTER)) + 14


def chart(
    rows: Sequence[Row],
    scale: Scale | None = None,
    axis: str = "",
    mark: float | None = None,
    minor: Sequence[int] = (),
) -> Chart:
    """`mark` gets a dashed line. `minor` are the columns that a narrow window can do without."""
    middles: list[float] = []
    bottom = 0.0
    for row in rows:
        bottom += _ROW + 8 * (row.is_heading and bool(middles))
        middles.append(bottom - _ROW / 2)
    placed = list(zip(rows, middles, strict=True))

    def kind(row: Row) -> str:
        return "muted" if row.is_heading else "bold" * row.is_bold

    def name(row: Row, y: float) -> str:
        if row.is_heading:
            return text("0", y, row.name, "muted bold")
        if not row.name:  # a note on the row above
            return text("20", y - 4, row.note, "muted")
        return text("8", y, shortened(row.name), kind(row))

    plot = "".join(_plot(placed, scale, axis, mark)) if scale else ""
    plot += "".join(text("4", y, row.note, "muted") for row, y in placed if row.name)
    widths = [width_of(shortened(row.name), row.is_bold) for row in rows if not row.is_heading]
    names = Pane("".join(name(*each) for each in placed), max([144, *widths]))
    panes = [names, Pane(plot, least_width=_LEAST_PLOT)]
    for column in range(max(len(row.cells) for row in rows)):
        cells = [(row.cells[column], row, y) for row, y in placed if column < len(row.cells)]
        shapes = "".join(text("100%", y, cell, kind(row), "end") for cell, row, y in cells)
        width = max(width_of(cell, row.is_bold) for cell, row, _ in cells)
        panes.append(Pane(shapes, width, column in minor))
    return Chart(panes, round(bottom) + _AXIS * bool(axis), _in_words(rows))


def _plot(
    placed: list[tuple[Row, float]], scale: Scale, axis: str, mark: float | None
) -> Iterator[str]:
    # Upright lines are drawn row by row, so that they cross no heading and no note.
    barred = [(row.bar, y) for row, y in placed if row.bar]
    bottom = placed[-1][1] + _ROW / 2
    ticks = scale.ticks() if axis else []
    for tick in ticks:
        x, kind = scale.place(tick), "muted" + " minor" * (ticks[0] < tick < ticks[-1])
        yield from (line(x, y - _ROW / 2, x, y + _ROW / 2, "rule") for _, y in barred)
        yield text(f"{x:.2f}%", bottom + 9, f"{tick:,.10g}", kind, "middle")
    yield text("50%", bottom + 26, axis, "muted", "middle")
    for bar, y in barred:
        yield _bar(bar, y, scale)
        if mark:
            x = scale.place(mark)
            yield line(x, y - _ROW / 2, x, y + _ROW / 2, more='stroke-dasharray="3 2.5"')


def _bar(bar: Bar, y: float, scale: Scale) -> str:
    end, low, high = (scale.place(value) for value in (bar.value, bar.low, bar.high))
    box = f'y="{y - _BAR / 2}" width="{end:.2f}%" height="{_BAR}"'
    shapes = f'<rect class="{"hollow" if bar.is_hatched else "solid"}" {box}/>'
    if bar.is_hatched:
        shapes += line(0, y, end, y, more=f'stroke-width="{_BAR}" stroke-dasharray="1.5 3"')
    shapes = f'<g class="{bar.colour}" opacity="{0.5 if bar.is_faint else 1}">{shapes}</g>'
    if bar.value > scale.end:
        return shapes + f'<g transform="translate(2)">{text("100%", y, "▸", "muted")}</g>'
    if high - low > 1:
        shapes += line(low, y, high, y)
        shapes += "".join(line(x, y - 3.5, x, y + 3.5) for x in (low, high))
    return shapes


def _in_words(rows: Sequence[Row]) -> list[str]:
    def widest(column: int) -> int:
        return max(len(row.cells[column]) for row in rows if column < len(row.cells))

    names = [row.name if row.is_heading else f"  {row.name}" for row in rows]
    first = max(map(len, names))
    figures = (
        "".join(cell.rjust(widest(column) + 2) for column, cell in enumerate(row.cells))
        for row in rows
    )
    return [
        f"{name.ljust(first)}{cells}  {row.note}".rstrip()
        for name, cells, row in zip(names, figures, rows, strict=True)
    ]
