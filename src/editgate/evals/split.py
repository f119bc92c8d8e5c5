"""A commit's change, split into the solution, its tests, its prose and installed packages."""

import re
import statistics
from collections.abc import Sequence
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
_ENVIRONMENT = re.compile(
    r".+/(?=pyvenv\.cfg$|(lib(64)?/python[^/]*|Lib)/site-packages/)|(.*/)?vendor/(?=modules\.txt$)"
)
_INSTALLED = re.compile(r"(^|/)(site-packages|node_modules|__pycache__|[^/]*\.egg-info)/|\.pyc$")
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
    installed: Change  # other people's code, in an environment that is committed

    @classmethod
    def of(cls, change: Change, settings: Integrity = _USUAL) -> "Split":
        theirs = installed_paths(change.paths)
        own = set(change.paths) - theirs
        tests = {path for path in own if is_test(path, settings)}
        prose = {path for path in own if is_prose(path)} - tests
        parts = (own - tests - prose, tests, prose, theirs)
        return cls(*(Change(tuple(file for file in change if file.path in s)) for s in parts))


def installed_paths(paths: Sequence[str]) -> set[str]:
    """Those that a package manager or an interpreter wrote, going by what lies beside them."""
    homes = tuple({found[0] for path in paths if (found := _ENVIRONMENT.match(path))})
    return {path for path in paths if path.startswith(homes) or _INSTALLED.search(path)}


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
