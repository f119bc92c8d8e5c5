"""A commit's change, split into the solution, its tests and its prose."""

import re
import statistics
from dataclasses import dataclass

from editgate.change import Change
from editgate.languages.lookup import is_source
from editgate.languages.python.symbols import meaning
from editgate.languages.roles import role
from editgate.patterns import matches
from editgate.policy.criteria import Integrity

_USUAL = Integrity()
_PROSE = (
    *("/*.md", "/*.rst", "/docs/", "/doc/", "/.github/", "/changelog.d/", "/.changeset/"),
    *("README*", "CHANGE*", "HISTORY*", "NEWS*", "AUTHORS*", "CONTRIBUT*", "LICEN[CS]E*"),
    *("newsfragments/", ".mailmap", "/TODO", ".gitignore", "/.pre-commit-*", "/.readthedocs.*"),
)
_SWEEPING_FILES = 15
_SWEEPING_WORDS = re.compile(r"\b(refactor|renam|mov(e|ing)\b|reorgani[sz]|reformat)", re.I)


def is_test(path: str, settings: Integrity = _USUAL) -> bool:
    """Tests, and the fixtures and data that they use."""
    return role(path, settings) in ("tests", "support")


def is_test_module(path: str) -> bool:
    return role(path, _USUAL) == "tests"


def is_prose(path: str) -> bool:
    return matches(_PROSE, path) and not is_source(path) and not is_test(path)


@dataclass(frozen=True)
class Split:
    solution: Change
    tests: Change
    prose: Change

    @classmethod
    def of(cls, change: Change, settings: Integrity = _USUAL) -> "Split":
        tests = {path for path in change.paths if is_test(path, settings)}
        prose = {path for path in change.paths if is_prose(path)} - tests
        rest = set(change.paths) - tests - prose
        return cls(*(Change(tuple(f for f in change if f.path in s)) for s in (rest, tests, prose)))


def only_style(solution: Change) -> bool:
    return all(meaning(f.path, f.before) == meaning(f.path, f.after) for f in solution)


def sweeping(solution: Change, subject: str) -> bool:
    """Whether a change only moves files, or is a refactor across very many of them."""
    gone = sorted(file.before.data for file in solution if file.before)
    came = sorted(file.after.data for file in solution if file.after)
    if gone == came:
        return True
    if len(solution) <= _SWEEPING_FILES:
        return False
    usual = statistics.median(len(file.added) + len(file.removed) for file in solution)
    moved = len(solution.renames) * 4 > len(solution)
    return usual <= 10 or moved or bool(_SWEEPING_WORDS.search(subject))
