"""Starts a learner's server on a Unix socket whose name only root controls.

The hub and the proxy are root, and would follow any link that a learner put in a socket's place.
So the hub binds the socket in a folder of its own, and the server inherits the descriptor.
"""

import contextlib
import errno
import os
import pwd
import socket
import subprocess
from pathlib import Path
from typing import Any
from urllib.parse import quote

import psutil  # type: ignore[import-untyped]
from jupyterhub.spawner import LocalProcessSpawner  # type: ignore[import-untyped]

_Mixin: Any = object  # JupyterHub allows no subclass of Spawner that cannot start a server

RUNTIME = Path("/run/fused-course")
SOCKETS = RUNTIME / "sockets"
LOGS = Path("server-logs")  # in the hub's folder


def url_of(path: Path) -> str:
    return f"http+unix://{quote(str(path), safe='')}"


class ReachedBySocket(_Mixin):  # type: ignore[misc]
    """The hub and the proxy reach the server only through a socket in root's folder."""

    def get_args(self) -> list[str]:
        return [*super().get_args(), f"--ServerApp.sock={self._socket_path}"]

    def get_env(self) -> dict[str, str]:
        # Or the server would ask for a port too.
        return {**super().get_env(), "JUPYTERHUB_SERVICE_URL": self.server.url}

    def load_state(self, state: dict[str, Any]) -> None:
        super().load_state(state)
        if self.server:
            self._connect_by_socket()

    @property
    def _socket_path(self) -> Path:
        return SOCKETS / f"server-{self.orm_spawner.id}"

    def _connect_by_socket(self) -> None:
        """The database holds only a host and a port, and the proxy would look for "PATH:80"."""
        self.server.connect_url = url_of(self._socket_path)

    def _bind(self) -> socket.socket:
        self._connect_by_socket()
        self._socket_path.unlink(missing_ok=True)
        bound = socket.socket(socket.AF_UNIX)
        bound.bind(str(self._socket_path))
        return bound


class SocketSpawner(ReachedBySocket, LocalProcessSpawner):  # type: ignore[misc]
    pid: int
    popen_kwargs: dict[str, Any]

    async def start(self) -> str:
        LOGS.mkdir(mode=0o700, exist_ok=True)
        with self._bind() as bound, (LOGS / f"{self.user.name}.log").open("ab") as log:
            self._descriptor = bound.fileno()
            # With the hub's own streams, a learner could read what root types at that terminal.
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.popen_kwargs = {**self.popen_kwargs, **streams, "pass_fds": [self._descriptor]}
            await super().start()
        return url_of(self._socket_path)

    def get_args(self) -> list[str]:
        return [*super().get_args(), f"--HubServerApp.descriptor={self._descriptor}"]

    def get_env(self) -> dict[str, str]:
        return {**super().get_env(), "JUPYTER_RUNTIME_DIR": str(self._make_kernel_folder())}

    def load_state(self, state: dict[str, Any]) -> None:
        """A restarted hub takes over a server only if it is listening on its socket."""
        super().load_state(state)
        if self.pid and not self._is_listening():
            if self._is_learners_process():
                with contextlib.suppress(psutil.NoSuchProcess):
                    psutil.Process(self.pid).terminate()
            self.clear_state()

    async def poll(self) -> Any:
        # Unless the server is this hub's child, its pid may have passed to someone else's process.
        if self.proc is None and self.pid and not self._is_learners_process():
            self.clear_state()
        return await super().poll()

    def _make_kernel_folder(self) -> Path:
        account = pwd.getpwnam(self.user.name)
        folder = RUNTIME / str(account.pw_uid)  # in a home, a socket's path could pass 107 bytes
        folder.mkdir(mode=0o700, exist_ok=True)
        os.chown(folder, account.pw_uid, account.pw_gid)
        return folder

    def _is_listening(self) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)  # or a server with a full queue would hold up the hub
            return probe.connect_ex(str(self._socket_path)) in (0, errno.EAGAIN)

    def _is_learners_process(self) -> bool:
        try:
            return bool(psutil.Process(self.pid).username() == self.user.name)
        except psutil.NoSuchProcess:
            return False
