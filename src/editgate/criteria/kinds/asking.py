"""Putting a criterion's question to a model."""

import hashlib

from editgate.agents import AgentError, AgentSettings, open_model
from editgate.checks.context import CheckContext
from editgate.errors import CheckError, UsageError
from editgate.policy.criteria import Criterion

_SECONDS = 300


def mark_for(material: str) -> str:
    """A line to put round material. It cannot hold its own digest, so it cannot close it early."""
    return f"=== {hashlib.sha256(material.encode(errors='replace')).hexdigest()[:16]} ==="


def ask(criterion: Criterion, prompt: str, context: CheckContext) -> str:
    """The model's whole answer. What it costs counts against the task's budget."""
    try:
        settings = AgentSettings(criterion.model, criterion.base_url, tools=False, timeout=_SECONDS)
        reply = open_model(settings).complete(prompt)
    except (AgentError, UsageError) as error:
        raise CheckError(f"The rule `{criterion.title}` could not be judged: {error}") from error
    context.on_reply(reply)
    if reply.cut_off:
        raise CheckError(f"{criterion.model} did not finish its answer for `{criterion.title}`.")
    return reply.text.rpartition("</think>")[2]
