"""Anthropic Messages, with its rules on tool results and on signed thinking."""

import base64
import hashlib
import json
from collections.abc import Iterator
from typing import Any

from editgate.testing.script import HttpError, Json, Request, Say, arguments, new_id, pieces

BINDING_BETA = "thinking-binding-controls-2026-08-01"
_THINKING = ("thinking", "redacted_thinking")
_NO_SAMPLING_SINCE = "2026-10-21"
_ERRORS = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class ScriptedMessages:
    named_events = True

    def check(self, request: Request) -> None:
        body = request.body | {"model": request.model}
        for name in ("model", "max_tokens", "messages"):
            if not body.get(name):
                raise HttpError(400, f"{name}: Field required")
        if request.headers.get("anthropic-version", "") >= _NO_SAMPLING_SINCE:
            for name in body.keys() & {"temperature", "top_p", "top_k"}:
                raise HttpError(400, f"{name}: Extra inputs are not permitted")
        _check_turns(request.messages)
        _check_thinking(request)

    def reply(self, request: Request, say: Say) -> Json:
        previous, dropped = _check_thinking(request)
        content: list[Json] = []
        if say.thinking is not None:
            prefix = _prefix(request.body, request.messages)
            signature = _sign(prefix, previous, say.thinking)
            content.append({"type": "thinking", "thinking": say.thinking, "signature": signature})
        if say.text:
            content.append({"type": "text", "text": say.text})
        for call in say.calls:
            given = {} if say.cut_off and call is say.calls[-1] else call.input
            call_id = call.id or new_id("toolu_")
            content.append({"type": "tool_use", "id": call_id, "name": call.name, "input": given})
        usual = "max_tokens" if say.cut_off else "tool_use" if say.calls else "end_turn"
        return {
            "id": new_id("msg_"),
            "type": "message",
            "role": "assistant",
            "model": request.model,
            "content": content,
            "stop_reason": say.stop or usual,
            "stop_sequence": None,
            "usage": _usage(say),
            **({"input_transformations": dropped} if dropped else {}),
            **say.extra,
        }

    def events(self, request: Request, say: Say, reply: Json) -> Iterator[Json | str]:
        usage = reply["usage"]
        opening = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
        yield {"type": "message_start", "message": reply | opening}
        yield {"type": "ping"}
        inputs = iter(arguments(say))
        for index, block in enumerate(reply["content"]):
            empty, deltas = _deltas(block, inputs)
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        ending = {"stop_reason": reply["stop_reason"], "stop_sequence": None}
        yield {"type": "message_delta", "delta": ending, "usage": usage}
        yield {"type": "message_stop"}

    def error(self, status: int, message: str) -> Json:
        kind = _ERRORS.get(status, "api_error" if status >= 500 else "invalid_request_error")
        error = {"type": kind, "message": message}
        return {"type": "error", "error": error, "request_id": new_id("req_")}

    def error_event(self) -> Json:
        return self.error(529, "Overloaded")


