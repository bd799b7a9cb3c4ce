"""The course's panels are saved as pictures.

A widget dies with its kernel, and a saved reference to one reopens as "model not found". Without
the reference, JupyterLab shows the picture that is stored beside it.
"""

from typing import Any

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
SVG = "image/svg+xml"
PAGE = "application/vnd.fused-course.page+json"  # has labextension/pages.js draw the saved page
MARK = "fused_course"  # in an output's metadata; other people's widgets are left alone


def keep_pictures_only(notebook: dict[str, Any]) -> None:
    for cell in notebook.get("cells", []):
        for output in cell.get("outputs", []):
            if output.get("metadata", {}).get(MARK):
                output.get("data", {}).pop(WIDGET_VIEW, None)
