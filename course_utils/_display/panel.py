"""The timing panel: a page, the controls that change it, and a line on what is still to come."""

import contextlib
import html
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import ipywidgets as widgets

from course_utils._display import comparisons, pages
from course_utils._display.controls import with_controls
from course_utils._display.output import publish_page
from course_utils._measure.timing.results import Snapshot
from course_utils._run.gpu_lock import WAITING


class Panel:
    """Draws what it is handed. It times nothing."""

    def __init__(self, problem: str, shapes: list[str], shape: int, view: str) -> None:
        self._name = f"timing panel for {problem}"
        self._finished: dict[int, Snapshot] = {}
        self._output: Any = None
        self._opening, self._doing = shape, ""
        self.on_new_shape: Callable[[int], None] = lambda _: None
        options = [(label, number) for number, label in enumerate(shapes)]
        self.shape = widgets.Dropdown(
            options=options,
            value=shape,
            description="Shape",
            style={"description_width": "initial"},
            layout={"width": "190px"},
        )
        self.clock = _switch([("GPU time", "gpu"), ("From Python", "python")], "gpu")
        self.view = _switch([(name.capitalize(), name) for name in comparisons.VIEWS], view)
        self.page, self.status = widgets.HTML(), widgets.HTML()
        controls = [self.shape, self.clock, self.view]
        self.widget = with_controls([*controls, self.status], self.page)
        for control in controls:
            control.observe(self._on_change, "value")

    @contextlib.contextmanager
    def busy(self) -> Iterator[None]:
        self._doing = "Timing…"
        self._say(self._doing)
        try:
            yield
        finally:
            self._say("")

    def show(self, shape: int, snapshot: Snapshot) -> None:
        """The notebook keeps a picture of the opening shape alone."""
        page = self._draw(snapshot)
        self._doing = snapshot.doing
        self._say(self._doing)
        if shape == self._opening and not self._finished:
            self._save(page)
        if not snapshot.doing:
            self._finished[shape] = snapshot

    def show_waiting(self, is_waiting: bool) -> None:
        self._say(WAITING if is_waiting else self._doing)
        if self._output is None:  # shown early, since printed words would stay under the cell
            self._save([pages.Text("Nothing has been timed yet.", "muted")])

    def show_error(self, text: str) -> None:
        self.page.value = pages.as_html([pages.Card([pages.Text(text)], "wrong")], self._name)

    def _on_change(self, _: object) -> None:
        if snapshot := self._finished.get(self.shape.value):
            self._draw(snapshot)
        else:
            self.on_new_shape(self.shape.value)

    def _draw(self, snapshot: Snapshot) -> list[pages.Block]:
        page = comparisons.page(snapshot, self.view.value, self.clock.value)
        self.page.value = pages.as_html(page, self._name)
        return page

    def _save(self, page: Sequence[pages.Block]) -> None:
        self._output = publish_page(f"[{self._name}]", page, self.widget, self._output)

    def _say(self, text: str) -> None:
        self.status.value = f'<i role="status">{html.escape(text)}</i>' if text else ""


def _switch(options: list[tuple[str, str]], value: str) -> Any:
    return widgets.ToggleButtons(options=options, value=value, style={"button_width": "auto"})
