"""OpenAI Responses."""

import itertools
import secrets
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from editgate.proxy.dialects.base import (
    MISSHAPEN,
    Dialect,
    Entry,
    Heartbeat,
    Role,
    objects,
    texts,
    tool_name,
)
from editgate.proxy.dialects.events import KEEP_ALIVE, Json, ServerEvent, event, read_events
from editgate.replies.history import responses_turn

# The field that an item streams, and the name of its events.
_STREAMED = {
    "function_call": ("arguments", "response.function_call_arguments"),
    "custom_tool_call": ("input", "response.custom_tool_call_input"),
}


class Responses(Dialect):
    name = "responses"
    provider = "openai"
    history_key = "input"
    system_key = "instructions"
    stateful = ("conversation", "background")
    continues_by_id = True

    def history(self, request: Json) -> list[Any]:
        if isinstance(request.get("input"), str):
            return [{"role": "user", "content": request["input"]}]
        return super().history(request)

    def tools(self, request: Json) -> list[str]:
        extra = (i for i in objects(request.get("input")) if i.get("type") == "additional_tools")
        later = [tool_name(tool) for item in extra for tool in objects(item.get("tools"))]
        return super().tools(request) + later

    def heartbeat(self) -> Heartbeat:
        return _InProgress()

    def is_error(self, data: Json) -> bool:
        return data.get("type") == "response.failed" or super().is_error(data)

    def entries(self, history: list[Any]) -> Iterator[Entry]:
        turn = None  # the model's items in a row are one turn
        for at, item in enumerate(history):
            if not isinstance(item, dict):
                continue
            role = _role(item)
            said = texts(item.get("content")) if "role" in item else []
            if role != "model":
                if turn:
                    yield turn
                turn = None
                yield Entry(role, at, said)
                continue
            turn = turn or Entry(role, at, [])
            turn.texts += said
            if "call_id" in item:
                turn.calls += (str(item["call_id"]),)
        if turn:
            yield turn

    def assemble(self, events: Iterable[tuple[ServerEvent, Json]]) -> Json | None:
        done: list[Json] = []
        reply: Json | None = None
        for _, data in events:
            with suppress(*MISSHAPEN):
                if data["type"] == "response.output_item.done":
                    done.append(dict(data["item"]))
                elif data["type"] in ("response.completed", "response.incomplete"):
                    reply = {"status": data["type"].removeprefix("response.")} | data["response"]
        if reply is None:
            return None
        # Some clients act on each finished item, and others on the final list.
        seen = {_identity(item) for item in done}
        rest = [item for item in objects(reply.get("output")) if _identity(item) not in seen]
        return reply | {"output": done + rest}

    def replay(self, reply: Json, request: Json) -> list[Json]:
        return responses_turn(reply, stored=request.get("store") is not False)

    def refuse(self, reply: Json, results: list[tuple[str, str]], feedback: str) -> list[Json]:
        kinds = {item.get("call_id"): item["type"] for item in reply["output"]}
        answers = [_output(kinds[call], call, text) for call, text in results]
        said = [{"type": "input_text", "text": feedback}]
        return answers or [{"type": "message", "role": "user", "content": said}]

    def noted(self, reply: Json, note: str) -> Json:
        return reply | {"output": [*reply["output"], _said(note)]}

    def notice(self, reply: Json, note: str) -> Json:
        kept = {key: value for key, value in reply.items() if key != "output_text"}
        return kept | {"output": [_said(note)], "status": "completed", "incomplete_details": None}

    def stream(self, reply: Json, request: Json) -> bytes:
        opening: Json = reply | {"status": "in_progress", "output": [], "usage": None}
        events: list[Json] = [
            {"type": "response.created", "response": opening},
            {"type": "response.in_progress", "response": opening},
        ]
        for index, item in enumerate(reply["output"]):
            events += [data | {"output_index": index} for data in _item_events(item)]
        events.append({"type": f"response.{reply['status']}", "response": reply})
        return b"".join(event(data | {"sequence_number": n}) for n, data in enumerate(events))

    def error(self, error: Json) -> bytes:
        # The API's own shape is flat, but the SDK raises only for a nested `error`.
        flat = {key: error.get(key) for key in ("code", "message", "param")}
        return event({"type": "error", **flat, "error": error})


