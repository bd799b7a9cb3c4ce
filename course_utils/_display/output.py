"""How a page, and the widget around it, reach the notebook.

One output holds the widget, the page as HTML and as SVG, and a constant line of text. A live
notebook shows the widget, a reopened one the HTML, GitHub the SVG, and nbval compares the text.
"""

from collections.abc import Sequence
from typing import Any

import ipywidgets as widgets
from IPython.core.getipython import get_ipython
from IPython.display import display

from course_utils._display import pages
from course_utils._display.saving import MARK, PAGE, SVG, WIDGET_VIEW


def in_notebook() -> bool:
    return hasattr(get_ipython(), "kernel")


def publish(
    description: str, *, svg: str, html: str, alt: str, widget: Any, replacing: Any = None
) -> Any:
    """Shows a new output and returns its handle, or redraws the one whose handle is `replacing`."""
    data = {
        "text/plain": description,
        SVG: svg,
        PAGE: {"html": html, "had_controls": isinstance(widget, widgets.Box)},
        WIDGET_VIEW: {"version_major": 2, "version_minor": 0, "model_id": widget.model_id},
    }
    metadata = {MARK: True, SVG: {"alt": alt}}
    if replacing is None:
        return display(data, raw=True, metadata=metadata, display_id=True)
    replacing.update(data, raw=True, metadata=metadata)
    return replacing


def publish_page(
    description: str, page: Sequence[pages.Block], widget: Any, replacing: Any = None
) -> Any:
    name = description.strip("[]")
    svg, html = pages.as_svg(page, name), pages.as_html(page, name)
    alt = f"{name}:\n{pages.as_text(page, wrap=False)}"
    return publish(description, svg=svg, html=html, alt=alt, widget=widget, replacing=replacing)


def show_page(description: str, page: Sequence[pages.Block]) -> None:
    publish_page(description, page, widgets.HTML(pages.as_html(page, description.strip("[]"))))
