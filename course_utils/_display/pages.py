"""A page is a list of blocks. It is written as HTML for a live notebook, as one SVG picture for a
saved one, and as plain text for a terminal and for alt text. page_style.py has its classes.
"""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from itertools import zip_longest

from course_utils._display.page_style import GAP, HTML, INSET, SHARED, WIDTH

_MARGIN = 10
_TEXT_COLUMNS = 96
NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f]")

# For each kind of paragraph: the height of a line, and a generous width for a letter.
_METRICS = {
    "plain": (19, 7.0),
    "muted": (17, 6.4),
    "warning": (19, 7.6),
    "verdict": (22, 8.2),
    "code": (19, 7.3),
    "listing": (16, 7.3),  # one line of a program's output, with its spaces kept
}


@dataclass(frozen=True)
class Text:
    text: str
    kind: str = "plain"  # one of _METRICS
    lead: str = ""  # in bold, before the text

    @property
    def whole(self) -> str:
        if self.kind == "listing":
            return self.text
        return " ".join(f"{self.lead} {self.text}".split())


@dataclass(frozen=True)
class Card:
    texts: Sequence[Text]
    colour: str = "yours"  # a class in page_style.py


@dataclass(frozen=True)
class Pane:
    """One column of a chart. Its shapes may be placed by percentages of its width."""

    shapes: str
    width: int | None = None  # None takes what the others leave
    is_minor: bool = False  # so a narrow window goes without it
    least_width: int = 110  # without a width; in a narrower window the chart scrolls


@dataclass(frozen=True)
class Chart:
    panes: Sequence[Pane]
    height: int
    lines: Sequence[str]  # the same in words


@dataclass(frozen=True)
class TableRow:
    """A name and then figures. A name alone spans the table."""

    cells: Sequence[str]
    kind: str = ""  # classes in page_style.py
    is_ruled: bool = False  # off from the row above


@dataclass(frozen=True)
class Table:
    heading: Sequence[str]
    rows: Sequence[TableRow]

    @property
    def all_rows(self) -> list[TableRow]:
        return [TableRow(self.heading, "muted"), *self.rows]

    def letters(self) -> list[int]:
        """In each column's longest cell."""
        full = [row.cells for row in self.all_rows if len(row.cells) > 1]
        return [max(map(len, column)) for column in zip_longest(*full, fillvalue="")]


Block = Text | Card | Chart | Table


def as_text(page: Sequence[Block], wrap: bool = True) -> str:
    def lines(block: Block) -> list[str]:
        match block:
            case Chart():
                return ["", *block.lines, ""]
            case Card():
                return [line for text in block.texts for line in lines(text)]
            case Text(kind="code"):
                return [f"    {block.whole}"]
            case Text(kind="listing"):
                return [block.whole]
            case Table():
                return ["", *_table_as_text(block), ""]
        return textwrap.wrap(block.whole, _TEXT_COLUMNS) if wrap else [block.whole]

    return "\n".join(line for block in page for line in lines(block)).strip("\n")


def _table_as_text(table: Table) -> Iterator[str]:
    first, *others = table.letters()
    for name, *figures in (row.cells for row in table.all_rows):
        cells = (cell.rjust(width + 3) for cell, width in zip(figures, others, strict=False))
        yield (name.ljust(first) + "".join(cells)).rstrip()


def as_html(page: Sequence[Block], name: str) -> str:
    def written(block: Block) -> str:
        match block:
            case Chart():
                panes = "".join(_pane(pane, block.height) for pane in block.panes)
                words = escape("\n".join(block.lines))
                return f'<div class="chart" role="img" aria-label="{words}">{panes}</div>'
            case Card():
                texts = "".join(map(written, block.texts))
                return f'<div class="card {block.colour}"><div>{texts}</div></div>'
            case Table():
                rows, style = "".join(_table_rows(block)), f"--figures: {len(block.heading) - 1}"
                return f'<div class="table"><table style="{style}">{rows}</table></div>'
        lead = f'<span class="bold">{escape(block.lead)}</span> ' * bool(block.lead)
        return f'<p class="{block.kind}">{lead}{escape(block.text)}</p>'

    return (
        f'<style>{SHARED}{HTML}</style><div class="fc" role="figure" '
        f'aria-label="{escape(name)}">{"".join(map(written, page))}</div>'
    )


