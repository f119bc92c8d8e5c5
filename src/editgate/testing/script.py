"""What the scripted model is told to do, and what it was asked."""

import json
import re
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from threading import Event
from typing import Any, Literal, Union
from urllib.parse import unquote

Json = dict[str, Any]
Api = Literal["messages", "chat", "responses"]
# How compatible servers and newer models depart from plain Chat Completions.
Quirk = Literal[
    "tools-need-responses",  # OpenAI's newer models refuse tools there
    "reasoning-must-go-back",  # DeepSeek wants its `reasoning_content` with each call again
    "content-is-a-list",  # Mistral's reasoning models give parts in place of a string
    "calls-share-an-index",  # Ollama streams each call whole, and all with the index 0
    "filter-chunks",  # Azure streams its content filter's results in chunks without a delta
]

_PIECE = 24
# On the routes of Vertex, Bedrock and Azure.
_MODEL_IN_PATH = re.compile(
    r"/models/([^/]+):\w*awPredict|/model/(.+)/invoke|/deployments/([^/]+)/"
)


@dataclass(frozen=True)
class ToolCall:
    """A call. Text as `input` makes a custom (freeform) call on OpenAI's APIs."""

    name: str
    input: Mapping[str, Any] | str
    id: str | None = None  # left out: a new one each time
    arguments: str | None = None  # sent in place of the input's JSON, which lets it be broken
    namespace: str | None = None  # Responses only
    builtin: bool = False  # Responses only: an item `<name>_call` with the input as its fields

    @property
    def encoded(self) -> str:
        if self.arguments is not None:
            return self.arguments
        return self.input if isinstance(self.input, str) else json.dumps(self.input)


@dataclass(frozen=True)
class Say:
    """One reply. The `*_after` faults count a stream's events; a negative one, from its end."""

    text: str = ""
    calls: Sequence[ToolCall] = ()
    thinking: str | None = None  # a signed thinking block, or a reasoning item
    cut_off: bool = False  # it ends at the token limit; the last call's JSON is left unfinished
    stop: str | None = (
        None  # any other stop reason in the API's own word, such as OpenRouter's "error"
    )
    input_tokens: int = 100  # cached ones included
    output_tokens: int = 20
    cached_tokens: int = 0
    extra: Mapping[str, Any] = field(default_factory=dict)  # more fields for the response
    extra_events: Sequence[Json] = ()  # sent after a stream's first event
    headers: Mapping[str, str] = field(default_factory=dict)
    wait: Event | float | None = None  # before the status line
    pause: Event | float | None = None  # after a stream's first event
    drop_after: int | None = None  # the connection is cut; unstreamed, in mid-body
    end_after: int | None = None  # the stream ends early, but cleanly as HTTP
    garble_after: int | None = None  # an event that is not JSON; unstreamed, the body
    error_after: int | None = None  # the API's error event, after HTTP 200
    hour_cache_tokens: int = 0  # Messages only: the part of the input that is cached for an hour
    compaction_tokens: int = 0  # Messages only: more input, which only `usage.iterations` has


@dataclass(eq=False)
class HttpError(Exception):
    """An error in the API's own shape. A function of the request may return or raise it."""

    status: int
    message: str = "Scripted error"
    retry_after: float | None = None
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass
class Request:
    method: str
    path: str  # with its query
    headers: dict[str, str]  # names in lower case
    raw: bytes  # the body as it came
    body: Json
    api: Api | None  # None: some other path
    status: int | None = None  # of the answer
    refusal: str | None = None  # the rule of the API that it broke
    response: Json | None = None  # the reply in its unstreamed form
    sent: bytes = b""  # the answer's body, as far as it got
    done: Event = field(default_factory=Event)
    disconnected: Event = field(default_factory=Event)  # the client hung up first

    @property
    def model(self) -> str:
        in_path = _MODEL_IN_PATH.search(unquote(self.path))
        return str(in_path[in_path.lastindex or 0] if in_path else self.body.get("model", ""))

    @property
    def stream(self) -> bool:
        return bool(self.body.get("stream")) or self.aws_stream

    @property
    def aws_stream(self) -> bool:
        return self.path.endswith("/invoke-with-response-stream")

    @property
    def messages(self) -> list[Json]:
        """The conversation: `messages`, or the items of `input`."""
        given = self.body.get("messages") or self.body.get("input") or []
        return [{"role": "user", "content": given}] if isinstance(given, str) else list(given)

    @property
    def tools(self) -> list[str]:
        """The names of the tools on offer."""
        offered = list(self.body.get("tools") or ())
        for item in self.messages:
            if item.get("type") == "additional_tools":
                offered += item.get("tools") or ()
        flat = [inner for tool in offered for inner in tool.get("tools") or [tool]]
        specs = [tool.get("function") or tool.get("custom") or tool for tool in flat]
        return [spec.get("name") or spec.get("type", "") for spec in specs]

    @cached_property
    def text(self) -> str:
        """All the text of the system prompt and the conversation, tool results included."""
        opening = [self.body.get("system"), self.body.get("instructions")]
        return "\n".join(_texts([*opening, *self.messages]))

    @property
    def last_text(self) -> str:
        """What the user and the tools said after the model's last turn."""
        tail: list[Json] = []
        for item in reversed(self.messages):
            if item.get("role") == "assistant" or str(item.get("type")).endswith("_call"):
                break
            if item.get("role") not in ("system", "developer"):
                tail.insert(0, item)
        return "\n".join(_texts(tail))


Step = Union[str, Say, ToolCall, HttpError, Callable[[Request], "Step"]]  # noqa: UP007


def new_id(prefix: str) -> str:
    return prefix + uuid.uuid4().hex[:24]


def pieces(text: str) -> list[str]:
    """Text as deltas: at most about fifty."""
    size = max(_PIECE, len(text) // 50)
    return [text[at : at + size] for at in range(0, len(text), size)]


def arguments(say: Say) -> list[str]:
    """Each call's input as text. A cut-off reply loses the second half of the last one."""
    texts = [call.encoded for call in say.calls]
    if say.cut_off and texts:
        texts[-1] = texts[-1][: len(texts[-1]) // 2]
    return texts


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, dict):
        yield from _texts([value.get(key) for key in ("text", "content", "output")])
