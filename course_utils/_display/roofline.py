"""The timing panel's roofline: each entry's rate, under what the card allows."""

from collections.abc import Sequence

from course_utils._display.bar_chart import Scale, line, shortened, text, width_of
from course_utils._display.entries import MEASURED, Entry
from course_utils._display.estimates import roughly
from course_utils._display.pages import Block, Chart, Pane, Text
from course_utils._measure.timing.results import Comparison

_LEAST_HEIGHT, _KEY_ROW, _AXIS = 260, 19, 36  # pixels


def ridge(comparison: Comparison) -> float:
    """The operations per byte at which arithmetic takes over from memory as the limit."""
    return comparison.card.teraflops * 1e3 / comparison.card.gigabytes_per_second


def roofline(comparison: Comparison, shown: Sequence[Entry], clock: str) -> list[Block]:
    card, intensity = comparison.card, max(comparison.flops, 1) / comparison.bytes_moved
    slope = card.gigabytes_per_second / 1e3
    roofs = [card.teraflops]
    words = f"Memory: {card.gigabytes_per_second:,.0f} GB/s. float32: {card.teraflops:g} TFLOP/s."
    if comparison.has_classes and card.tensor_teraflops:
        roofs.append(card.tensor_teraflops)
        words += f" Tensor cores (dashed): {card.tensor_teraflops:g} TFLOP/s."
    rates = [
        (max(comparison.flops, 1) / spread.median / 1e6, entry)
        for entry in shown
        if entry.timing.role != "floor" and (spread := getattr(entry.timing, clock))
    ]
    rates.sort(key=lambda point: -point[0])

    across = Scale(max(intensity, roofs[-1] / slope) * 4, min(intensity, ridge(comparison)) / 3)
    heights = [across.start * slope, roofs[-1], *(rate for rate, _ in rates)]
    up = Scale(2 * max(heights), min(heights) / 1.5)
    height = max(_LEAST_HEIGHT, _KEY_ROW * (len(rates) + 1))

    def y_of(rate: float) -> float:
        return height * (1 - up.place(rate) / 100)

    scale, plot = text("0", 5, "TFLOP/s", "muted"), ""
    for tick in up.ticks():
        scale += text("88%", y_of(tick), f"{tick:,.10g}", "muted", "end") * (y_of(tick) > 18)
        plot += line(0, y_of(tick), 100, y_of(tick), "rule")
    for tick in across.ticks():
        x = across.place(tick)
        plot += line(x, 0, x, height, "rule")
        plot += text(f"{x:.2f}%", height + 9, f"{tick:,.10g}", "muted", "middle")
    plot += text("50%", height + 26, "arithmetic intensity: operations per byte", "muted", "middle")
    x, y = 0.0, y_of(across.start * slope)
    for roof, dashes in zip(roofs, ("none", "5 4"), strict=False):
        corner, style = (
            across.place(roof / slope),
            f'stroke-width="1.6" stroke-dasharray="{dashes}"',
        )
        plot += line(x, y, corner, y_of(roof), more=style)
        plot += line(corner, y_of(roof), 100, y_of(roof), more=style)
        x, y = corner, y_of(roof)

    x, key, dots = across.place(intensity), "", {}
    labels = [_label(entry, rate) for rate, entry in rates]
    for place, ((rate, entry), label) in enumerate(zip(rates, labels, strict=True)):
        y = height - _KEY_ROW * (len(rates) - place - 0.5)
        leader = line(x, y_of(rate), 100, y, more='stroke-dasharray="1.5 2.5"')
        plot += f'<g class="{entry.colour}">{leader}</g>'
        key += _dot(entry, "6", y) + text("17", y, label, "bold" * entry.is_yours)
        dots[entry.is_yours, place] = _dot(entry, f"{x:.2f}%", y_of(rate))
    plot += "".join(dots[order] for order in sorted(dots))  # the learner's on top

    widths = [width_of(label, e.is_yours) for label, (_, e) in zip(labels, rates, strict=True)]
    panes = [Pane(scale, 54), Pane(plot), Pane(key, max(widths, default=0) + 4)]
    lines = [f"TFLOP/s at {intensity:.3g} operations per byte", *(f"  {label}" for label in labels)]
    if sources := {e.source: e.timing.estimated for _, e in rates if e.source != MEASURED}:
        words += "".join(
            f" {'Hollow, with ≈' if is_hollow else 'Solid'}: {source[0].lower()}{source[1:]}."
            for source, is_hollow in sources.items()
        )
    absent = [e.name for e in shown if e.is_yours and e.timing.gpu and not getattr(e.timing, clock)]
    words += f" Not shown, since only GPU time is estimated: {', '.join(absent)}." * bool(absent)
    return [Chart(panes, height + _AXIS, lines), Text(words, "muted")]


def _label(entry: Entry, rate: float) -> str:
    figure = f"≈ {roughly(rate)}" if entry.timing.estimated else f"{rate:.3g}"
    return f"{shortened(entry.label)}: {figure}"


def _dot(entry: Entry, x: str, y: float) -> str:
    kind = f"{entry.colour} {'hollow' if entry.timing.estimated else 'solid'}"
    return f'<circle class="{kind}" cx="{x}" cy="{y:.1f}" r="{4 + entry.is_yours}"/>'
