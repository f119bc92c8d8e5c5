"""The HTTP side of the scripted model."""

import json
import select
import socket
import sys
import threading
import time
from collections import deque
from collections.abc import Collection
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self, get_args

import httpx2

from editgate.replies import aws_events
from editgate.testing.chat import ScriptedChat
from editgate.testing.messages import ScriptedMessages
from editgate.testing.responses import ScriptedResponses
from editgate.testing.script import (
    Api,
    HttpError,
    Json,
    Quirk,
    Request,
    Say,
    Step,
    ToolCall,
    new_id,
)

Dialect = ScriptedMessages | ScriptedChat | ScriptedResponses

_PATHS: dict[str, Api] = {
    "/messages": "messages",
    ":rawPredict": "messages",
    ":streamRawPredict": "messages",
    "/invoke": "messages",
    "/invoke-with-response-stream": "messages",
    "/chat/completions": "chat",
    "/responses": "responses",
}
_GARBLED = '{"type": "content_blo'
_POLL = 0.02


class ModelServer:
    """Answers each request with the script's next step, and after the last with `default`.

    A request that the real API would refuse gets a 400, is listed in `refused`, and uses no step.
    """

    def __init__(
        self,
        *steps: Step,
        default: Step | None = None,
        port: int = 0,
        quirks: Collection[Quirk] = (),
    ) -> None:
        if unknown := set(quirks) - set(get_args(Quirk)):
            raise ValueError(f"No quirk is named {min(unknown)!r}. There are: {get_args(Quirk)}")
        self.default = default
        self.requests: list[Request] = []  # to the three APIs
        self.others: list[Request] = []  # to any other path
        self._steps = deque(steps)
        self._responses = ScriptedResponses()
        self._dialects: dict[Api, Dialect] = {
            "messages": ScriptedMessages(),
            "chat": ScriptedChat(quirks),
            "responses": self._responses,
        }
        self._closed = threading.Event()
        self._http = _Http(("127.0.0.1", port), _Handler)
        self._http.model = self
        threading.Thread(target=self._http.serve_forever, args=(_POLL,), daemon=True).start()

    @property
    def url(self) -> str:
        """The origin, which is the base URL for Anthropic's SDK."""
        return f"http://127.0.0.1:{self._http.server_port}"

    @property
    def openai_url(self) -> str:
        return f"{self.url}/v1"

    @property
    def refused(self) -> list[str]:
        return [request.refusal for request in self.requests if request.refusal]

    @property
    def remaining(self) -> int:
        return len(self._steps)

    def script(self, *steps: Step, default: Step | None = None) -> None:
        """Start afresh with these steps, and forget the requests so far."""
        self._steps, self.default = deque(steps), default
        self.requests, self.others = [], []

    def add(self, *steps: Step) -> None:
        self._steps.extend(steps)

    def close(self) -> None:
        self._closed.set()
        self._http.shutdown()
        self._http.server_close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _next(self, request: Request, dialect: Dialect) -> Say:
        try:
            dialect.check(request)
        except HttpError as error:
            request.refusal = error.message
            raise
        except (AttributeError, KeyError, TypeError) as error:
            request.refusal = f"Malformed request: {error!r}"
            raise HttpError(400, request.refusal) from None
        try:
            step: Step | None = self._steps.popleft()
        except IndexError:
            step = self.default
        while callable(step):
            step = step(request)
        if step is None:
            raise HttpError(410, "The script has no reply left.")
        if isinstance(step, HttpError):
            raise step
        if isinstance(step, ToolCall):
            return Say(calls=[step])
        return Say(step) if isinstance(step, str) else step


