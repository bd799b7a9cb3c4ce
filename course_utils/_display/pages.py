"""A page is a list of blocks. It is written as HTML for a live notebook, as one SVG picture for a
saved one, and as plain text for a terminal and for alt text.

Colours are JupyterLab's variables, each with a fallback for where there is no theme.
"""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape

WIDTH = 760  # pixels, of the saved picture
_MARGIN, _GAP, _INSET = 10, 8, 12
_TEXT_COLUMNS = 96
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f]")

# For each kind of paragraph: the height of a line, and a generous width for a letter.
_METRICS = {
    "plain": (19, 7.0),
    "muted": (17, 6.4),
    "warning": (19, 7.6),
    "verdict": (22, 8.2),
    "code": (19, 7.3),
}

_STYLE = """
.fc {
  --ink: var(--jp-ui-font-color1, #1f2328); --muted: var(--jp-ui-font-color2, #656d76);
  --paper: var(--jp-layout-color0, #ffffff); --rule: var(--jp-border-color2, #e0e0e0);
  --c: var(--ink); color: var(--c); fill: var(--c);
  font: 13px system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif;
}
.fc text { fill: var(--c); font-variant-numeric: tabular-nums; white-space: pre }
.fc .yours { --c: var(--jp-warn-color1, #ee7733) }
.fc .step { --c: var(--jp-brand-color1, #4477aa) }
.fc .peer { --c: #9098a1 }
.fc .wrong { --c: var(--jp-error-color1, #cf222e) }
.fc .muted { --c: var(--muted); font-size: 12px }
.fc .warning { --c: var(--jp-error-color1, #cf222e); font-weight: 600 }
.fc .verdict { font-size: 15px }
.fc .code { font: 12px ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace }
.fc .bold { font-weight: 600 }
.fc .solid { fill: var(--c) }
.fc .hollow { fill: var(--paper); stroke: var(--c); stroke-width: 1.2 }
.fc .stroke { stroke: var(--c) }
.fc .rule { stroke: var(--rule) }
.fc .paper { fill: var(--paper) }
"""
_HTML_STYLE = f"""
div.fc {{ max-width: {WIDTH + 100}px; container-type: inline-size; line-height: 1.45 }}
.fc p {{ margin: 2px 0; color: var(--c); overflow-wrap: anywhere }}
.fc p.code {{ margin: 2px 0 5px 16px }}
.fc .card {{ margin: {_GAP}px 0; padding: 6px {_INSET}px; border-left: 4px solid var(--c);
  background: color-mix(in srgb, var(--c) 9%, transparent) }}
.fc .card > div {{ --c: var(--ink) }}
.fc .chart {{ display: flex; margin: {_GAP}px 0; overflow: auto hidden }}
.fc .chart svg {{ flex: none; overflow: visible }}
.fc .chart svg.fluid {{ flex: 1 }}
.fc .chart svg.fluid:not(:empty) {{ min-width: 110px }}
@container (max-width: 620px) {{ .fc .chart svg.minor {{ display: none }} }}
"""


@dataclass(frozen=True)
class Text:
    text: str
    kind: str = "plain"  # one of _METRICS
    lead: str = ""  # in bold, before the text

    @property
    def whole(self) -> str:
        return " ".join(f"{self.lead} {self.text}".split())


@dataclass(frozen=True)
class Card:
    texts: Sequence[Text]
    colour: str = "yours"  # a class in _STYLE


@dataclass(frozen=True)
class Pane:
    """One column of a chart. Its shapes may be placed by percentages of its width."""

    shapes: str
    width: int | None = None  # None takes what the others leave
    is_minor: bool = False  # so a narrow window goes without it


@dataclass(frozen=True)
class Chart:
    panes: Sequence[Pane]
    height: int
    lines: Sequence[str]  # the same in words


Block = Text | Card | Chart


def as_text(page: Sequence[Block], wrap: bool = True) -> str:
    def lines(block: Block) -> list[str]:
        match block:
            case Chart():
                return ["", *block.lines, ""]
            case Card():
                return [line for text in block.texts for line in lines(text)]
            case Text(kind="code"):
                return [f"    {block.whole}"]
        return textwrap.wrap(block.whole, _TEXT_COLUMNS) if wrap else [block.whole]

    return "\n".join(line for block in page for line in lines(block)).strip("\n")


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
        lead = f'<span class="bold">{escape(block.lead)}</span> ' * bool(block.lead)
        return f'<p class="{block.kind}">{lead}{escape(block.text)}</p>'

    return (
        f'<style>{_STYLE}{_HTML_STYLE}</style><div class="fc" role="figure" '
        f'aria-label="{escape(name)}">{"".join(map(written, page))}</div>'
    )


def _pane(pane: Pane, height: int) -> str:
    kind = "fluid" if pane.width is None else "minor" * pane.is_minor
    return f'<svg class="{kind}" width="{pane.width or 1}" height="{height}">{pane.shapes}</svg>'


def as_svg(page: Sequence[Block], name: str) -> str:
    body, height = _stacked(page, WIDTH - 2 * _MARGIN)
    height += 2 * _MARGIN
    picture = (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="fc" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" role="img"><title>{escape(name)}</title>'
        f'<style>{_STYLE}</style><rect class="paper" width="100%" height="100%"/>'
        f'<g transform="translate({_MARGIN} {_MARGIN})">{body}</g></svg>'
    )
    return _NOT_IN_XML.sub("", picture)


def _stacked(page: Sequence[Block], width: int) -> tuple[str, int]:
    """The blocks, one under another, and their height."""
    parts, y = [], 0
    for block in page:
        match block:
            case Chart():
                shapes, height = "".join(_side_by_side(block, width)), block.height + 2 * _GAP
            case Card():
                inside, height = _stacked(block.texts, width - 3 * _INSET)
                box = f'class="solid {block.colour}" y="{_GAP / 2}" height="{height + _INSET}"'
                shapes = f'<rect {box} width="{width}" opacity=".09"/><rect {box} width="4"/>'
                shapes += f'<g transform="translate({_INSET + 4} {_GAP + 1})">{inside}</g>'
                height += _INSET + _GAP
            case Text():
                shapes, height = _paragraph(block, width)
        parts.append(f'<g transform="translate(0 {y})">{shapes}</g>')
        y += height
    return "\n".join(parts), y


def _side_by_side(chart: Chart, width: int) -> Iterator[str]:
    x, spare = 0, width - sum(pane.width or 0 for pane in chart.panes)
    for pane in chart.panes:
        size = f'width="{pane.width or spare}" height="{chart.height}"'
        yield f'<svg x="{x}" y="{_GAP}" {size} overflow="visible">{pane.shapes}</svg>'
        x += pane.width or spare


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
    return shapes, len(lines) * leading + 2
