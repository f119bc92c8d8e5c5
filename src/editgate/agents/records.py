"""What an agent is asked, and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from editgate.errors import EditgateError, UsageError
from editgate.replies import Reply


class AgentError(EditgateError):
    """The agent could not answer: an outage, a crash. It costs no attempt."""

    spent: Reply | None = None  # the tokens that it had used by then


class Crashed(AgentError):
    """The agent itself failed: it exited with an error, or ran out of turns."""


class TimedOut(Crashed):
    """The agent did not answer in time."""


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
