"""Finds the tool calls and the text in whatever an SDK or an agent hands over."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

from editgate.edits.limits import MAX_NESTING, too_deep
from editgate.edits.refusals import truncated
from editgate.errors import EditError

_CUT = ("max_tokens", "length", "model_context_window_exceeded", "content_filter", "refusal")
_SILENT = ("thinking", "redacted_thinking", "reasoning", "tool_result", "server_tool_use")
_INPUTS = ("input", "arguments", "args", "parameters", "tool_input", "params")
_HOLDERS = (
    *("message", "content", "parts", "output", "tool_calls"),
    *("function", "custom", "function_call", "functionCall"),
)


@dataclasses.dataclass(frozen=True)
class EditCall:
    name: str
    input: object


def contents(value: object, depth: int = 0) -> Iterator[EditCall | str]:
    """Calls and pieces of text, in order. Thinking is left out."""
    if depth > MAX_NESTING:
        raise too_deep()
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from contents(item, depth + 1)
    elif fields := as_fields(value):
        _check_finished(fields)
        if fields.get("type") in _SILENT or fields.get("thought") is True:
            return
        if call := _call(fields):
            yield call
        elif isinstance(fields.get("text"), str):
            yield fields["text"]
        elif isinstance(options := fields.get("choices") or fields.get("candidates"), list):
            yield from contents(options[:1], depth + 1)
        elif not str(fields.get("type")).endswith("_output"):
            yield from contents([fields.get(key) for key in _HOLDERS], depth + 1)


def as_fields(value: object) -> dict[str, Any]:
    """The SDKs' objects are pydantic models, whose fields are their attributes."""
    if isinstance(value, Mapping):
        return dict(value)
    if dataclasses.is_dataclass(value):
        return {f.name: getattr(value, f.name, None) for f in dataclasses.fields(value)}
    return getattr(value, "__dict__", {}) | (getattr(value, "model_extra", None) or {})


def _check_finished(fields: dict[str, Any]) -> None:
    """The SDKs make a cut-off call look whole, so only the stop reason tells."""
    reason = fields.get("stop_reason") or fields.get("finish_reason") or fields.get("finishReason")
    reason = str(getattr(reason, "value", reason)).lower()
    if reason in _CUT or fields.get("status") == "incomplete":
        raise truncated("the model was cut off" + (f" ({reason})" if reason in _CUT else ""))
    if reason == "schema_enforcement_failed":
        raise EditError("malformed", "The model's tool calls do not fit their schemas.")


def _call(fields: dict[str, Any]) -> EditCall | None:
    kind = fields.get("type")
    if kind == "apply_patch_call":
        return EditCall("apply_patch", {"operation": fields.get("operation")})
    if kind in ("shell_call", "local_shell_call"):
        return EditCall("shell", as_fields(fields.get("action")))
    if kind in ("create_file", "update_file", "delete_file"):
        return EditCall("apply_patch", {"operation": fields})
    name = fields.get("name") or fields.get("tool_name") or fields.get("tool")
    if isinstance(name, str) and "role" not in fields:
        given = next((fields[key] for key in _INPUTS if fields.get(key) is not None), fields)
        return EditCall(name, given)
    # A call's input without the call.
    if "path" in fields and fields.get("command") in ("create", "str_replace", "insert"):
        return EditCall("str_replace_editor", fields)
    if "file_path" in fields or "filePath" in fields:
        return EditCall("Write" if "content" in fields else "Edit", fields)
    return None
