"""The Jupyter server's side of labextension/. config/ turns it on. It does not import PyTorch."""

from jupyter_server.serverapp import ServerApp
from jupyter_server.utils import url_path_join

from course_utils._server.handler import Handler
from course_utils._server.requests import REQUESTS


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: ServerApp) -> None:
    route = url_path_join(server.base_url, f"fused-course/({'|'.join(REQUESTS)})")
    server.web_app.add_handlers(".*$", [(route, Handler)])