class _Http(ThreadingHTTPServer):
    request_queue_size = 1024
    model: ModelServer

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Http

    def do_POST(self) -> None:
        model = self.server.model
        if model._closed.is_set():
            raise ConnectionError
        request = self._seen = self._read()
        (model.requests if request.api else model.others).append(request)
        try:
            if request.api:
                self._answer(request, model._dialects[request.api])
            else:
                self._other(request)
        except OSError:
            request.disconnected.set()
            self.close_connection = True
        finally:
            request.done.set()

    do_GET = do_HEAD = do_PUT = do_PATCH = do_DELETE = do_POST

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _read(self) -> Request:
        headers = {name.lower(): ", ".join(self.headers.get_all(name, [])) for name in self.headers}
        raw = self.rfile.read(int(headers.get("content-length", 0)))
        if "chunked" in headers.get("transfer-encoding", ""):
            while size := int(self.rfile.readline(), 16):
                raw += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        body = None
        with suppress(ValueError):
            encoding = {"content-encoding": headers.get("content-encoding", "")}
            body = json.loads(httpx2.Response(200, headers=encoding, content=raw).content)
        route = self.path.partition("?")[0]
        apis = [api for end, api in _PATHS.items() if route.endswith(end)]
        api = apis[0] if apis and self.command == "POST" and "count-tokens" not in route else None
        body = body if isinstance(body, dict) else {}
        return Request(self.command, self.path, headers, raw, body, api)

    def _other(self, request: Request) -> None:
        route = request.path.partition("?")[0]
        if kept := self.server.model._responses.background.get(route.rpartition("/")[2]):
            self._send(200, kept)
        elif route.endswith(("/count_tokens", "/count-tokens:rawPredict")):
            self._send(200, {"input_tokens": len(request.raw) // 4})
        elif route.endswith("/models"):
            self._send(200, {"object": "list", "data": [{"id": "scripted", "object": "model"}]})
        else:
            self._send(404, ScriptedMessages().error(404, "Not found"))

    def _answer(self, request: Request, dialect: Dialect) -> None:
        try:
            say = self.server.model._next(request, dialect)
        except HttpError as error:
            wait = {} if error.retry_after is None else {"retry-after": f"{error.retry_after:g}"}
            body = dialect.error(error.status, error.message)
            self._send(error.status, body, wait | dict(error.headers))
            return
        reply = request.response = dialect.reply(request, say)
        self._hold(say.wait)
        if request.stream:
            self._stream(say, dialect, list(dialect.events(request, say, reply)))
        elif say.error_after is not None:
            self._send(500, dialect.error(500, "The server had an error."))
        elif say.garble_after is not None or say.end_after is not None:
            self._send(200, _GARBLED, dict(say.headers))
        else:
            self._send(200, reply, dict(say.headers), whole=say.drop_after is None)

    def _stream(self, say: Say, dialect: Dialect, events: list[Json | str]) -> None:
        events[1:1] = say.extra_events
        if say.garble_after is not None:
            events.insert(say.garble_after, _GARBLED)
        events = events[: say.drop_after][: say.end_after]
        if say.error_after is not None:
            events = [*events[: say.error_after], dialect.error_event()]
        form = aws_events.CONTENT_TYPE if self._seen.aws_stream else "text/event-stream"
        kind = {"content-type": form, "transfer-encoding": "chunked"}
        self._start(200, kind | dict(say.headers))
        for number, event in enumerate(events):
            name = "content_block_delta" if isinstance(event, str) else event.get("type")
            data = event if isinstance(event, str) else json.dumps(event, ensure_ascii=False)
            frame = (f"event: {name}\n" * dialect.named_events + f"data: {data}\n\n").encode()
            if self._seen.aws_stream:
                frame = (
                    aws_events.exception(data)
                    if name == "error"
                    else aws_events.chunk(data.encode())
                )
            self._seen.sent += frame
            self.wfile.write(b"%x\r\n%s\r\n" % (len(frame), frame))
            if number == 0:
                self._hold(say.pause)
        if say.drop_after is None:
            self.wfile.write(b"0\r\n\r\n")
        else:
            self.close_connection = True

    def _send(
        self,
        status: int,
        body: Json | str,
        headers: dict[str, str] | None = None,
        whole: bool = True,
    ) -> None:
        data = (body if isinstance(body, str) else json.dumps(body, ensure_ascii=False)).encode()
        kind = {"content-type": "application/json", "content-length": str(len(data))}
        self._start(status, kind | (headers or {}))
        self._seen.sent = data if whole else data[: len(data) // 2]
        if self.command != "HEAD":
            self.wfile.write(self._seen.sent)
        self.close_connection |= not whole

    def _start(self, status: int, headers: dict[str, str]) -> None:
        self._seen.status = status
        self.send_response(status)
        id_header = "request-id" if self._seen.api == "messages" else "x-request-id"
        for name, value in ({id_header: new_id("req_")} | headers).items():
            self.send_header(name, value)
        self.end_headers()

    def _hold(self, until: threading.Event | float | None) -> None:
        """Wait, and notice if the client hangs up meanwhile."""
        event = until if isinstance(until, threading.Event) else threading.Event()
        seconds = float("inf") if isinstance(until, threading.Event) else until or 0
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0 and not event.wait(min(left, _POLL)):
            readable, _, _ = select.select([self.connection], [], [], 0)
            gone = readable and not self.connection.recv(1, socket.MSG_PEEK)
            if gone or self.server.model._closed.is_set():
                raise ConnectionError
