"""The Jupyter server's side of labextension/. config/ turns it on. It does not import PyTorch."""

from typing import Any

from jupyter_server.serverapp import ServerApp
from jupyter_server.utils import url_path_join

from course_utils._display.saving import keep_pictures_only
from course_utils._server.handler import Handler
from course_utils._server.requests import REQUESTS


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: ServerApp) -> None:
    route = url_path_join(server.base_url, f"fused-course/({'|'.join(REQUESTS)})")
    server.web_app.add_handlers(".*$", [(route, Handler)])
    # Once all extensions have loaded, since some, such as jupytext, replace the contents manager.
    server.io_loop.add_callback(
        lambda: server.contents_manager.register_pre_save_hook(_before_save)
    )


def _before_save(model: dict[str, Any], **_: Any) -> None:
    if model.get("type") == "notebook" and model.get("content"):
        keep_pictures_only(model["content"])
