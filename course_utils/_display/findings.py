"""Words that differ from host to host. A notebook saves them as a picture, which nbval ignores."""

from course_utils._display.output import in_notebook, show_page
from course_utils._display.pages import Text
from course_utils._display.verdicts import wrapped


def show_text(description: str, text: str) -> None:
    """Indented lines keep their spacing."""
    if not in_notebook():
        print(wrapped(text))
        return
    lines = text.splitlines()
    show_page(description, [Text(t, "listing" if t.startswith(" ") else "plain") for t in lines])