def _pane(pane: Pane, height: int) -> str:
    kind = "fluid" if pane.width is None else "minor" * pane.is_minor
    width = pane.width or pane.least_width * bool(pane.shapes)
    size = f'width="{width}" height="{height}" style="min-width: {width}px"'
    return f'<svg class="{kind}" {size}>{pane.shapes}</svg>'


def _table_rows(table: Table) -> Iterator[str]:
    for number, row in enumerate(table.all_rows):
        tag = "td" if number else "th"
        span = f' colspan="{len(table.heading)}"' * (len(row.cells) == 1)
        cells = "".join(f"<{tag}{span}>{escape(cell)}</{tag}>" for cell in row.cells)
        yield f'<tr class="{row.kind}{" ruled" * row.is_ruled}">{cells}</tr>'


def as_svg(page: Sequence[Block], name: str) -> str:
    body, height = _stacked(page, WIDTH - 2 * _MARGIN)
    height += 2 * _MARGIN
    picture = (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="fc" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" role="img"><title>{escape(name)}</title>'
        f'<style>{SHARED}</style><rect class="paper" width="100%" height="100%"/>'
        f'<g transform="translate({_MARGIN} {_MARGIN})">{body}</g></svg>'
    )
    return NOT_IN_XML.sub("", picture)


def _stacked(page: Sequence[Block], width: int) -> tuple[str, int]:
    """The blocks, one under another, and their height."""
    parts, y = [], 0
    for block in page:
        match block:
            case Chart():
                shapes, height = "".join(_side_by_side(block, width)), block.height + 2 * GAP
            case Card():
                inside, height = _stacked(block.texts, width - 3 * INSET)
                box = f'class="solid {block.colour}" y="{GAP / 2}" height="{height + INSET}"'
                shapes = f'<rect {box} width="{width}" opacity=".09"/><rect {box} width="4"/>'
                shapes += f'<g transform="translate({INSET + 4} {GAP + 1})">{inside}</g>'
                height += INSET + GAP
            case Table():
                shapes, height = _table_as_svg(block, width)
            case Text():
                shapes, height = _paragraph(block, width)
        parts.append(f'<g transform="translate(0 {y})">{shapes}</g>')
        y += height
    return "\n".join(parts), y


def _side_by_side(chart: Chart, width: int) -> Iterator[str]:
    x, spare = 0, width - sum(pane.width or 0 for pane in chart.panes)
    for pane in chart.panes:
        size = f'width="{pane.width or spare}" height="{chart.height}"'
        yield f'<svg x="{x}" y="{GAP}" {size} overflow="visible">{pane.shapes}</svg>'
        x += pane.width or spare


def _table_as_svg(table: Table, width: int) -> tuple[str, int]:
    leading, letter = _METRICS["warning"]
    widths = [round(letters * letter) + 20 for letters in table.letters()[1:]]
    rights = [width - sum(widths[column + 1 :]) for column in range(len(widths))]
    shapes, y = "", GAP
    for row in table.all_rows:
        if row.is_ruled:
            shapes += f'<path class="rule" d="M0 {y + 1.5}h{width}"/>'
            y += 4
        name, *figures = row.cells
        room = width - sum(widths) * bool(figures)
        first, *rest = textwrap.wrap(name, max(int(room / letter), 10)) or [""]
        spans = escape(first) + "".join(
            f'<tspan x="{right}" text-anchor="end">{escape(cell)}</tspan>'
            for cell, right in zip(figures, rights, strict=False)
            if cell
        )
        for line in (spans, *map(escape, rest)):
            y += leading
            shapes += f'<text class="{row.kind}" y="{y - 5}">{line}</text>'
    return shapes, y + GAP


def _paragraph(text: Text, width: int) -> tuple[str, int]:
    """SVG does not wrap its text, so this does."""
    leading, letter = _METRICS[text.kind]
    x, bold_left, shapes = 16 * (text.kind == "code"), len(text.lead), ""
    lines = textwrap.wrap(text.whole, int((width - x) / letter))
    for number, line in enumerate(lines, 1):
        bold, rest = escape(line[:bold_left]), escape(line[bold_left:])
        shapes += f'<text class="{text.kind}" x="{x}" y="{number * leading - 5}">'
        shapes += f'<tspan class="bold">{bold}</tspan>' * bool(bold) + f"{rest}</text>"
        bold_left = max(0, bold_left - len(line) - 1)
    return shapes, max(len(lines), 1) * leading + 2
