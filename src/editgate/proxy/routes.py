"""What a request is for: a reply that can be gated, one that cannot, or no reply at all."""

import re
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import unquote

from editgate.proxy.dialects import DIALECTS
from editgate.proxy.dialects.base import Dialect
from editgate.proxy.dialects.bedrock import Bedrock
from editgate.proxy.dialects.events import Json

_MESSAGES, _CHAT, _RESPONSES = DIALECTS
_VERTEX = r"/publishers/anthropic/models/"


@dataclass(frozen=True)
class Endpoint:
    dialect: Dialect | None = None  # the API whose history the request carries
    gated: bool = False  # it brings a reply in that API
    cloud: str = ""  # the host whose route this is, if not the model's maker
    model: str | None = None  # where the path names it, and so the body cannot
    unreadable: str = ""  # what it may bring that editgate cannot read
    known: bool = True


# The end of a POST's path, its API, whether it brings a reply, and its cloud. The first one counts.
_ROUTES: list[tuple[str, Dialect, bool, str]] = [
    (rf"{_VERTEX}count-tokens:rawPredict", _MESSAGES, False, "Vertex"),
    (rf"{_VERTEX}(?P<model>[^/]+):(stream)?rawPredict", _MESSAGES, True, "Vertex"),
    (r"/model/(?!.*embed)(?P<model>.+)/invoke(-with-response-stream)?", Bedrock(), True, "Bedrock"),
    (r"/openai/deployments/(?P<model>[^/]+)/chat/completions", _CHAT, True, "Azure"),
    (r"/messages/count_tokens", _MESSAGES, False, ""),
    (r"/responses/(input_tokens|compact)", _RESPONSES, False, ""),
    (r"/messages", _MESSAGES, True, ""),
    (r"/chat/completions", _CHAT, True, ""),
    (r"/responses", _RESPONSES, True, ""),
]
_NO_REPLY = re.compile(
    r"(?i)[/:](embed\w*|batchEmbedContents|moderations|rerank|(de)?tokenize|count[-_]?tokens|cancel"
    r"|model/.*embed.*/invoke"
    r"|api/(show|pull|event_logging/.*)|(audio|images|videos|fine_tuning|vector_stores)(/.*)?)$"
)
# Upstream keeps these, and a later request fetches what the model has said.
_KEPT = re.compile(
    r"(?i)/(threads|batches|batchPredictionJobs|conversations/.*items|sessions)(/|$)"
)
_FETCHED = re.compile(r"(?i)/(responses|chat/completions)/[^/]+$")
_OTHER_API = re.compile(
    r"(?i)[/:](complete|completions|(stream)?(generateContent|rawPredict)|predict"
    r"|converse(-stream)?|chat|generate(_stream)?|infill)$"
)
_ASKS_A_MODEL = ("model", "messages", "prompt", "contents", "input", "inputs", "instances")


@lru_cache(maxsize=64)
def route_of(method: str, path: str) -> Endpoint:
    path = unquote(path).rstrip("/")
    if method not in ("GET", "POST"):
        return Endpoint()
    kept = _KEPT.search(path) or (method == "GET" and _FETCHED.search(path))
    for end, dialect, gated, cloud in _ROUTES if method == "POST" and not kept else ():
        if found := re.search(f"(?i){end}$", path):
            return Endpoint(dialect, gated, cloud, found.groupdict().get("model"))
    if _NO_REPLY.search(path) or (method == "GET" and not kept):
        return Endpoint()
    if kept:
        return Endpoint(unreadable="replies that are kept upstream and fetched later")
    return Endpoint(unreadable="this API") if _OTHER_API.search(path) else Endpoint(known=False)


def unreadable(route: Endpoint, request: Json) -> str:
    """What this request may bring that editgate cannot read; empty if nothing."""
    if not route.known:
        return "this API" if any(key in request for key in _ASKS_A_MODEL) else ""
    if not route.gated:
        return route.unreadable
    if route.cloud == "Bedrock" and not {"anthropic_version", "messages"} <= request.keys():
        return "any API but Anthropic's Messages on Bedrock"
    if request.get("background") and not request.get("stream"):
        return "a background response, which is fetched later"
    return "more than one choice (`n`)" if request.get("n") not in (None, 1) else ""
