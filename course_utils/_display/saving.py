"""A Jupyter server extension that saves the course's panels as pictures.

A widget dies with its kernel, and a saved reference to one reopens as "model not found". Without
the reference, JupyterLab shows the picture that is stored beside it. config/ turns this on.
"""

from typing import Any

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
SVG = "image/svg+xml"
PAGE = "application/vnd.fused-course.page+json"  # has labextension/pages.js draw the SVG beside it
MARK = "fused_course"  # in an output's metadata; other people's widgets are left alone


def keep_pictures_only(notebook: dict[str, Any]) -> None:
    for cell in notebook.get("cells", []):
        for output in cell.get("outputs", []):
            if output.get("metadata", {}).get(MARK):
                output.get("data", {}).pop(WIDGET_VIEW, None)


def _before_save(model: dict[str, Any], **_: Any) -> None:
    if model.get("type") == "notebook" and model.get("content"):
        keep_pictures_only(model["content"])


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: Any) -> None:
    # Once all extensions have loaded, since some, such as jupytext, replace the contents manager.
    server.io_loop.add_callback(
        lambda: server.contents_manager.register_pre_save_hook(_before_save)
    )
