"""What a learner's job runs: start_server.py's server, at the far end of a tunnel to the hub."""

import asyncio
import os
import socket
import tempfile
from urllib.parse import SplitResult, urlsplit

from jupyter_server.serverapp import ServerApp
from start_server import serve
from tornado.iostream import IOStream
from tornado.tcpclient import TCPClient
from tunnel import CALL, ROUTE


class DiallingServerApp(ServerApp):
    def _bind_http_server_unix(self) -> bool:
        self._answering = asyncio.create_task(self._answer_calls())
        return True

    async def _answer_calls(self) -> None:
        hub = urlsplit(os.environ["JUPYTERHUB_API_URL"])
        while True:
            try:
                stream = await _dial(hub)
                if await stream.read_bytes(len(CALL)) != CALL:
                    break
                self.http_server.handle_stream(stream, (hub.hostname, hub.port))
            except OSError as error:
                self.log.warning("No connection to the hub at %s: %s", hub.netloc, error)
                await asyncio.sleep(2)
        self.log.critical("The hub no longer knows this job, so nobody could reach it.")
        self.stop()


async def _dial(hub: SplitResult) -> IOStream:
    stream = await TCPClient().connect(hub.hostname or "", hub.port or 80, timeout=20)
    stream.set_nodelay(True)
    # Nothing is sent while it waits, so only these would show that the hub's machine has restarted.
    stream.socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    stream.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 30)
    headers = f"Host: {hub.netloc}\r\nAuthorization: token {os.environ['JUPYTERHUB_API_TOKEN']}\r\n"
    await stream.write(f"GET {hub.path}/{ROUTE} HTTP/1.1\r\n{headers}\r\n".encode())
    return stream


if __name__ == "__main__":
    # For the kernels' sockets: private, on this node, and with a path under 107 bytes.
    with tempfile.TemporaryDirectory(dir="/tmp") as sockets:
        os.environ["JUPYTER_RUNTIME_DIR"] = sockets
        serve(DiallingServerApp)
