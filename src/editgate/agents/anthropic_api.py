"""Anthropic Messages, through the official SDK."""

import os
from collections.abc import Sequence
from typing import Any

import anthropic

from editgate.agents.model import Message
from editgate.agents.outages import ServerError
from editgate.agents.settings import AgentSettings
from editgate.agents.tools import TOOLS
from editgate.errors import EditgateError, UsageError
from editgate.replies import Call, Reply, read_reply

MAX_TOKENS = 16_000  # the API has no default
_TOOLS = [
    {"name": name, "description": about, "input_schema": schema}
    for name, (about, schema) in TOOLS.items()
]


class AnthropicApi:
    def __init__(self, settings: AgentSettings) -> None:
        self._model = settings.model_id
        # This API no longer takes a temperature.
        self.sampling: dict[str, Any] = {"max_tokens": settings.max_tokens or MAX_TOKENS}
        has_key = os.environ.get("ANTHROPIC_API_KEY") or os.environ.get("ANTHROPIC_AUTH_TOKEN")
        elsewhere = settings.base_url or os.environ.get("ANTHROPIC_BASE_URL")
        try:
            client = anthropic.Anthropic(
                api_key="none" if elsewhere and not has_key else None,
                base_url=settings.base_url,
                max_retries=0,
            )
        except anthropic.AnthropicError as error:
            raise UsageError(
                f"{settings.model} needs a key: set ANTHROPIC_API_KEY. {error}"
            ) from None
        if not (client.api_key or client.auth_token or client.credentials):
            raise UsageError(f"{settings.model} needs a key: set ANTHROPIC_API_KEY.")
        self._client = client

    def send(
        self, system: str, messages: list[Message], with_tools: bool, timeout: float
    ) -> tuple[Reply, list[Message]]:
        request: dict[str, Any] = {"model": self._model, "messages": messages, **self.sampling}
        if system:
            request["system"] = system
        if with_tools:
            request |= {"tools": _TOOLS, "cache_control": {"type": "ephemeral"}}
        try:
            create = self._client.messages.with_raw_response.create
            data: Any = create(**request, timeout=timeout).json()
            # The content goes back as it came, since thinking is signed.
            history = {"role": "assistant", "content": data["content"]}
            return read_reply(data, priced=False), [history]
        except anthropic.APIStatusError as error:
            raise ServerError(error.message, error.status_code, error.response.headers) from None
        except anthropic.APIError as error:
            raise ServerError(f"{error.message} ({self._client.base_url.host})") from None
        except (KeyError, TypeError, ValueError, EditgateError):
            raise ServerError("The server's answer is not a message.") from None

    def results(self, answers: Sequence[tuple[Call, str]]) -> list[Message]:
        blocks = [
            {"type": "tool_result", "tool_use_id": call.id, "content": text}
            for call, text in answers
        ]
        return [{"role": "user", "content": blocks}]

    def adapt(self, error: ServerError) -> bool:
        return False
