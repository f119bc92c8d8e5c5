"""The client's side of one request, and relaying a response to it unchanged."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import aclosing
from typing import Any

import httpx2
from starlette.types import Receive, Send

from editgate.proxy.answer import Answer, broken
from editgate.proxy.upstream import Forward, RawHeaders, Upstreams, end_to_end

Tap = Callable[[httpx2.Response, bytes], Awaitable[None]]


class Client:
    def __init__(self, receive: Receive, send: Send) -> None:
        self._receive = receive
        self._send = send
        self.status: int | None = None  # once it has been sent
        self._ended = False

    async def run_while_connected(self, work: Coroutine[Any, Any, None]) -> bool:
        """Do the work, or cancel it if the client leaves. Returns whether it was done."""
        working = asyncio.create_task(work)
        watching = asyncio.create_task(self._cancel_on_leaving(working))
        try:
            await working
        except asyncio.CancelledError:
            if not watching.done():
                raise
            return False
        finally:
            watching.cancel()
        return True

    async def _cancel_on_leaving(self, working: asyncio.Task[None]) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        if not self._ended:  # a server reports a disconnect after any whole response, too
            working.cancel()

    async def start(self, status: int, headers: RawHeaders) -> None:
        self.status = status
        await self._send({"type": "http.response.start", "status": status, "headers": headers})

    async def start_as(self, response: httpx2.Response) -> None:
        await self.start(response.status_code, end_to_end(response.headers.raw))

    async def write(self, data: bytes) -> None:
        await self._send({"type": "http.response.body", "body": data, "more_body": True})

    async def end(self, data: bytes = b"") -> None:
        self._ended = True
        await self._send({"type": "http.response.body", "body": data})

    async def answer(self, answer: Answer) -> None:
        length = (b"content-length", b"%d" % len(answer.raw))
        await self.start(answer.status, [*answer.headers, length])
        await self.end(answer.raw)


async def relay(
    upstreams: Upstreams, forward: Forward, client: Client, tap: Tap | None = None
) -> None:
    """Pass a request and its response through at once. `tap` sees each piece first."""
    try:
        async with aclosing(await upstreams.open(forward)) as response:
            await client.start_as(response)
            async for chunk in response.aiter_raw():
                if tap:
                    await tap(response, chunk)
                await client.write(chunk)
            await client.end()
    except httpx2.HTTPError as error:
        # Once begun, the response is left unfinished, so that the client sees the cut as well.
        if client.status is None:
            await client.answer(broken(outage(error)))


def outage(error: Exception) -> str:
    """Only the kind is named: the text of such an error can quote a header, and so a key."""
    return f"No whole answer came from upstream ({type(error).__name__})."
