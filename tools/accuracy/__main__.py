import argparse
import re

from matplotlib.figure import Figure

from course_utils._display.tables import markdown
from course_utils._host.safe_write import replace

from . import PAGE, SETS, Trial, accuracy_of

_HEADING = ["Set", "Times", "Median error", "Nine in ten", "Worst", "Pairs in order"]
_MARKERS = [("o", "#d55e00"), ("+", "#0072b2"), ("x", "#555555")]
_WORST_SHOWN = 8


def row(name: str, trials: list[Trial]) -> list[str]:
    accuracy = accuracy_of(trials)
    errors = (accuracy.median, accuracy.nine_in_ten, accuracy.worst)
    pairs = f"{accuracy.pairs_in_order} of {accuracy.pairs}"
    return [name, str(len(trials)), *(f"{error:.2f}×" for error in errors), pairs]


def plot(sets: dict[str, list[Trial]]) -> Figure:
    figure = Figure((6, 6), layout="constrained")
    axes = figure.subplots()
    times = [trial.measured for trials in sets.values() for trial in trials]
    ends = [min(times) / 2, max(times) * 2]
    axes.fill_between(
        ends, [t / 2 for t in ends], [t * 2 for t in ends], color="0.92", label="Within 2×"
    )
    axes.plot(ends, ends, color="0.6", linewidth=0.8)
    for (name, trials), (marker, colour) in zip(sets.items(), _MARKERS, strict=True):
        points = [trial.measured for trial in trials], [trial.estimated for trial in trials]
        axes.plot(*points, marker, color=colour, markersize=5, fillstyle="none", label=name)
    axes.set(xscale="log", yscale="log", xlim=ends, ylim=ends)
    axes.set(xlabel="Measured on an H100, µs", ylabel="Estimated, µs")
    axes.legend(frameon=False)
    return figure


def main() -> None:
    argparse.ArgumentParser(prog="python -m tools.accuracy").parse_args()
    sets = {}
    for name, trials_of in SETS.items():
        sets[name] = trials = list(trials_of())
        print(f"{name}: the longest estimate took {max(t.seconds for t in trials):.1f} s")
        for trial in sorted(trials, key=lambda trial: -trial.error)[:_WORST_SHOWN]:
            ratio = trial.estimated / trial.measured
            print(f"  {ratio:.2f} of {trial.measured:,.1f} µs: {trial.name}, {trial.work}")
    table = markdown(_HEADING, *(row(name, trials) for name, trials in sets.items()))
    print(table)
    marked = re.compile(r"(?<=<!-- accuracy -->\n).*?(?=<!-- end -->)", re.DOTALL)
    replace(PAGE, marked.sub(table, PAGE.read_text(encoding="utf-8")))
    plot(sets).savefig(PAGE.with_suffix(".png"), dpi=110, metadata={"Software": None})


main()
