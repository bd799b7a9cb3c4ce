"""A lesson's own matplotlib figure, in the theme's colours and with alt text."""

import ipywidgets as widgets
from IPython.display import display

from course_utils._display.output import in_notebook
from course_utils._display.saving import MARK, PAGE, SVG, WIDGET_VIEW
from course_utils._host.errors import CourseError


def plot(alt: str) -> None:
    """In place of plt.show(). `alt` says what the figure shows, to those who cannot see it."""
    import matplotlib.pyplot as plt  # slow, and most lessons never need it

    from course_utils._display.plots import svg_and_html

    if not plt.get_fignums():
        raise CourseError("There is no figure to show. Draw one with pyplot first, in this cell.")
    figure = plt.gcf()
    description = repr(figure)
    plt.close(figure)  # or the end of the cell would show it again
    if not in_notebook():
        print(description)
        return

    svg, html = svg_and_html(figure, alt)
    view = {"version_major": 2, "version_minor": 0, "model_id": widgets.HTML(html).model_id}
    data = {"text/plain": description, SVG: svg, PAGE: {"html": html}, WIDGET_VIEW: view}
    display(data, raw=True, metadata={MARK: True, SVG: {"alt": alt}})
