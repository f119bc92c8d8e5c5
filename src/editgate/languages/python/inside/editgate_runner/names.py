"""The parts of ids and of lines of state. editgate's own process imports this too: no pytest."""

from __future__ import annotations


def unit_of(test: str) -> str:
    """The file, and the name in it of the test's function or outermost class."""
    return ancestry(test)[:2][-1]


def function_name(test: str) -> str:
    return ancestry(test)[-1].rpartition("::")[2]


def holder_of(line: str) -> str:
    """The variable or fixture that a line of state is about."""
    return line.partition(" ")[0]


def ancestry(test: str) -> list[str]:
    """A test's file, classes and function, each as an id."""
    file, colons, name = test.partition("::")
    parts = [file, *(name.partition("[")[0].split("::") if colons else ())]
    return ["::".join(parts[:end]) for end in range(1, len(parts) + 1)]
