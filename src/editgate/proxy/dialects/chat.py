"""OpenAI Chat Completions."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from editgate.proxy.dialects.base import MISSHAPEN, Dialect, Entry, objects, texts
from editgate.proxy.dialects.events import Json, ServerEvent, event, parse
from editgate.replies.history import chat_turn

# Some servers repeat these in every chunk. All other text in a delta is a fragment.
_WHOLE = ("role", "id", "type", "name")


class Chat(Dialect):
    name = "chat"
    provider = "openai"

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
        calls: list[Json] = []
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
                        _merge(_call_of(call, calls), call)
                    _merge(message, delta)
        if calls:
            message["tool_calls"] = [{k: v for k, v in c.items() if k != "index"} for c in calls]
        choices = [{"index": 0, "message": message, "finish_reason": reason}]
        return reply | {"object": "chat.completion", "choices": choices} if reason or done else None

    def replay(self, reply: Json, request: Json) -> list[Json]:
        return chat_turn(reply)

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


def _call_of(fragment: Json, calls: list[Json]) -> Json:
    """The call that a fragment belongs to.

    Ollama gives every call the index 0, some servers give none, and some a new id to each fragment.
    """
    index, call_id = fragment.get("index"), fragment.get("id")
    near = [call for call in calls if index is None or call.get("index") == index]
    named = (fragment.get("function") or fragment.get("custom") or {}).get("name")
    same = [call for call in near if call_id and call.get("id") == call_id]
    last = next(reversed(same or near), None)
    if last is None or (named and ((call_id and not same) or _is_followed(last, fragment))):
        calls.append({})
        return calls[-1]
    if last.get("id"):
        fragment.pop("id", None)
    return last


def _is_followed(call: Json, fragment: Json) -> bool:
    """Whether the call's arguments are whole, and the fragment brings more."""
    had, more = ((one.get("function") or {}).get("arguments") or "" for one in (call, fragment))
    return bool(more.strip()) and had.rstrip().endswith("}") and parse(had) is not None


def _parts(content: object) -> list[Json]:
    if isinstance(content, str) and content:
        return [{"type": "text", "text": content}]
    return objects(content)


def _merge(into: Json, delta: Json) -> None:
    for key, value in delta.items():
        if key == "content" and list in (type(value), type(into.get(key))):
            into[key] = _parts(into.get(key)) + _parts(value)  # Mistral mixes the two forms
        elif isinstance(value, dict):
            _merge(into.setdefault(key, {}), value)
        elif isinstance(value, str | list) and key not in _WHOLE and into.get(key):
            into[key] += value
        elif value or key not in into:
            into[key] = value
