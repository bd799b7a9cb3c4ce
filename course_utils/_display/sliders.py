"""A page that follows its sliders while they are dragged."""

from collections.abc import Callable, Sequence
from typing import Any

import ipywidgets as widgets

from course_utils._display import pages
from course_utils._display.controls import with_controls
from course_utils._display.output import in_notebook, publish_page

_LABEL_LETTER = 8  # a generous width, in pixels
_TRACK_AND_READOUT = 250


def show_with_sliders(
    description: str, draw: Callable[..., Sequence[pages.Block]], sliders: Sequence[Any]
) -> None:
    """Shows `draw` of the sliders' values. A saved notebook keeps the page as it first was."""

    def drawn() -> Sequence[pages.Block]:
        return draw(*(slider.value for slider in sliders))

    first, name = drawn(), description.strip("[]")
    if not in_notebook():
        print(pages.as_text(first))
        return

    view = widgets.HTML(pages.as_html(first, name))

    def redraw(_: object) -> None:
        view.value = pages.as_html(drawn(), name)

    label = _LABEL_LETTER * max(len(slider.description) for slider in sliders)
    for slider in sliders:
        slider.style.description_width = f"{label}px"
        slider.layout.width = f"{label + _TRACK_AND_READOUT}px"
        slider.observe(redraw, "value")
    publish_page(description, first, with_controls(sliders, view))
