"""One attempt's answer from upstream, read whole."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import httpx2

from editgate.agents import Reply, read_reply
from editgate.errors import EditgateError
from editgate.proxy.dialects.base import MISSHAPEN, Dialect, Entry
from editgate.proxy.dialects.events import Json, ServerEvent, dump, parse
from editgate.proxy.upstream import RawHeaders, end_to_end, without
from editgate.replies import aws_events
from editgate.server.access import refusal

_STREAMS = ("text/event-stream", aws_events.CONTENT_TYPE)


@dataclass(frozen=True)
class Answer:
    status: int
    headers: RawHeaders
    raw: bytes  # decompressed
    streamed: bool = False
    failed: bool = False  # an HTTP error, or a stream that ended in one
    body: Json | None = None  # as it would be unstreamed; None if it could not be read
    reply: Reply = Reply()  # noqa: RUF009
    turn: Entry | None = None  # as the client's next request will have it

    @property
    def error(self) -> Json:
        """The `error` object of a failed answer that is not a stream."""
        body = parse(self.raw) or {}
        if isinstance(error := body.get("error"), dict):
            return error
        said = body.get("message") or f"editgate: upstream answered {self.status}."
        return {"type": "api_error", "message": said}

    def rewritten(self, dialect: Dialect, request: Json, body: Json) -> "Answer":
        raw = dialect.stream(body, request) if self.streamed else dump(body)
        return _parsed(replace(self, raw=raw), dialect, body)


def is_stream(response: httpx2.Response) -> bool:
    kind: str = response.headers.get("content-type", "")
    return response.is_success and kind.lower().startswith(_STREAMS)


def reply_headers(response: httpx2.Response) -> RawHeaders:
    return without(end_to_end(response.headers.raw), b"content-length", b"content-encoding")


def broken(problem: str, status: int = 502) -> Answer:
    """An error, for an answer that was missing or incomplete. Clients retry on a 502."""
    body = bytes(refusal(status, problem, "api_error").body)
    return Answer(status, [(b"content-type", b"application/json")], body, failed=True)


def read_answer(dialect: Dialect, response: httpx2.Response, raw: bytes) -> Answer:
    answer = Answer(response.status_code, reply_headers(response), raw, is_stream(response))
    if not response.is_success:
        return replace(answer, failed=True)
    if not answer.streamed:
        return _parsed(answer, dialect, parse(raw))
    opening: list[ServerEvent] = []
    errors: list[ServerEvent] = []

    def events() -> Iterator[tuple[ServerEvent, Json]]:
        for item in dialect.events(raw):
            data = item.json()
            if dialect.is_error(data):
                errors.append(item)
            elif data.get("type") in ("message_start", "response.created"):
                opening.append(item)
            yield item, data

    body = dialect.assemble(events())
    # What came before a failure is dropped: clients run a tool call as soon as it closes.
    if errors:
        raw = b"".join(item.raw for item in [*opening[:1], errors[0]])
        return replace(answer, raw=raw, failed=True)
    if body is None:
        return broken("The stream from upstream ended before its reply did.")
    return _parsed(answer, dialect, body)


def _parsed(answer: Answer, dialect: Dialect, body: Json | None) -> Answer:
    if body is None:
        return answer
    try:
        reply = read_reply(body, priced=False)
        turns = [e for e in dialect.entries(dialect.replay(body, {})) if e.role == "model"]
    except (*MISSHAPEN, EditgateError):
        return answer
    turn = turns[-1] if turns else Entry("model", 0, [])
    return replace(answer, body=body, reply=reply, turn=turn)
