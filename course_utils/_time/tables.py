"""Comparisons as Markdown tables, for the terminal and the docs."""

import re
from pathlib import Path

from .results import COMPILED, Comparison, Timing

_MARKED = re.compile(r"(<!-- (figures|headline): (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_ROLES = ("step", "yours", "peer", "floor")


def in_display_order(comparison: Comparison) -> list[Timing]:
    return sorted(comparison.timings, key=lambda timing: _ROLES.index(timing.role))


def microseconds(value: float) -> str:
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"


def table(shapes: list[Comparison], headline: bool = False) -> str:
    """GPU time for each shape. The headline has only the step that wins on the first."""
    rows = in_display_order(shapes[0])
    if headline:
        times = {t.gpu.median: t for t in rows if t.role == "step" and t.gpu}
        rows = [times[min(times)], *(t for t in rows if t.role != "step")]
    lines = [
        ["µs per call (× floor)", *(shape.shape for shape in shapes)],
        ["---", *["--:"] * len(shapes)],
    ]
    for row in rows:
        label = (
            f"`{row.name}`" if row.role in ("step", "yours") or row.name == COMPILED else row.name
        )
        lines.append([label, *(_cell(shape, row.name) for shape in shapes)])
    card, date = shapes[0].card, shapes[0].recorded_on
    caption = f"{card.name}; {card.versions}" + (f"; recorded on {date}." if date else ".")
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + f"\n{caption}\n"


def _cell(shape: Comparison, name: str) -> str:
    timing = next(timing for timing in shape.timings if timing.name == name)
    if timing.gpu is None:
        return timing.note
    ratio = (
        f" ({timing.gpu.median / shape.floor:.2f})"
        if shape.floor and timing.role != "floor"
        else ""
    )
    return microseconds(timing.gpu.median) + ratio


def with_tables(page: str, problems: dict[str, list[Comparison]]) -> str:
    """The page, with whatever stands between its markers brought up to date."""
    return _MARKED.sub(lambda m: m[1] + table(problems[m[3]], m[2] == "headline") + m[4], page)


def pages(checkout: Path) -> list[Path]:
    return [checkout / "README.md", checkout / "docs" / "benchmark.md"]
