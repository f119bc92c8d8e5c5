"""Anthropic Messages."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from editgate.proxy.dialects.base import MISSHAPEN, Dialect, Entry, Heartbeat, objects, texts
from editgate.proxy.dialects.events import Json, ServerEvent, event, parse

BINDING_BETA = b"thinking-binding-controls-2026-08-01"

_THINKING = ("thinking", "redacted_thinking")
_STOP_FIELDS = ("stop_reason", "stop_sequence")
# The kind of delta that builds each streamed field of a block.
_DELTAS = {"text": "text_delta", "thinking": "thinking_delta", "signature": "signature_delta"}


class Messages(Dialect):
    name = "messages"
    provider = "anthropic"
    system_key = "system"
    stateful = ("thread", "resumption")

    def heartbeat(self) -> Heartbeat:
        return Heartbeat(self.encode({"type": "ping"}))

    def encode(self, data: Json) -> bytes:
        return event(data)

    def entries(self, history: list[Any]) -> Iterator[Entry]:
        for at, message in enumerate(history):
            if not isinstance(message, dict):
                continue
            # One pass over the blocks: this reads the whole history of every request.
            role, content = message.get("role"), message.get("content")
            said = [content] if isinstance(content, str) else []
            calls, thinking, results = [], False, False
            for block in objects(content):
                kind = block.get("type")
                if kind == "tool_use":
                    calls.append(str(block.get("id")))
                elif isinstance(block.get("text"), str):
                    said.append(block["text"])
                thinking = thinking or kind in _THINKING
                results = results or kind == "tool_result"
            if role == "assistant":
                yield Entry("model", at, said, tuple(calls), thinking)
                continue
            if results:
                yield Entry("tool", at, [])
            if said:
                yield Entry("user" if role == "user" else "system", at, said)

    def assemble(self, events: Iterable[tuple[ServerEvent, Json]]) -> Json | None:
        message: Json = {"type": "message", "stop_reason": None}
        blocks: dict[int, Json] = {}
        pieces: dict[tuple[int, str], list[str]] = {}
        stopped = False
        for _, data in events:
            with suppress(*MISSHAPEN):
                match data["type"]:
                    case "message_start":
                        message |= data["message"]
                    case "content_block_start":
                        blocks[data["index"]] = dict(data["content_block"])
                    case "content_block_delta":
                        _gather(data["index"], data["delta"], blocks[data["index"]], pieces)
                    case "message_delta":
                        message |= data["delta"]
                        counted = {k: v for k, v in data["usage"].items() if v is not None}
                        message["usage"] = (message.get("usage") or {}) | counted
                    case "message_stop":
                        stopped = True
        for (index, key), parts in pieces.items():
            whole, block = "".join(parts), blocks[index]
            if key != "partial_json":
                block[key] = "".join(texts(block.get(key))) + whole
            elif whole:
                given = parse(whole)
                block["input"] = whole if given is None else given
        content = [*objects(message.get("content")), *blocks.values()]
        return message | {"content": content} if stopped else None

    def replay(self, reply: Json, request: Json) -> list[Json]:
        content = _sendable(reply)
        return [{"role": "assistant", "content": content}] if content else []

    def without_thinking(self, turns: list[Json]) -> list[Json]:
        bare = [
            turn | {"content": [b for b in turn["content"] if b.get("type") not in _THINKING]}
            for turn in turns
        ]
        return [turn for turn in bare if turn["content"]]

    def unbound(self, request: Json) -> Json | None:
        thinking = request.get("thinking") or {"type": "adaptive"}
        if not isinstance(thinking, dict) or "block_binding" in thinking:
            return None
        binding = {"block_binding": {"prefix_mismatch_behavior": "drop_block"}}
        return request | {"thinking": thinking | binding}

    def refuse(self, reply: Json, results: list[tuple[str, str]], feedback: str) -> list[Json]:
        content = [
            {"type": "tool_result", "tool_use_id": call, "content": text, "is_error": True}
            for call, text in results
        ]
        return [{"role": "user", "content": content or [{"type": "text", "text": feedback}]}]

    def noted(self, reply: Json, note: str) -> Json:
        content = _sendable(reply)
        at = next((n for n, b in enumerate(content) if b.get("type") == "tool_use"), len(content))
        content.insert(at, {"type": "text", "text": note})
        return reply | {"content": content}

    def notice(self, reply: Json, note: str) -> Json:
        content = [{"type": "text", "text": note}]
        return reply | {"content": content, "stop_reason": "end_turn", "stop_sequence": None}

    def stream(self, reply: Json, request: Json) -> bytes:
        opening: Json = reply | {"content": []} | dict.fromkeys(_STOP_FIELDS)
        events: list[Json] = [{"type": "message_start", "message": opening}]
        for index, block in enumerate(reply["content"]):
            start, deltas = _split(block)
            events.append({"type": "content_block_start", "index": index, "content_block": start})
            events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
            events.append({"type": "content_block_stop", "index": index})
        stop = {key: reply.get(key) for key in _STOP_FIELDS}
        usage = reply.get("usage") or {"output_tokens": 0}
        events += [
            {"type": "message_delta", "delta": stop, "usage": usage},
            {"type": "message_stop"},
        ]
        return b"".join(map(self.encode, events))

    def error(self, error: Json) -> bytes:
        return event({"type": "error", "error": error})


def _gather(index: int, delta: Json, block: Json, pieces: dict[tuple[int, str], list[str]]) -> None:
    if delta["type"] == "citations_delta":
        block["citations"] = [*(block.get("citations") or ()), delta["citation"]]
        return
    for key, value in delta.items():
        if key != "type" and isinstance(value, str):
            pieces.setdefault((index, key), []).append(value)


def _sendable(reply: Json) -> list[Json]:
    """The API writes, but will not take back, blank text and input that was cut short."""
    return [
        block | {"input": {}} if isinstance(block.get("input"), str) else block
        for block in objects(reply.get("content"))
        if block.get("type") != "text" or str(block.get("text")).strip()
    ]


def _split(block: Json) -> tuple[Json, list[Json]]:
    """A block as it starts, and the deltas that fill it."""
    filled = [key for key in _DELTAS if key in block]
    start = block | dict.fromkeys(filled, "")
    deltas = [{"type": _DELTAS[key], key: block[key]} for key in filled]
    if "input" in block:
        start["input"] = {}
        deltas.append({"type": "input_json_delta", "partial_json": json.dumps(block["input"])})
    return start, deltas
