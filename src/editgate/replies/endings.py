"""Whether a reply is whole. The SDKs make a cut-off call look whole, so only its ending tells."""

from editgate.replies.fields import Fields, as_fields, first

# Servers have words of their own for going wrong, so it is the good endings that are listed.
_WHOLE = frozenset(
    [
        "stop",
        "end_turn",
        "stop_sequence",
        "eos",
        "eos_token",
        "complete",
        "completed",
        "success",
        "tool_use",
        "tool_call",
        "tool_calls",
        "function_call",
    ]
)
TOKEN_LIMIT = ("length", "max_tokens", "max_output_tokens", "model_context_window_exceeded")
# The server failed, and not the model. The same request may well work.
OUTAGES = (
    *("error", "failed", "server_error", "server_timeout", "network_error", "abort"),
    "insufficient_system_resource",
)

# vLLM gives a `stop_reason` as well, which is the token that it stopped at.
_REASONS = ("finish_reason", "finishReason", "done_reason", "stopReason", "stop_reason")


def bad_ending(fields: Fields) -> str | None:
    """What ended this response, choice or message, unless that was the model being done."""
    kind = fields.get("type")
    if fields.get("error") and kind in (None, "error", "message"):
        return "error"
    if fields.get("refusal"):
        return "refusal"
    reason = first(fields, *_REASONS)
    if reason is None and kind == "message" and "stop_reason" in fields:
        return "no stop reason"  # Anthropic's, from a stream that never ended
    if fields.get("kind") == "response" and fields.get("state", "complete") != "complete":
        return str(fields["state"])  # pydantic-ai's
    # A response has to be completed. One of its items need only not be cut.
    is_response = kind is None and not fields.keys().isdisjoint(("output", "object"))
    if fields.get("status") == "incomplete" or (is_response and reason is None):
        reason = as_fields(fields.get("incomplete_details")).get("reason") or fields.get("status")
    if reason and (word := str(getattr(reason, "value", reason)).lower()) not in _WHOLE:
        return word[:60]
    # LangChain and pydantic-ai keep the provider's own fields apart.
    kept = as_fields(first(fields, "response_metadata", "provider_details"))
    return bad_ending(kept) if kept else None
