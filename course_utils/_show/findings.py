"""Words that differ from host to host. A notebook saves them as a picture, which nbval ignores."""

import html

import ipywidgets as widgets
from matplotlib.figure import Figure

from .count_tables import Row, append_rows
from .output import WIDTH, in_notebook, publish
from .verdicts import wrapped


def show_text(description: str, text: str) -> None:
    text = wrapped(text)
    if not in_notebook():
        print(text)
        return

    figure = append_rows(Figure(figsize=(WIDTH, 0.01)), [Row(line) for line in text.splitlines()])
    live = f"<pre style='line-height: 1.4'>{html.escape(text)}</pre>"
    publish(description, figure, widgets.HTML(live))
