"""The timing panel's page: the verdict, one of three views, and the counts."""

from collections.abc import Callable, Sequence

from course_utils._display import bar_chart, standings
from course_utils._display.bar_chart import Bar, Row, Scale
from course_utils._display.count_totals import totals
from course_utils._display.entries import COMPUTED, MEASURED, Entry, entries
from course_utils._display.estimates import roughly
from course_utils._display.pages import Block, Text
from course_utils._display.roofline import ridge, roofline
from course_utils._display.tables import SHORTCUT, class_and_memory, microseconds
from course_utils._measure.timing.results import Comparison, Snapshot, Spread

_MOST_TIMES_A_PEER = 15  # on a linear scale, which may run to four times the step
_STOPWATCHES = {
    "unsynchronised": "wall clock, not waiting",
    "one_input": "graph, the same input",
    "python": "wall clock, waiting",
    "gpu": "graph, rotating inputs",
}


def page(snapshot: Snapshot, view: str = "bars", clock: str = "gpu") -> list[Block]:
    comparison, shown = snapshot.comparison, entries(snapshot)
    if view == "stopwatches":
        shown = _for_stopwatches(shown)
    shortcuts = [f"{e.name}: {e.timing.shortcut}." for e in shown if e.timing.shortcut]
    notes = [" ".join([SHORTCUT, *shortcuts])] * bool(shortcuts)
    warnings = comparison.warnings + [
        f"{name} was disturbed: {timing.disturbance}."
        for standing in snapshot.standings
        for name, timing in (("Your last run", standing.last), ("The solution", standing.solution))
        if timing and timing.disturbance
    ]
    card, date = comparison.card, comparison.recorded_on
    if snapshot.is_measured:
        notes.append(f"Measured on {card.name}; {card.versions}.")
    elif date:
        notes.append(f"Recorded on {card.name}; {card.versions}; {date}.")
    else:
        notes.append(f"{comparison.problem} has no recorded figures, so PyTorch is not shown.")
    return [
        Text("", lead=f"{comparison.problem}, {comparison.shape}"),
        *standings.cards(snapshot),
        *[Text("The verdict goes by GPU time.", "muted")] * (clock == "python"),
        *VIEWS[view](comparison, shown, clock),
        *(Text(warning, "warning") for warning in warnings),
        *(Text(note, "muted") for note in notes),
        *totals(snapshot),
    ]


def bars(comparison: Comparison, shown: Sequence[Entry], clock: str) -> list[Block]:
    floor = next((_time(entry, clock) for entry in shown if entry.timing.role == "floor"), None)
    is_compute_bound = comparison.flops / comparison.bytes_moved > ridge(comparison)
    rate = comparison.flops / 1e6 if is_compute_bound else comparison.bytes_moved / 1e3
    details = comparison.has_classes

    def heading(entry: Entry) -> Row:
        is_guess = entry.timing.role == "yours" and entry.source != MEASURED
        spread = "likely" if is_guess else "spread" * (entry.source != COMPUTED)
        cells = ["µs", spread, "TFLOP/s" if is_compute_bound else "GB/s", "× floor"]
        cells += ["class", "peak MB"] * (details and not is_guess)
        has_times = any(_time(other, clock) for other in shown if other.source == entry.source)
        return Row(entry.source, cells if has_times else [], is_heading=True)

    def row(entry: Entry) -> Row:
        timing, spread = entry.timing, getattr(entry.timing, clock)
        if spread is None:
            note = "only GPU time is estimated" if timing.gpu else timing.note
            return Row(entry.label, note=note, is_bold=entry.is_yours)
        time, is_floor = spread.median, timing.role == "floor"
        if timing.estimated:
            likely = f"{roughly(spread.low)}–{roughly(spread.high)}" * (not is_floor)
            cells = [f"≈ {roughly(time)}", likely, f"≈ {roughly(rate / time)}"]
            cells.append(f"≈ {roughly(time / floor)}" if floor else "")
        else:
            cells = [microseconds(time), f"±{spread.relative:.1%}"]
            cells.append(f"{rate / time:,.{int(is_compute_bound)}f}")
            cells += [f"{time / floor:.2f}" if floor else "", *class_and_memory(timing) * details]
        if is_compute_bound and is_floor:  # a copy multiplies nothing
            cells[2] = ""
        return Row(entry.label, cells, _bar(entry, spread), is_bold=entry.is_yours)

    rows = []
    for place, entry in enumerate(shown):
        rows += [heading(entry)] * (not place or shown[place - 1].source != entry.source)
        rows.append(row(entry))
    scale = _scale(shown, clock)
    if scale is None:
        return [bar_chart.chart(rows)]
    quantity = "GPU time per call" if clock == "gpu" else "time per call from Python"
    axis = f"{quantity} (µs{', log scale' * bool(scale.start)})"
    return [bar_chart.chart(rows, scale, axis, floor, minor=(1, 2, 5))]


