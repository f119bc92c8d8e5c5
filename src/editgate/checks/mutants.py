"""A mutant is the changed code with one small fault put in, to see whether the tests notice."""

from dataclasses import dataclass
from typing import Protocol

from editgate.change import File
from editgate.checks.results import Results


@dataclass(frozen=True)
class Mutant:
    path: str
    line: int
    could_be: str  # ends the sentence "this line could be ..."
    file: File
    rank: int = 0  # the lower, the likelier that a person makes this mistake


class MutantRunner(Protocol):
    def noticed_quickly(self, mutant: Mutant) -> bool:
        """Whether a test is seen to fail, by a short cut that may leave some out."""

    def noticed(self, mutant: Mutant, seconds: float) -> bool:
        """Whether a test fails, of all that can be run in about this time."""


def is_worse(sound: Results, mutated: Results) -> bool:
    broken = mutated.broken.keys() - sound.broken.keys()
    failing = (test for test in mutated.having("failed") if sound.status(test) == "passed")
    return bool(mutated.problem or broken or next(failing, None))


def patience(seconds: float) -> float:
    """How long tests that take this long are given, since a mutant may loop for ever."""
    return 5 * seconds + 1
