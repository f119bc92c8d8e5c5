"""Finds the text, the tool calls, the ending and the usage in whatever was handed over."""

import json
from contextlib import suppress

from editgate.errors import MAX_NESTING, too_deep
from editgate.replies.endings import bad_ending
from editgate.replies.fields import Fields, as_fields, first
from editgate.replies.prices import with_cost
from editgate.replies.records import Call, Charge, Reply, UnreadableReply, Usage
from editgate.replies.runs import as_run
from editgate.replies.usage import charges_of, model_of

# Thinking, a summary of the history, and what the server has run itself.
_SILENT_TYPES = ("thinking", "redacted_thinking", "reasoning", "compaction", "builtin-tool-call")
_SILENT_STARTS = ("server_tool_", "mcp_", "reasoning_", "builtin-tool-")
_SILENT_ENDS = ("_result", "_output")
_INPUTS = ("input", "arguments", "args", "parameters", "tool_input", "params")
_PATHS = ("path", "file_path", "filePath")
_HOLDERS = (
    *("message", "content", "parts", "output", "tool_calls", "invalid_tool_calls"),
    *("function", "custom", "function_call", "functionCall", "toolUse"),
)
# One of these marks a response, a message or a part of one, as against a program's own record.
_MARKS = frozenset(
    [
        "role",
        "type",
        "part_kind",
        "choices",
        "candidates",
        "parts",
        "tool_calls",
        "function",
        "usage",
        "model",
        "stop_reason",
        "finish_reason",
        "stopReason",
        "response_metadata",
    ]
)
_PLAIN = frozenset((*_HOLDERS, "text", "input", "id", "status"))


def read_reply(answer: object, *, priced: bool = True) -> Reply:
    """Read text, tool calls, an SDK's message or response, or the result of a framework's run.

    Raises `UnreadableReply` for anything else.
    """
    if isinstance(answer, Reply):
        return answer
    if isinstance(answer, bytes | bytearray):
        answer = answer.decode(errors="surrogateescape")
    if answer is None or isinstance(answer, str):
        return Reply(answer or "")
    run, found = as_run(answer), _Found()
    found.take(run.answer, 0)
    charges, ending = (*run.charges, *found.charges), run.ending or found.ending
    reply = Reply(
        "".join(found.texts),
        tuple(found.calls),
        found.model or next((charge.model for charge in reversed(charges) if charge.model), None),
        sum((charge.usage for charge in charges[1:]), charges[0].usage) if charges else Usage(),
        run.cost,
        cut_off=ending is not None,
        ending=ending or "",
        charges=charges,
    )
    reply = with_cost(reply) if priced else reply
    if not (reply.cut_off or _is_reply(run.answer)):
        raise UnreadableReply(run.answer, reply)
    return reply


def _is_reply(value: object) -> bool:
    if value is None or isinstance(value, str):
        return True
    if isinstance(value, list | tuple):
        return not value or any(map(_is_reply, value))
    fields = as_fields(value)
    if "chunk" in str(fields.get("object")) or "delta" in fields:
        return False  # a piece of a stream
    if _call(fields):
        return first(fields, "id", "type", *_INPUTS, *_PATHS) is not None
    return bool(fields) and (fields.keys() <= _PLAIN or not _MARKS.isdisjoint(fields))


class _Found:
    def __init__(self) -> None:
        self.texts: list[str] = []
        self.calls: list[Call] = []
        self.charges: list[Charge] = []
        self.model: str | None = None
        self.ending: str | None = None
        self._by_id: dict[str, Call] = {}

    def take(self, value: object, depth: int) -> None:
        if depth > MAX_NESTING:
            raise too_deep()
        if isinstance(value, str):
            self.texts.append(value)
        elif isinstance(value, list | tuple):
            for item in value:
                if not depth and isinstance(item, str):
                    self._new_line()
                self.take(item, depth + 1)
        elif (fields := as_fields(value)) and not _is_silent(fields):
            self._take_fields(fields, depth + 1)

    def _take_fields(self, fields: Fields, depth: int) -> None:
        if call := _call(fields):
            if fields.get("status") == "incomplete":
                self.ending = self.ending or "incomplete"
            self._add(call)
            return
        self.ending = self.ending or bad_ending(fields)
        self.model = self.model or model_of(fields)
        self.charges += charges_of(fields)
        if "role" in fields:
            self._new_line()
        if isinstance(text := fields.get("text") or fields.get("refusal"), str):
            self.texts.append(text)
        elif isinstance(options := fields.get("choices") or fields.get("candidates"), list):
            self.take(options[0], depth)
        else:
            self._take_held(fields, depth)

    def _take_held(self, fields: Fields, depth: int) -> None:
        # LangChain repeats a call in `content`, where a streamed one lacks its input.
        listed = [*(fields.get("tool_calls") or ()), *(fields.get("invalid_tool_calls") or ())]
        if listed and isinstance(content := fields.get("content"), list):
            ids = {_id(as_fields(call)) for call in listed}
            blocks = [b for b in content if not (c := _call(as_fields(b))) or c.id not in ids]
            fields = fields | {"content": blocks}
        for key in _HOLDERS:
            held = fields.get(key)
            if key in ("function", "custom") and held:  # Chat Completions has the id outside
                held = as_fields(held) | {"id": fields.get("id")}
            if held:
                self.take(held, depth)

    def _add(self, call: Call) -> None:
        """Some servers give every call one id, so a repeat is the same in all else too."""
        if not call.id or self._by_id.get(call.id) != call:
            self._by_id[call.id] = call
            self.calls.append(call)

    def _new_line(self) -> None:
        if self.texts and not self.texts[-1].endswith("\n"):
            self.texts.append("\n")


def _is_silent(fields: Fields) -> bool:
    kind = str(fields.get("type") or fields.get("part_kind"))
    named = kind in _SILENT_TYPES or kind.startswith(_SILENT_STARTS) or kind.endswith(_SILENT_ENDS)
    return named or fields.get("thought") is True


def _id(fields: Fields) -> str:
    return str(first(fields, "call_id", "tool_call_id", "toolUseId", "id") or "")


def _call(fields: Fields) -> Call | None:
    kind = fields.get("type")
    if "role" in fields or "tool_calls" in fields:
        return None  # a message, which may have its author's name
    if kind == "apply_patch_call":
        return Call("apply_patch", {"operation": as_fields(fields.get("operation"))}, _id(fields))
    if kind in ("shell_call", "local_shell_call"):
        return Call("shell", as_fields(fields.get("action")), _id(fields))
    if kind in ("create_file", "update_file", "delete_file"):
        return Call("apply_patch", {"operation": fields})
    if isinstance(name := fields.get("name") or fields.get("tool_name") or fields.get("tool"), str):
        given = first(fields, *_INPUTS)
        if isinstance(given, str) and fields.get("input") is None:
            with suppress(ValueError, RecursionError):  # the gate says what is wrong with it
                given = json.loads(given or "{}")
        return Call(name, fields if given is None else given, _id(fields))
    # A call's input without the call.
    if "path" in fields and fields.get("command") in ("create", "str_replace", "insert"):
        return Call("str_replace_editor", fields)
    if "file_path" in fields or "filePath" in fields:
        return Call("Write" if "content" in fields else "Edit", fields)
    return None
