"""OpenAI and the servers that are compatible with it, through the official SDK.

Chat Completions is what they all have. Responses is used once a model says that it needs it.
"""

import os
from collections.abc import Sequence
from typing import Any

import openai

from editgate.agents.model import Message
from editgate.agents.outages import ServerError
from editgate.agents.settings import AgentSettings
from editgate.agents.tools import TOOLS
from editgate.errors import EditgateError, UsageError
from editgate.replies import Call, Reply, read_reply
from editgate.replies.history import chat_turn, responses_turn

_FUNCTIONS = [
    {"name": name, "description": about, "parameters": schema}
    for name, (about, schema) in TOOLS.items()
]
_CHAT_TOOLS = [{"type": "function", "function": function} for function in _FUNCTIONS]
# Strict, which is the default here, would make every optional field a required one.
_RESPONSES_TOOLS = [{"type": "function", "strict": False} | function for function in _FUNCTIONS]
_LIMITS = ("max_tokens", "max_completion_tokens")


class OpenAIApi:
    def __init__(self, settings: AgentSettings) -> None:
        self._model = settings.model_id
        key = os.environ.get("OPENAI_API_KEY")
        url = settings.base_url or os.environ.get("OPENAI_BASE_URL")
        if not key and not url:
            raise UsageError(f"{settings.model} needs a key: set OPENAI_API_KEY.")
        self._client = openai.OpenAI(api_key=key or "none", base_url=url, max_retries=0)
        self._needs_responses = False
        # Compatible servers all know the older name, and some ignore the newer one.
        limit = "max_tokens" if url else "max_completion_tokens"
        given = {limit: settings.max_tokens, "temperature": settings.temperature}
        self.sampling: dict[str, Any] = {k: v for k, v in given.items() if v is not None}

    def send(
        self, system: str, messages: list[Message], with_tools: bool, timeout: float
    ) -> tuple[Reply, list[Message]]:
        messages = [{"role": "system", "content": system}] * bool(system) + messages
        request = {"model": self._model, "timeout": timeout}
        ask = self._responses if self._needs_responses else self._chat
        try:
            return ask(request, messages, with_tools)
        except openai.APIStatusError as error:
            if ask == self._chat and error.status_code < 500 and _names_responses(error.message):
                self._needs_responses = True
                try:
                    return self.send("", messages, with_tools, timeout)
                except ServerError as second:
                    if second.status not in (404, 405):
                        raise
                    self._needs_responses = False  # a gateway that has only Chat Completions
            raise ServerError(error.message, error.status_code, error.response.headers) from None
        except openai.APIError as error:
            raise ServerError(f"{error.message} ({self._client.base_url.host})") from None
        except (AttributeError, LookupError, TypeError, ValueError, EditgateError):
            raise ServerError("The server's answer is not a model's reply.") from None

    def _chat(
        self, request: Message, messages: list[Message], with_tools: bool
    ) -> tuple[Reply, list[Message]]:
        request = request | self.sampling | ({"tools": _CHAT_TOOLS} if with_tools else {})
        create: Any = self._client.chat.completions.with_raw_response.create
        data = create(**request, messages=messages).http_response.json()
        reply = read_reply(data, priced=False)
        return reply, [] if reply.cut_off else chat_turn(data)

    def _responses(
        self, request: Message, messages: list[Message], with_tools: bool
    ) -> tuple[Reply, list[Message]]:
        sampling = {"max_output_tokens" if k in _LIMITS else k: v for k, v in self.sampling.items()}
        request = request | sampling | ({"tools": _RESPONSES_TOOLS} if with_tools else {})
        # Nothing is kept at OpenAI, as with Chat Completions, so reasoning has to travel with us.
        request |= {"store": False, "include": ["reasoning.encrypted_content"]}
        create: Any = self._client.responses.with_raw_response.create
        data = create(**request, input=messages).http_response.json()
        return read_reply(data, priced=False), responses_turn(data, stored=False)

    def results(self, answers: Sequence[tuple[Call, str]]) -> list[Message]:
        if self._needs_responses:
            kind = {"type": "function_call_output"}
            return [kind | {"call_id": call.id, "output": text} for call, text in answers]
        return [{"role": "tool", "tool_call_id": c.id, "content": text} for c, text in answers]

    def adapt(self, error: ServerError) -> bool:
        sampling, said = dict(self.sampling), str(error)
        if error.status not in (400, 422):
            return False
        if "temperature" in sampling and "temperature" in said:
            del sampling["temperature"]
        elif "max_tokens" in sampling and "max_completion_tokens" in said:
            sampling["max_completion_tokens"] = sampling.pop("max_tokens")
        else:
            return False
        self.sampling = sampling
        return True


def _names_responses(said: str) -> bool:
    """Some models refuse only tools on Chat Completions, and others every request."""
    signs = ("/responses", "responses api", "responses endpoint", "not a chat model")
    return any(sign in said.lower() for sign in signs)
