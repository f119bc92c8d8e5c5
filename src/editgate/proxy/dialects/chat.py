"""OpenAI Chat Completions."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from editgate.proxy.dialects.base import MISSHAPEN, Dialect, Entry, objects, texts
from editgate.proxy.dialects.events import Json, ServerEvent, event

# Some servers repeat these in every chunk. All other text in a delta is a fragment.
_WHOLE = ("role", "id", "type", "name")


class Chat(Dialect):
    name = "chat"
    provider = "openai"
    path = "/chat/completions"

    def entries(self, history: list[Any]) -> Iterator[Entry]:
        for at, message in enumerate(history):
            if not isinstance(message, dict):
                continue
            role, said = message.get("role"), texts(message.get("content"))
            if role == "assistant":
                calls = [str(call.get("id")) for call in objects(message.get("tool_calls"))]
                yield Entry("model", at, said, tuple(calls))
            elif role in ("tool", "function"):
                yield Entry("tool", at, [])
            else:
                yield Entry("user" if role == "user" else "system", at, said)

    def assemble(self, events: Iterable[tuple[ServerEvent, Json]]) -> Json | None:
        reply: Json = {}
        message: Json = {"role": "assistant", "content": None}
        calls: dict[object, Json] = {}
        reason, done = None, False
        for item, chunk in events:
            done = done or (not chunk and item.payload == b"[DONE]")
            reply |= {key: value for key, value in chunk.items() if value}
            for choice in objects(chunk.get("choices")):
                if choice.get("index"):
                    continue
                reason = choice.get("finish_reason") or reason
                with suppress(*MISSHAPEN):
                    delta = dict(choice["delta"])
                    for call in objects(delta.pop("tool_calls", None)):
                        _merge(calls.setdefault(_call_key(call, calls), {}), call)
                    _merge(message, delta)
        if calls:
            message["tool_calls"] = list(calls.values())
        choices = [{"index": 0, "message": message, "finish_reason": reason}]
        return reply | {"object": "chat.completion", "choices": choices} if reason or done else None

    def ended(self, reply: Json) -> bool:
        choice = reply["choices"][0]
        natural = choice.get("finish_reason") in ("stop", "tool_calls", None)
        return natural and not choice["message"].get("refusal")

    def replay(self, reply: Json, request: Json) -> list[Json]:
        message = {key: value for key, value in _message(reply).items() if value}
        message.pop("annotations", None)
        return [{"role": "assistant", "content": None if "tool_calls" in message else ""} | message]

    def refuse(self, reply: Json, results: list[tuple[str, str]], feedback: str) -> list[Json]:
        answers = [{"role": "tool", "tool_call_id": id_, "content": text} for id_, text in results]
        return answers or [{"role": "user", "content": feedback}]

    def noted(self, reply: Json, note: str) -> Json:
        message = _message(reply)
        message = message | {"content": "".join(texts(message.get("content"))) + note}
        return reply | {"choices": [reply["choices"][0] | {"message": message}]}

    def notice(self, reply: Json, note: str) -> Json:
        message = {"role": "assistant", "content": note}
        return reply | {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}

    def stream(self, reply: Json, request: Json) -> bytes:
        head = {key: value for key, value in reply.items() if key != "usage"}
        head["object"] = "chat.completion.chunk"
        delta = dict(_message(reply))
        if calls := delta.get("tool_calls"):
            delta["tool_calls"] = [call | {"index": n} for n, call in enumerate(calls)]
        reason = reply["choices"][0].get("finish_reason") or "stop"
        chunks: list[Json] = [
            head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]},
            head | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]},
        ]
        if reply.get("usage") and (request.get("stream_options") or {}).get("include_usage"):
            chunks.append(head | {"choices": [], "usage": reply["usage"]})
        return b"".join(map(event, chunks)) + b"data: [DONE]\n\n"

    def error(self, error: Json) -> bytes:
        return event({"error": error})


def _message(reply: Json) -> Json:
    message: Json = reply["choices"][0]["message"]
    return message


def _call_key(call: Json, calls: dict[object, Json]) -> object:
    """Which call a fragment belongs to. Some compatible servers send no index."""
    index = call.pop("index", None)
    if index is not None:
        return index
    return call.get("id") or next(reversed(calls), 0)


def _merge(into: Json, delta: Json) -> None:
    for key, value in delta.items():
        if isinstance(value, dict):
            _merge(into.setdefault(key, {}), value)
        elif isinstance(value, str | list) and key not in _WHOLE and into.get(key):
            into[key] += value
        elif value or key not in into:
            into[key] = value
