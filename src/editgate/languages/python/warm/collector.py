"""What editgate knows of a process that has imported one tree, and of how long to wait for it."""

from collections.abc import Collection
from dataclasses import dataclass, field
from threading import Event
from typing import Any

from editgate.languages.python.coverage import Probes
from editgate.languages.python.events import Events
from editgate.languages.python.inside.editgate_runner.names import ancestry, function_name
from editgate.languages.python.warm.pipe import Pipe
from editgate.workspace import Tree


@dataclass(frozen=True)
class Limits:
    seconds: float
    cancel: Event | None = None


@dataclass(eq=False)
class Collector:
    """A process that has imported one tree and, unless it is paused, collected tests."""

    tree: Tree
    pid: int
    pipe: Pipe
    probes: Probes | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    events: Events = field(default_factory=Events)
    paused: bool = False
    only: set[str] | None = None  # the functions, classes and files, if it has not collected all
    as_usual: bool = True  # whether it collected each module before it imported the next
    plain: frozenset[str] = frozenset()  # test functions that would not say why they fail
    compared_with: object = None  # the map against which its import has been held

    def holds(self, tests: Collection[str] | None) -> bool:
        """None asks for the whole suite, just as pytest collects it."""
        if tests is None or self.paused:
            return self.as_usual and not (self.paused or self.plain)
        # A whole file may be asked for, with any of those in it.
        if self.plain and any(function_name(t) in self.plain or "::" not in t for t in tests):
            return False
        return self.only is None or not any(self.only.isdisjoint(ancestry(t)) for t in tests)

    @property
    def report(self) -> str:
        return f"{self.pipe.name}.jsonl"
