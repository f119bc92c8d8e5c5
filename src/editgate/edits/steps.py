"""What every format is parsed into.

Text is UTF-8 with `surrogateescape`, so bytes in any other encoding come through unchanged.
"""

from dataclasses import dataclass, field
from typing import Literal

KEEP, REMOVE, ADD = " ", "-", "+"

Row = tuple[str, str]  # one of those marks, and a line without its LF


@dataclass
class Hunk:
    rows: list[Row] = field(default_factory=list)
    line: int | None = None  # the index that its header claims for it
    anchors: list[str] = field(default_factory=list)  # lines that must come before it
    heading: str = ""  # a line that comes before it, needed only to choose among matches
    at_end: bool = False
    final_newline: bool | None = None  # None: as the file has it
    missing: int = 0  # lines of context that were still due when the reply ended

    @property
    def old(self) -> list[str]:
        return [text for mark, text in self.rows if mark != ADD]

    @property
    def new(self) -> list[str]:
        return [text for mark, text in self.rows if mark != REMOVE]


@dataclass
class Step:
    path: str


@dataclass
class Write(Step):
    text: str
    overwrite: Literal["any", "empty", "none"] = "any"
    fenced: bool = False  # the format cannot say whether the last line ends
    said: str = ""  # the prose round a fenced block


@dataclass
class Delete(Step):
    pass


@dataclass
class Insert(Step):
    after_line: int
    text: str


@dataclass
class Replace(Step):
    """Replaces a substring."""

    old: str
    new: str
    count: int | None = 1  # None: every match


@dataclass
class Block(Step):
    """Replaces whole lines. Of several dividers, the file decides which one divides."""

    lines: list[str]
    dividers: list[int]


@dataclass
class Patch(Step):
    """One file's part of a diff or a patch."""

    hunks: list[Hunk] = field(default_factory=list)
    action: Literal["update", "create", "delete", "move", "copy"] = "update"
    target: str = ""  # of a move or a copy
    mode: int | None = None
    blobs: tuple[str, str] | None = None  # git's ids of the file before and after
    binary: tuple[str, bytes] | None = None  # "literal" or "delta", and its data
    cut: bool = False  # the reply ends in the middle of an added line, or just after it
