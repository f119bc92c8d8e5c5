"""What the proxy must know of a model API. Bodies stay plain JSON, so unknown fields survive."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from editgate.proxy.dialects.events import KEEP_ALIVE, Json, ServerEvent, read_events

Role = Literal["system", "user", "model", "tool"]

# What reading JSON of an unexpected shape can raise.
MISSHAPEN = (LookupError, TypeError, AttributeError, ValueError)


@dataclass(slots=True)
class Entry:
    """One step of a conversation, the same in every API."""

    role: Role
    at: int  # where it starts in the request's list
    texts: list[str]
    calls: tuple[str, ...] = ()  # ids of the calls that the client must answer
    thinking: bool = False


class Heartbeat:
    """Keeps one client's stream alive while its reply is held."""

    def __init__(self, beat: bytes = KEEP_ALIVE) -> None:
        self._beat = beat
        self.response_id: str | None = None  # the id that the client has already been shown

    def beat(self, so_far: bytes | bytearray) -> bytes:
        """A keep-alive, given what upstream has sent of the first attempt."""
        return self._beat

    def join(self, stream: bytes) -> bytes:
        """A whole stream, made to follow the keep-alives."""
        return stream


class Dialect(ABC):
    name: str
    provider: str
    history_key = "messages"
    system_key = ""
    stateful: tuple[str, ...] = ()  # with these fields, upstream would keep a hidden attempt
    continues_by_id = False  # a request may name an earlier response in place of the history

    def history(self, request: Json) -> list[Any]:
        items = request.get(self.history_key)
        return items if isinstance(items, list) else []

    def tools(self, request: Json) -> list[str]:
        """The names of the tools on offer."""
        return [tool_name(tool) for tool in objects(request.get("tools"))]

    def events(self, stream: bytes) -> Iterator[ServerEvent]:
        return read_events(stream)

    def heartbeat(self) -> Heartbeat:
        return Heartbeat()

    def without_thinking(self, turns: list[Json]) -> list[Json]:
        return turns

    def unbound(self, request: Json) -> Json | None:
        """The request, asking upstream to drop thinking that its history no longer supports."""
        return None

    def is_error(self, data: Json) -> bool:
        """Whether this event ends a stream in failure."""
        return data.get("type") == "error" or bool(data.get("error"))

    @abstractmethod
    def entries(self, history: list[Any]) -> Iterator[Entry]: ...

    @abstractmethod
    def assemble(self, events: Iterable[tuple[ServerEvent, Json]]) -> Json | None:
        """The reply as it would be unstreamed; None if the stream stops short.

        Events that make no sense are skipped, since a client may act on the others.
        """

    @abstractmethod
    def replay(self, reply: Json, request: Json) -> list[Json]:
        """The reply as part of a later request's history."""

    @abstractmethod
    def refuse(self, reply: Json, results: list[tuple[str, str]], feedback: str) -> list[Json]:
        """History that answers each call, by id, with its text, or else gives the feedback."""

    @abstractmethod
    def noted(self, reply: Json, note: str) -> Json:
        """The reply with a note added."""

    @abstractmethod
    def notice(self, reply: Json, note: str) -> Json:
        """In place of the reply, one that ends the turn with the note alone."""

    @abstractmethod
    def stream(self, reply: Json, request: Json) -> bytes:
        """A whole reply as events."""

    @abstractmethod
    def error(self, error: Json) -> bytes:
        """The event that carries an HTTP error's `error` object."""


def objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def texts(content: object) -> list[str]:
    if isinstance(content, str):
        return [content]
    return [part["text"] for part in objects(content) if isinstance(part.get("text"), str)]


def tool_name(tool: Json) -> str:
    inner = tool.get("function") or tool.get("custom")
    return str((inner if isinstance(inner, dict) else tool).get("name") or tool.get("type"))
