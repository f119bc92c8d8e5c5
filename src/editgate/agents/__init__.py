"""Agents, and how to open one from its settings. The SDKs are imported only when one is used."""

import os
from typing import TYPE_CHECKING

from editgate.agents.records import Agent, AgentError, GiveUp, Turn
from editgate.agents.settings import AgentSettings
from editgate.errors import UsageError
from editgate.replies import Call, Reply, Usage, price, read_reply

if TYPE_CHECKING:
    from editgate.agents.model import ModelAgent

__all__ = [
    "Agent",
    "AgentError",
    "AgentSettings",
    "Call",
    "GiveUp",
    "Reply",
    "Turn",
    "Usage",
    "open_agent",
    "open_model",
    "price",
    "read_reply",
    "require_key",
]


def require_key(settings: AgentSettings) -> None:
    """Raises if the model's key is missing. The slow SDK is loaded only if no variable is set."""
    prefix = settings.provider.upper()
    given = any(os.environ.get(f"{prefix}_{name}") for name in ("API_KEY", "BASE_URL"))
    if settings.model and not settings.base_url and not given:
        open_model(settings)


def open_agent(settings: AgentSettings) -> Agent:
    """Raises `UsageError` at once if the key is missing. Threads may share the agent."""
    if settings.command:
        from editgate.agents.command import CommandAgent

        return CommandAgent(settings)
    return open_model(settings)


def open_model(settings: AgentSettings) -> "ModelAgent":
    """A model agent, which also has `complete(prompt)` for a single plain answer."""
    from editgate.agents.model import ModelAgent

    if settings.provider == "anthropic":
        from editgate.agents.anthropic_api import AnthropicApi

        return ModelAgent(settings, AnthropicApi(settings))
    if settings.provider == "openai":
        from editgate.agents.openai_api import OpenAIApi

        return ModelAgent(settings, OpenAIApi(settings))
    raise UsageError("This needs a model, not a command: give --model PROVIDER:ID.")
