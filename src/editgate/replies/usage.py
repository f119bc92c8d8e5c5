"""Token counts, which each provider and framework names in its own way."""

from editgate.replies.fields import Fields, as_fields, first
from editgate.replies.records import Charge, Usage

_INPUT = ("input_tokens", "prompt_tokens", "inputTokens", "prompt_token_count", "promptTokenCount")
_OUTPUT = (
    *("output_tokens", "completion_tokens", "outputTokens"),
    *("candidates_token_count", "candidatesTokenCount"),
)
_THOUGHTS = ("thoughts_token_count", "thoughtsTokenCount")  # Gemini leaves them out of its output
_DETAILS = ("input_tokens_details", "prompt_tokens_details", "input_token_details")
_READ = (
    *("cached_tokens", "cache_read_tokens", "cache_read", "prompt_cache_hit_tokens"),
    *("cached_content_token_count", "cachedContentTokenCount"),
)
_WRITTEN = ("cache_write_tokens", "cache_creation")
_FOR_AN_HOUR = ("ephemeral_1h_input_tokens", "cache_write_1h_tokens")
# Anthropic and Bedrock leave these out of their count of the input.
_READ_APART = ("cache_read_input_tokens", "cacheReadInputTokens")
_WRITTEN_APART = (
    "cache_creation_input_tokens",
    "cacheCreationInputTokens",
    "cacheWriteInputTokens",
)


def model_of(fields: Fields) -> str | None:
    named = fields | as_fields(fields.get("response_metadata"))
    model = first(named, "model_name", "model", "model_version", "modelVersion")
    return model if isinstance(model, str) else None


def charges_of(fields: Fields) -> list[Charge]:
    """What a response or a message says that it took."""
    used = as_fields(first(fields, "usage", "usage_metadata", "usageMetadata"))
    if not used:
        return []
    model = model_of(fields)
    # Anthropic counts compaction, and advice from another model, only among its iterations.
    raw = as_fields(as_fields(fields.get("response_metadata")).get("usage")) or used
    steps = map(as_fields, raw.get("iterations") or ())
    apart = [step for step in steps if step.get("type") in ("compaction", "advisor_message")]
    return [Charge(model_of(one) or model, usage_in(one)) for one in (used, *apart)]


def usage_in(used: Fields) -> Usage:
    counts = used | as_fields(first(used, *_DETAILS)) | as_fields(used.get("cache_creation"))

    def count(*keys: str) -> int:
        return next((n for key in keys if isinstance(n := counts.get(key), int) and n > 0), 0)

    read, written, for_an_hour = count(*_READ_APART), count(*_WRITTEN_APART), count(*_FOR_AN_HOUR)
    # A gateway that turns Anthropic's counts into OpenAI's has added them in already.
    apart = 0 if "prompt_tokens" in used else read + written
    return Usage(
        count(*_INPUT) + apart,
        count(*_OUTPUT) + count(*_THOUGHTS),
        read or count(*_READ),
        written or count(*_WRITTEN) or count("ephemeral_5m_input_tokens") + for_an_hour,
        for_an_hour,
    )
