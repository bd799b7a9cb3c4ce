"""How a picture, and the widget around it, reach the notebook.

One output holds the widget, a picture and a constant line of text. A live notebook shows the
widget, a saved one and GitHub the picture, and nbval compares the text.
"""

from __future__ import annotations

import base64
import io
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import ipywidgets as widgets
from IPython.core.getipython import get_ipython
from IPython.display import display
from traitlets import Unicode

from course_utils._display import pages
from course_utils._display.alt_text import alt_text
from course_utils._display.saving import MARK, PAGE, SVG, WIDGET_VIEW

if TYPE_CHECKING:  # matplotlib takes a second to import, and a page does without it
    from matplotlib.figure import Figure

INK, MUTED, BLUE, ORANGE, GREY = "#1f2328", "#656d76", "#4477aa", "#ee7733", "#b4b9c0"
RUST = "#a84300"
WIDTH = 8.4  # inches
_CSS_PIXELS_PER_INCH, _OVERSAMPLING = 96, 1.5


def in_notebook() -> bool:
    return hasattr(get_ipython(), "kernel")


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(
        buffer, format="png", dpi=_CSS_PIXELS_PER_INCH * _OVERSAMPLING, facecolor="white"
    )
    return buffer.getvalue()


def css_width(figure: Figure) -> int:
    return round(figure.get_figwidth() * _CSS_PIXELS_PER_INCH)


def image_of(figure: Figure) -> Any:
    layout = {"width": f"{css_width(figure)}px", "max_width": "100%", "height": "auto"}
    return widgets.Image(value=png(figure), format="png", layout=layout)


def literal(text: str) -> str:
    """Keeps matplotlib from reading a user's text as mathematics."""
    return text.replace("$", r"\$")


def publish(description: str, figure: Figure, widget: Any = None) -> None:
    _name_images(widget, description.strip("[]"))
    picture = {"image/png": base64.b64encode(png(figure)).decode()}
    about = {"image/png": {"width": css_width(figure), "alt": alt_text(description, figure)}}
    _display(description, picture, about, widget)


def publish_page(
    description: str, page: Sequence[pages.Block], widget: Any, replacing: Any = None
) -> Any:
    """Shows a new output and returns its handle, or redraws the one whose handle is `replacing`."""
    name = description.strip("[]")
    saved = {"html": pages.as_html(page, name), "had_controls": isinstance(widget, widgets.Box)}
    picture = {SVG: pages.as_svg(page, name), PAGE: saved}
    about = {SVG: {"alt": f"{name}:\n{pages.as_text(page, wrap=False)}"}}
    return _display(description, picture, about, widget, replacing)


def show_page(description: str, page: Sequence[pages.Block]) -> None:
    publish_page(description, page, widgets.HTML(pages.as_html(page, description.strip("[]"))))


def _display(
    description: str,
    picture: dict[str, Any],
    about: dict[str, Any],
    widget: Any,
    replacing: Any = None,
) -> Any:
    data, metadata = {"text/plain": description, **picture}, {MARK: True, **about}
    if widget is not None:
        data[WIDGET_VIEW] = {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}
    if replacing is None:
        return display(data, raw=True, metadata=metadata, display_id=True)
    replacing.update(data, raw=True, metadata=metadata)
    return replacing


def _name_images(widget: Any, name: str) -> None:
    """An Image widget has no alt text, but a screen reader falls back on its tooltip."""
    if isinstance(widget, widgets.Image) and not widget.tooltip:
        # The browser's side of ipywidgets fails to draw what has a tooltip and no description.
        widget.add_traits(description=Unicode("").tag(sync=True))
        widget.tooltip = name
    for child in getattr(widget, "children", ()):
        _name_images(child, name)


def publish_with_sliders(description: str, draw: Callable[..., Figure], sliders: list[Any]) -> None:
    """Shows `draw` of the sliders' values, and redraws it whenever one is let go."""

    def drawn() -> Figure:
        return draw(*(slider.value for slider in sliders))

    figure = drawn()
    image = image_of(figure)

    def redraw(_: object) -> None:
        image.value = png(drawn())

    for slider in sliders:
        slider.continuous_update = False
        slider.observe(redraw, "value")
    controls = widgets.HBox(sliders, layout={"flex_flow": "row wrap"})
    publish(description, figure, widgets.VBox([controls, image]))