def _usage(say: Say) -> Json:
    def counts(fresh: int, output: int, read: int = 0, written: int = 0) -> Json:
        by_time = {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": written}
        return {
            "input_tokens": fresh,
            "cache_creation_input_tokens": written,
            "cache_creation": by_time,
            "cache_read_input_tokens": read,
            "output_tokens": output,
        }

    fresh = say.input_tokens - say.cached_tokens - say.hour_cache_tokens
    usage = counts(fresh, say.output_tokens, say.cached_tokens, say.hour_cache_tokens)
    steps = [counts(say.compaction_tokens, 0) | {"type": "compaction"}, usage | {"type": "message"}]
    return usage | {"iterations": steps} if say.compaction_tokens else usage


def _deltas(block: Json, inputs: Iterator[str]) -> tuple[Json, list[Json]]:
    if block["type"] == "text":
        return {"text": ""}, [{"type": "text_delta", "text": p} for p in pieces(block["text"])]
    if block["type"] == "tool_use":
        parts = ["", *pieces(next(inputs))]
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": p} for p in parts]
    deltas = [{"type": "thinking_delta", "thinking": p} for p in pieces(block["thinking"])]
    signed = {"type": "signature_delta", "signature": block["signature"]}
    return {"thinking": "", "signature": ""}, [*deltas, signed]


def _blocks(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content or ())


def _check_turns(messages: list[Json]) -> None:
    waiting: set[str] = set()
    used: set[str] = set()
    for at, role, blocks in _turns(messages):
        kinds = [block["type"] for block in blocks]
        if any(block["type"] == "text" and not block["text"] for block in blocks):
            raise HttpError(400, f"messages.{at}: text content blocks must be non-empty")
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if len(results) > len(set(results)):
            raise HttpError(400, f"messages.{at}: each `tool_use` must have a single result")
        if stray := set(results) - waiting:
            raise HttpError(400, f"messages.{at}: unexpected `tool_use_id`: {sorted(stray)}")
        if waiting - set(results) or set(kinds[: len(results)]) - {"tool_result"}:
            break
        calls = [b["id"] for b in blocks if b["type"] == "tool_use" and role == "assistant"]
        if used & set(calls):
            raise HttpError(400, f"messages.{at}: `tool_use` ids must be unique")
        waiting = set(calls)
        used |= waiting
    if waiting:
        problem = "`tool_use` ids were found without `tool_result` blocks immediately after"
        raise HttpError(400, f"messages: {problem}: {sorted(waiting)}")


def _turns(messages: list[Json]) -> list[tuple[int, str, list[Json]]]:
    """Neighbouring messages of one role are one turn."""
    turns: list[tuple[int, str, list[Json]]] = []
    for at, message in enumerate(messages):
        if message["role"] == "system":
            continue
        if not message.get("content") and at < len(messages) - 1:
            raise HttpError(400, f"messages.{at}: all messages must have non-empty content")
        if not turns or turns[-1][1] != message["role"]:
            turns.append((at, message["role"], []))
        turns[-1][2].extend(_blocks(message.get("content")))
    return turns


def _check_thinking(request: Request) -> tuple[str | None, list[Json]]:
    """The signature of the last block that holds, and the blocks that were dropped."""
    binding = (request.body.get("thinking") or {}).get("block_binding") or {}
    betas = request.body.get("anthropic_beta") or request.headers.get("anthropic-beta", "")
    if binding and BINDING_BETA not in betas:
        raise HttpError(400, "thinking.block_binding: Extra inputs are not permitted")
    previous, dropped, messages = None, [], request.messages
    for at, message in enumerate(messages):
        for index, block in enumerate(_blocks(message.get("content"))):
            if block["type"] != "thinking":
                continue
            place = f"messages.{at}.content.{index}"
            signed = _unsign(block, place)
            # Thinking may be removed from the start, so the first that is left follows anything.
            follows = previous is None or signed["previous"] == _digest(previous)
            if follows and signed["prefix"] == _prefix(request.body, messages[:at]):
                previous = block["signature"]
            elif binding.get("prefix_mismatch_behavior") == "drop_block":
                reason = "prefix_binding_mismatch"
                dropped.append({"type": "thinking_dropped", "path": place, "reason": reason})
            else:
                problem = "The block is bound to a different conversation"
                raise HttpError(400, f"{place}: Invalid `signature` in `thinking` block. {problem}")
    return previous, dropped


def _sign(prefix: str, previous: str | None, thinking: str) -> str:
    signed = {"prefix": prefix, "previous": _digest(previous), "text": _digest(thinking)}
    return base64.b64encode(json.dumps(signed | {"id": new_id("")}).encode()).decode()


def _unsign(block: Json, place: str) -> Json:
    try:
        signed: Json = json.loads(base64.b64decode(block["signature"]))
        if signed["text"] == _digest(block["thinking"]):
            return signed
    except (KeyError, TypeError, ValueError):
        pass
    raise HttpError(400, f"{place}: Invalid `signature` in `thinking` block")


def _prefix(body: Json, messages: list[Json]) -> str:
    turns = [(message["role"], _canonical(message.get("content"))) for message in messages]
    return _digest([_canonical(body.get("system")), _canonical(body.get("tools")), turns])


def _canonical(content: Any) -> list[Json]:
    """Blocks without what may change freely."""
    blocks = []
    for block in _blocks(content):
        # Claude Code's attribution block differs between requests and is no part of the prompt.
        attribution = str(block.get("text")).startswith("x-anthropic-billing-header")
        if block.get("type") in _THINKING or attribution:
            continue
        kept = {k: v for k, v in block.items() if k != "cache_control" and v is not None}
        if kept.get("type") == "tool_result":
            kept["content"] = _canonical(kept.get("content"))
        blocks.append(kept)
    return blocks


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]
