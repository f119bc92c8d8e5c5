"""Serves an ASGI app until it is told to stop, then lets requests under way end."""

import asyncio
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

from editgate.errors import UsageError
from editgate.server.access import TOKEN_VARIABLE, is_loopback

GRACE = 10  # seconds


class Server:
    """Listens from the moment it is made, so `url` is good at once. Port 0 takes a free one."""

    def __init__(self, host: str = "127.0.0.1", port: int = 0, *, has_token: bool = False) -> None:
        if not has_token and not is_loopback(host):
            raise UsageError(f"Listening on {host} needs a token: set {TOKEN_VARIABLE}.")
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._socket = socket.create_server((host, port), family=family, backlog=2048)
        except OSError as error:
            raise UsageError(f"Cannot listen on {host}, port {port}: {error.strerror}") from error
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        shown = f"[{host}]" if ":" in host else host
        self.url = f"http://{shown}:{self._socket.getsockname()[1]}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def run(self, app: ASGIApp) -> None:
        """Serve, from the main thread, until SIGINT or SIGTERM."""
        server = _uvicorn(app)

        def stop(*_: object) -> None:
            server.should_exit = True

        # uvicorn raises the signal again once it has shut down; by then it has been obeyed.
        before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            server.run([self._socket])
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    @contextmanager
    def running(self, app: ASGIApp) -> Iterator[str]:
        """Serve from a thread for the length of the block, and close. Yields `url`."""
        server = _uvicorn(app)
        thread = threading.Thread(target=server.run, args=([self._socket],))
        with self:
            thread.start()
            try:
                yield self.url
            finally:
                server.should_exit = True
                thread.join()


def _uvicorn(app: ASGIApp) -> uvicorn.Server:
    async def quietly(scope: Scope, receive: Receive, send: Send) -> None:
        # When the grace is over, what is left is cancelled. That is no crash to be logged.
        with suppress(asyncio.CancelledError):
            await app(scope, receive, send)

    config = uvicorn.Config(
        quietly,
        log_config=None,
        log_level="error",
        access_log=False,  # a path may hold a token, and a query a key
        server_header=False,
        date_header=False,
        proxy_headers=False,
        ws="none",
        timeout_keep_alive=75,  # longer than clients keep theirs, so that they close first
        timeout_graceful_shutdown=GRACE,
    )
    return uvicorn.Server(config)