class _InProgress(Heartbeat):
    """Codex ignores comments, so the response is opened and `in_progress` repeated.

    Its id is then fixed: the attempt that is delivered takes it over.
    """

    def __init__(self) -> None:
        super().__init__()
        self._opening: Json | None = None
        self._numbers = itertools.count()

    def beat(self, so_far: bytes | bytearray) -> bytes:
        created = b""
        if not self._opening:
            first = next(filter(None, map(ServerEvent.json, read_events(bytes(so_far)))), {})
            if first.get("type") != "response.created" or not objects([first.get("response")]):
                return KEEP_ALIVE
            self._opening = first["response"]
            self.response_id = first["response"].get("id")
            created = self._numbered(first)
        return created + self._numbered({"type": "response.in_progress", "response": self._opening})

    def join(self, stream: bytes) -> bytes:
        return b"".join(map(self._follow, read_events(stream))) if self._opening else stream

    def _follow(self, item: ServerEvent) -> bytes:
        data = item.json()
        if "type" not in data:
            return item.raw
        if data["type"] == "response.created":
            return b""
        if isinstance(data.get("response"), dict):
            data["response"]["id"] = self.response_id
        if "response_id" in data:
            data["response_id"] = self.response_id
        return self._numbered(data)

    def _numbered(self, data: Json) -> bytes:
        return event(data | {"sequence_number": next(self._numbers)})


def _role(item: Json) -> Role:
    if role := item.get("role"):
        return "model" if role == "assistant" else "user" if role == "user" else "system"
    kind = str(item.get("type"))
    if kind in ("additional_tools", "compaction"):
        return "system"
    return "tool" if kind.endswith(("_output", "_response")) else "model"


def _identity(item: Json) -> str:
    return str(item.get("call_id") or item.get("id") or item)


def _output(kind: str, call: str, text: str) -> Json:
    answer: Json = {"type": f"{kind}_output", "call_id": call, "output": text}
    if kind == "apply_patch_call":
        answer["status"] = "failed"
    elif kind == "local_shell_call":
        answer["id"] = call
    elif kind == "shell_call":
        outcome = {"type": "exit", "exit_code": 1}
        answer["output"] = [{"stdout": "", "stderr": text, "outcome": outcome}]
    return answer


def _said(note: str) -> Json:
    return {
        "type": "message",
        "id": f"msg_{secrets.token_hex(24)}",
        "role": "assistant",
        "status": "completed",
        "content": [{"type": "output_text", "text": note, "annotations": []}],
    }


def _item_events(item: Json) -> Iterator[Json]:
    added, within = {"type": "response.output_item.added"}, {"item_id": item.get("id")}
    if item["type"] in _STREAMED:
        key, name = _STREAMED[item["type"]]
        yield added | {"item": item | {key: ""}}
        yield within | {"type": f"{name}.delta", "delta": item[key]}
        yield within | {"type": f"{name}.done", key: item[key]}
    elif item["type"] == "message":
        yield added | {"item": item | {"content": []}}
        for index, part in enumerate(item["content"]):
            yield from (data | within | {"content_index": index} for data in _part_events(part))
    else:
        yield added | {"item": item}
    yield {"type": "response.output_item.done", "item": item}


def _part_events(part: Json) -> Iterator[Json]:
    is_text = part["type"] == "output_text"
    yield {"type": "response.content_part.added", "part": part | {"text": ""} if is_text else part}
    if is_text:
        yield {"type": "response.output_text.delta", "delta": part["text"], "logprobs": []}
        yield {"type": "response.output_text.done", "text": part["text"], "logprobs": []}
    yield {"type": "response.content_part.done", "part": part}
