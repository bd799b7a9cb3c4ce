"""The panel of `count`: which addresses the lanes of one warp touch, above a step's counts."""

import ipywidgets as widgets

from course_utils._display.controls import with_controls
from course_utils._display.count_tables import line_by_line, what
from course_utils._display.output import publish_page
from course_utils._display.pages import Block, Text, as_html
from course_utils._display.request_picture import request_picture
from course_utils._measure.counting.results import Counts, Line, Request


def opening_line(counts: Counts, focus: str | None) -> Line | None:
    """The one that wastes the most, or else the busiest; global memory first."""
    lines = [line for line in counts.lines if line.samples and focus in (None, line.array)]
    return max(
        lines,
        key=lambda line: (line.cost - line.ideal, not line.is_shared, line.cost),
        default=None,
    )


def _opening_sample(line: Line) -> int:
    waste = [sample.cost - sample.ideal for sample in line.samples]
    return waste.index(max(waste))


class AccessPanel:
    def __init__(self, counts: Counts, opening: Line) -> None:
        self._counts, self._name = counts, f"the counts of {counts.step}"
        self._lines = [line for line in counts.lines if line.samples]
        labels = [(f"{line.place}: {what(line)}", n) for n, line in enumerate(self._lines)]
        self.line = widgets.Dropdown(
            options=labels, value=self._lines.index(opening), layout={"width": "340px"}
        )
        self.request = widgets.IntSlider(description="Request", min=1)
        self._choose_request()
        self.page = widgets.HTML(as_html(self._page(), self._name))
        self.widget = with_controls([self.line, self.request], self.page)
        self.line.observe(self._on_line, "value")
        self.request.observe(self._redraw, "value")

    def open(self) -> None:
        publish_page(f"[{self._name}]", self._page(), self.widget)

    def _choose_request(self) -> None:
        line = self._lines[self.line.value]
        with self.request.hold_trait_notifications():
            self.request.max, self.request.value = len(line.samples), _opening_sample(line) + 1

    def _on_line(self, change: object) -> None:
        self._choose_request()
        self._redraw(change)

    def _redraw(self, _: object) -> None:
        self.page.value = as_html(self._page(), self._name)

    def _page(self) -> list[Block]:
        counts, line = self._counts, self._lines[self.line.value]
        request = line.samples[self.request.value - 1]
        return [
            Text("counted on the simulator", lead=f"{counts.step} on {counts.case},"),
            Text(f"{line.place}, request {self.request.value}: {_summary(line, request)}"),
            *request_picture(line, request),
            line_by_line(counts, chosen=line),
        ]


def _summary(line: Line, request: Request) -> str:
    verb = {"load": "loads from", "store": "stores to", "atomic": "updates"}[line.kind]
    unit, plural = ("pass", "es") if line.is_shared else ("sector", "s")
    cost = f"{request.cost} {unit}{plural * (request.cost > 1)}"
    judgement = (
        f"where {request.ideal} would do" if request.cost > request.ideal else "the fewest possible"
    )
    touches = f"{request.warp} {verb} {line.array}"
    return f"{touches}, {request.width} bytes a lane, in {cost}, {judgement}."