def _for_stopwatches(shown: Sequence[Entry]) -> list[Entry]:
    """At most one: the learner's if it was timed, or else the nearest thing to it."""
    timed = [e for e in shown if e.timing.python and e.timing.role != "floor" and not e.is_old]
    timed.sort(key=lambda e: (not e.is_yours, e.name == e.timing.name, e.timing.role != "peer"))
    return timed[:1]


def stopwatches(comparison: Comparison, shown: Sequence[Entry], clock: str) -> list[Block]:
    """One entry, timed in four ways."""
    if not shown:
        return [Text("There is nothing to show here: only a GPU can run the stopwatches.")]
    (chosen,) = shown
    rows = [Row(f"{chosen.source}: {chosen.label}", ["µs"], is_heading=True)]
    for field, label in _STOPWATCHES.items():
        spread = getattr(chosen.timing, field)
        bar = Bar(spread.median, spread.low, spread.high, chosen.colour, is_faint=field != clock)
        rows.append(Row(label, [microseconds(spread.median)], bar, is_bold=field == clock))
    scale = Scale(1.05 * max(row.bar.high for row in rows if row.bar))
    axis = "µs per call; dashed: the floor"
    whose = f"These are the times of {chosen.name}, and not of your code."
    why = " The stopwatches need a GPU." * (chosen.source != MEASURED)
    chart = bar_chart.chart(rows, scale, axis, comparison.floor)
    return [chart] if chosen.is_yours else [Text(why.strip(), lead=whose), chart]


def _time(entry: Entry, clock: str) -> float | None:
    spread: Spread | None = getattr(entry.timing, clock)
    return spread.median if spread else None


def _bar(entry: Entry, spread: Spread) -> Bar:
    ends = spread.median, spread.low, spread.high
    is_faint = entry.is_old or bool(entry.timing.disturbance)
    return Bar(*ends, entry.colour, entry.timing.estimated, is_faint)


def _scale(shown: Sequence[Entry], clock: str) -> Scale | None:
    """So that one very slow step does not squeeze the others into slivers."""
    spreads = [(e, spread) for e in shown if (spread := getattr(e.timing, clock))]
    if not spreads:
        return None
    yours = [spread.median for e, spread in spreads if e.is_yours]
    if not yours:  # the step to beat sets the scale
        yours = sorted(spread.median for e, spread in spreads if e.timing.role == "step")[:1]
    peers = [spread.median for e, spread in spreads if e.timing.role == "peer"]
    least, most = min(s.median for _, s in spreads), max(s.high for _, s in spreads)
    if yours and max(yours) > _MOST_TIMES_A_PEER * min(peers or [least]):
        return Scale(1.2 * most, least / 2)
    return Scale(4 * max(yours) if yours and most >= 6 * max(yours) else 1.03 * most)


VIEWS: dict[str, Callable[[Comparison, Sequence[Entry], str], list[Block]]] = {
    "bars": bars,
    "roofline": roofline,
    "stopwatches": stopwatches,
}
