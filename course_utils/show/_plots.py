"""A lesson's own matplotlib figure, in the theme's colours and with alt text."""

import ipywidgets as widgets

from course_utils._display.output import in_notebook, publish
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
    publish(description, svg=svg, html=html, alt=alt, widget=widgets.HTML(html))
