"""What an agent is asked, and what it answers."""

import json
from collections.abc import Callable
from dataclasses import astuple, dataclass, field
from operator import add
from pathlib import Path
from typing import Any, Protocol

from editgate.errors import EditgateError, UsageError


class AgentError(EditgateError):
    """The agent could not answer: an outage, a crash. It costs no attempt."""

    spent: "Reply | None" = None  # the tokens that it had used by then


class Crashed(AgentError):
    """The agent itself failed: it exited with an error, or ran out of turns."""


class TimedOut(Crashed):
    """The agent did not answer in time."""


@dataclass(frozen=True)
class Usage:
    """Tokens. `input` includes those read from and written to the prompt cache."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @property
    def total(self) -> int:
        return self.input + self.output

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*map(add, astuple(self), astuple(other)))


@dataclass(frozen=True)
class Call:
    """A tool call. `input` is a mapping, or text that was not JSON."""

    name: str
    input: Any
    id: str = ""


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple[Call, ...] = ()
    model: str | None = None  # the id that the server reported
    usage: Usage = Usage()
    cost: float | None = None  # in US dollars; None when the price is not known
    cut_off: bool = False  # it ended at a token limit, so it must not be applied
    seconds: float = 0.0
    prompt: str = field(default="", repr=False)  # what it answers, for the record

    @property
    def edit(self) -> object:
        """What the gate is to read: the tool calls if there are any, else the text."""
        return [{"name": call.name, "input": call.input} for call in self.calls] or self.text

    @property
    def raw(self) -> str:
        """Text and tool calls together, for the record."""
        calls = json.dumps(self.edit, ensure_ascii=False, default=str) if self.calls else ""
        return "\n".join(filter(None, [self.text, calls]))


class GiveUp(Exception):
    """Raised by an agent that will not force a pass. The reason goes to a person."""

    def __init__(self, reason: str = "", reply: Reply | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.reply = reply


def _no_copy() -> Path:
    raise UsageError("This turn has no copy of a repository.")


@dataclass(frozen=True)
class Turn:
    """One request for an edit."""

    prompt: str  # all that a model needs: the task, the named files, any feedback
    instruction: str = ""
    feedback: str = ""  # on the last attempt; empty at first
    attempt: int = 1
    files: tuple[str, ...] = ()
    must_pass: tuple[str, ...] = ()
    seconds_left: float | None = None  # of the task's budget
    tokens_left: int | None = None
    open_copy: Callable[[], Path] = field(default=_no_copy, repr=False, compare=False)

    @property
    def workdir(self) -> Path:
        """A copy of the repository, made on first use. Changes made in it are the edit."""
        return self.open_copy()


class Agent(Protocol):
    """Any callable. It returns text, tool calls, an SDK's response or a `Reply`.

    It may edit `turn.workdir` instead, or raise `GiveUp`.
    """

    def __call__(self, turn: Turn, /) -> object: ...
