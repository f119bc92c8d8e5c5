"""A gate between a coding agent and a git repository.

Names are imported on first use: a hook pays for this module on every tool call.
"""

from importlib import import_module

from editgate.version import __version__

_EXPORTS = {
    "change": ("Change",),
    "errors": ("EditError", "EditgateError", "UsageError"),
    "gate": ("Gate",),
    "loop": ("Decision", "GiveUp", "NotAccepted", "Outcome", "Reply", "Task", "Turn", "guard"),
    "policy": ("Policy",),
    "verdict": ("Finding", "Verdict"),
}

__all__ = [
    "Change",
    "Decision",
    "EditError",
    "EditgateError",
    "Finding",
    "Gate",
    "GiveUp",
    "NotAccepted",
    "Outcome",
    "Policy",
    "Reply",
    "Task",
    "Turn",
    "UsageError",
    "Verdict",
    "__version__",
    "guard",
]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from editgate.change import Change
    from editgate.errors import EditError, EditgateError, UsageError
    from editgate.gate import Gate
    from editgate.loop import Decision, GiveUp, NotAccepted, Outcome, Reply, Task, Turn, guard
    from editgate.policy import Policy
    from editgate.verdict import Finding, Verdict


def __getattr__(name: str) -> object:
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f"editgate.{module}"), name)
    raise AttributeError(f"module 'editgate' has no attribute {name!r}")
