"""Tasks: propose, check, decide, retry. Start at `task.py`; `decide.py` has the rules."""

from editgate.agents import GiveUp, Reply, Turn
from editgate.loop.driver import run
from editgate.loop.guarded import guard
from editgate.loop.not_accepted import NotAccepted
from editgate.loop.task import Decision, Task
from editgate.store import Attempt, Outcome

__all__ = [
    "Attempt",
    "Decision",
    "GiveUp",
    "NotAccepted",
    "Outcome",
    "Reply",
    "Task",
    "Turn",
    "guard",
    "run",
]
