"""Comparisons as Markdown tables, for the terminal and the docs."""

import functools
import math
import re
from collections.abc import Callable
from pathlib import Path

from course_utils._measure.timing import records
from course_utils._measure.timing.results import COMPILED, EAGER, FLOOR, Comparison, Timing

SHORTCUT = "†"
_HEADLINE_STEPS = ("production", "production_block", "hopper")
_ROLES = ("step", "yours", "peer", "floor")


def in_display_order(comparison: Comparison) -> list[Timing]:
    return sorted(comparison.timings, key=lambda timing: _ROLES.index(timing.role))


def microseconds(value: float) -> str:
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"


def markdown(heading: list[str], *rows: list[str]) -> str:
    """The columns after the first hold figures, and are aligned to the right."""
    rule = ["---"] + ["--:"] * (len(heading) - 1)
    return "".join(f"| {' | '.join(line)} |\n" for line in (heading, rule, *rows))


def table(shapes: list[Comparison], headline: bool = False) -> str:
    """GPU time for each shape. Class and memory go by the first. A headline has the last steps."""
    rows = in_display_order(shapes[0])
    if headline:
        rows = [t for t in rows if t.role != "step" or t.name in _HEADLINE_STEPS]
    details = shapes[0].has_classes
    heading = [*(shape.shape for shape in shapes), *["Class", "Peak MB"] * details]
    lines = [["µs per call (× floor)", *heading]]
    for row in rows:
        cells = [_cell(shape, row.name) for shape in shapes]
        lines.append([_label(row), *cells, *class_and_memory(row) * details])
    shown = {row.name for row in rows}
    notes = [
        f"{SHORTCUT} {timing.name}{f' at {shape.shape}' * (len(shapes) > 1)}: {timing.shortcut}."
        for shape in shapes
        for timing in shape.timings
        if timing.shortcut and timing.name in shown
    ]
    body = markdown(*lines)
    return (
        f"{body}\n{_caption(shapes[0])}\n"
        + "\n" * bool(notes)
        + "".join(f"- {note}\n" for note in notes)
    )


def shape_by_shape(shapes: list[Comparison], clock: str = "gpu") -> str:
    """For many shapes and few candidates: a row for each shape."""
    names = [timing.name for timing in in_display_order(shapes[0])]
    rows = [[shape.shape, *(_cell(shape, name, clock) for name in names)] for shape in shapes]
    unit = "µs per call (× floor)" if clock == "gpu" else "µs per call, from Python"
    body = markdown([unit, *map(_label, in_display_order(shapes[0]))], *rows)
    return f"{body}\n{_caption(shapes[0])}\n"


def speed_ups(shapes: list[Comparison]) -> str:
    """For one step, a row for each shape: how many times as fast as torch.compile it is."""
    step = in_display_order(shapes[0])[0]
    names = [step.name, EAGER, COMPILED, FLOOR]

    def row(shape: Comparison) -> list[str]:
        times = {timing.name: timing.gpu.median for timing in shape.timings if timing.gpu}
        ratio = times[COMPILED] / times[step.name]
        return [
            shape.shape,
            *(microseconds(times[name]) for name in names),
            f"{math.floor(100 * ratio) / 100:.2f}",
        ]

    heading = ["µs per call", _label(step), EAGER, f"`{COMPILED}`", FLOOR, f"× `{COMPILED}`"]
    return f"{markdown(heading, *map(row, shapes))}\n{_caption(shapes[0])}\n"


def _label(row: Timing) -> str:
    return f"`{row.name}`" if row.role in ("step", "yours") or row.name == COMPILED else row.name


def _caption(shape: Comparison) -> str:
    card, date = shape.card, shape.recorded_on
    return f"{card.name}; {card.versions}" + (f"; recorded on {date}." if date else ".")


def class_and_memory(timing: Timing) -> list[str]:
    has_memory = timing.peak_megabytes is not None and timing.role != "floor"
    return [timing.meets, f"{timing.peak_megabytes:,.0f}" if has_memory else ""]


def _cell(shape: Comparison, name: str, clock: str = "gpu") -> str:
    timing = next(timing for timing in shape.timings if timing.name == name)
    if (spread := getattr(timing, clock)) is None:
        return timing.note
    has_ratio = shape.floor and timing.role != "floor" and clock == "gpu"
    ratio = f" ({spread.median / shape.floor:.2f})" if has_ratio else ""
    return microseconds(spread.median) + ratio + f" {SHORTCUT}" * bool(timing.shortcut)


_KINDS: dict[str, Callable[[list[Comparison]], str]] = {
    "figures": table,
    "headline": functools.partial(table, headline=True),
    "shapes": shape_by_shape,
    "speed-ups": speed_ups,
    "python": functools.partial(shape_by_shape, clock="python"),
}


def with_tables(page: str) -> str:
    """The page, with a table between each `<!-- KIND: PROBLEM -->` and its `<!-- end -->`."""
    marked = re.compile(rf"(<!-- ({'|'.join(_KINDS)}): (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)

    def filled(found: re.Match[str]) -> str:
        shapes = records.read_own(found[3])
        return found[1] + (_KINDS[found[2]](shapes) if shapes else "") + found[4]

    return marked.sub(filled, page)


def pages(checkout: Path) -> list[Path]:
    return [checkout / "README.md", checkout / "docs" / "benchmark.md"]
