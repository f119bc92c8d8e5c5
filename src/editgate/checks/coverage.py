"""Which of a change's lines the tests ran."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from editgate.checks.reports import ToolPaths

Lines = dict[str, list[int]]  # by path


class Unmeasured(Exception):
    """Why a suite cannot tell which lines it runs."""


@dataclass(frozen=True)
class Coverage:
    """Changed lines that hold code. A file that is not in `ran` was not measured."""

    ran: Lines = field(default_factory=dict)
    missed: Lines = field(default_factory=dict)
    # Where it was asked for: the tests that ran each `path:line`. The import counts as test "".
    tests: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, wanted: Lines, counts: Mapping[str, Mapping[int, int]]) -> "Coverage":
        """From a tool's report of how often each line with code ran."""
        known = {p: [n for n in wanted[p] if n in counts[p]] for p in wanted if p in counts}
        ran = {path: [n for n in lines if counts[path][n]] for path, lines in known.items()}
        return cls(ran, {path: without(lines, ran[path]) for path, lines in known.items()})


def without(lines: Collection[int], others: Collection[int]) -> list[int]:
    return sorted(set(lines).difference(others))


@dataclass(frozen=True)
class Measurement:
    """One run of a command with its coverage turned on."""

    wanted: Lines
    site: ToolPaths
    report: Path  # where the tool is to write
    on_host: Path  # the same place, as editgate reaches it


class Meter(ABC):
    """Turns on a test tool's own coverage, and reads it. Its methods may raise `Unmeasured`."""

    def is_taken(self, site: ToolPaths, args: Collection[str]) -> bool:
        """Whether the project has coverage settings, which the verdict's run has to keep."""
        return False

    @abstractmethod
    def start(self, run: Measurement) -> tuple[list[str], dict[str, str]]:
        """The arguments and variables to add to the command."""

    @abstractmethod
    def read(self, run: Measurement) -> Coverage: ...
