"""Joins a Unix socket of the hub's to a server on another machine, which listens on nothing.

A port on a shared node is open to classmates, and theirs to take once the job dies. So the server
dials the hub, shows its token and waits. When the proxy connects to the socket, the hub sends CALL
down the waiting connection and joins the two, and the server dials again.
"""

import asyncio
import contextlib
import hashlib
import socket
from asyncio import StreamReader, StreamWriter

from tornado import web

ROUTE = "tunnel"  # in the hub's API
CALL = b"\0"  # with which no HTTP reply starts

_open: dict[str, "Tunnel"] = {}


def digest_of(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


class Tunnel:
    """Admits only the token of one job. A learner's other tokens may be known to other servers."""

    def __init__(self, bound: socket.socket, token_digest: str) -> None:
        self.token_digest = token_digest
        self.was_dialled = False
        self._waiting: asyncio.Queue[tuple[StreamReader, StreamWriter]] = asyncio.Queue()
        bound.setblocking(False)
        bound.listen()
        self._serving = asyncio.create_task(self._serve(bound))
        _open[token_digest] = self

    def add(self, reader: StreamReader, writer: StreamWriter) -> None:
        self._drop_waiting()  # a server dials again only when it has given up the last
        self._waiting.put_nowait((reader, writer))
        self.was_dialled = True

    def close(self) -> None:
        del _open[self.token_digest]
        self._serving.cancel()
        self._drop_waiting()

    def _drop_waiting(self) -> None:
        if not self._waiting.empty():
            self._waiting.get_nowait()[1].close()

    async def _serve(self, listener: socket.socket) -> None:
        with listener:
            async with asyncio.TaskGroup() as calls:
                while True:
                    try:
                        caller, _ = await asyncio.get_running_loop().sock_accept(listener)
                    except OSError:  # out of descriptors, for now
                        await asyncio.sleep(1)
                    else:
                        calls.create_task(self._join(caller))

    async def _join(self, caller: socket.socket) -> None:
        from_caller, to_caller = await asyncio.open_connection(sock=caller)
        with contextlib.closing(to_caller):
            from_server, to_server = await self._waiting.get()
            with contextlib.closing(to_server):
                to_server.write(CALL)
                await asyncio.gather(_copy(from_caller, to_server), _copy(from_server, to_caller))


async def _copy(source: StreamReader, sink: StreamWriter) -> None:
    """Ends one direction only, since the proxy may still write after the reply."""
    try:
        while data := await source.read(1 << 16):
            sink.write(data)
            await sink.drain()
        sink.write_eof()
    except OSError:
        sink.close()


class TunnelHandler(web.RequestHandler):
    async def get(self) -> None:
        token = self.request.headers.get("Authorization", "").removeprefix("token ")
        tunnel = _open.get(digest_of(token))
        if not tunnel:
            raise web.HTTPError(403)
        with contextlib.closing(self.detach()) as stream:
            connection = stream.socket.dup()
        tunnel.add(*await asyncio.open_connection(sock=connection))
