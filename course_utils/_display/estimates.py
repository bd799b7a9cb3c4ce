"""An estimate, as a learner sees it: with few digits, and always called one."""

from course_utils._display import bar_chart, pages
from course_utils._display.bar_chart import Bar, Row, Scale
from course_utils._display.pages import Block, Card, Text
from course_utils._measure.estimating.results import CARD, Estimate

_MOST_LAUNCHES = 12


def show(estimate: Estimate) -> None:
    from course_utils._display import output  # a terminal's report need not wait for ipywidgets

    if output.in_notebook():
        output.show_page(f"[estimate for {estimate.step}]", page(estimate))
    else:
        print(pages.as_text(page(estimate)))


def page(estimate: Estimate) -> list[Block]:
    heading = Text(f"Limited by {estimate.limit}.", "verdict", lead=headline(estimate))
    return [Card([heading, likely(estimate), *explanation(estimate)]), *_launches(estimate)]


def roughly(value: float) -> str:
    """To two digits."""
    rounded = float(f"{value:.2g}")
    return f"{rounded:,.0f}" if rounded >= 10 else f"{rounded:#.2g}"


def headline(estimate: Estimate) -> str:
    return f"{estimate.step} takes ≈ {roughly(estimate.microseconds)} µs."


def likely(estimate: Estimate) -> Text:
    low, high = map(roughly, estimate.likely_range)
    return Text(f"Estimated for an {CARD}, and not measured: likely {low} to {high} µs.", "muted")


def explanation(estimate: Estimate) -> list[Text]:
    texts = []
    for finding in estimate.findings:
        texts.append(Text(finding.text, lead=f"≈ {roughly(finding.gain)}× to gain."))
        texts += [Text(finding.source, "code")] * bool(finding.source)
    return texts + [Text(doubt, "muted") for doubt in estimate.doubts]


def _launches(estimate: Estimate) -> list[Block]:
    """In order. Of very many, the longest."""
    launches = dict(enumerate(estimate.launches))
    longest = sorted(launches, key=lambda place: -launches[place].share)[:_MOST_LAUNCHES]
    rows = [Row("Launches, estimated", ["µs", "share"], is_heading=True)]
    for launch in (launches.pop(place) for place in sorted(longest)):
        bar = Bar(launch.share, launch.share, launch.share, "yours", is_hatched=True)
        rows.append(
            Row(launch.name, [f"≈ {roughly(launch.microseconds)}", f"{launch.share:.0%}"], bar)
        )
        rows.append(Row("", note=f"{launch.detail}; limited by {launch.limit}"))
    if launches:
        time = sum(launch.microseconds for launch in launches.values())
        share = sum(launch.share for launch in launches.values())
        bar = Bar(share, share, share, "peer", is_hatched=True)
        rows.append(Row(f"{len(launches)} more", [f"≈ {roughly(time)}", f"{share:.0%}"], bar))
    return [bar_chart.chart(rows, Scale(1))] if longest else []
