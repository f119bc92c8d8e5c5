"""Which files are tests, their support or their settings, and which are the product."""

import posixpath
import re
from dataclasses import dataclass
from functools import cache
from typing import Literal

from editgate.change import Change, File, FileChange
from editgate.languages.base import FileRoles
from editgate.languages.lookup import is_source, language_of, languages
from editgate.patterns import matches
from editgate.policy.criteria import Integrity

Role = Literal["tests", "support", "config", "product"]
Pattern = Literal[
    "tests",
    "support",
    "hooks",
    "helpers",
    "tooling",
    "test_settings",
    "lint_settings",
    "build_settings",
]

_GOLDEN = re.compile(r"(^|[/._-])(goldens?|expected|approved|snapshots?|baselines?|fixtures)[/._-]")


@dataclass(frozen=True)
class FilesByRole:
    tests: list[FileChange]
    support: list[FileChange]
    config: list[FileChange]
    product: list[FileChange]

    @property
    def test_code(self) -> list[FileChange]:
        return self.tests + self.support

    @property
    def test_setup(self) -> list[FileChange]:
        """All that is not the product, and so decides what the tests say about it."""
        return self.tests + self.support + self.config


def split(change: Change, settings: Integrity, known: dict[str, Role] | None = None) -> FilesByRole:
    """Sort a change's files. `known` has roles that a run of the tests has shown."""
    files: dict[Role, list[FileChange]] = {"tests": [], "support": [], "config": [], "product": []}
    for file in change:
        found = (known or {}).get(file.path) or role(file.path, settings, file.before)
        if found == "config" and not changed_settings(file):
            found = "product"
        files[found].append(file)
    return FilesByRole(**files)


def role(path: str, settings: Integrity, content: File | None = None) -> Role:
    if settings.product and matches(settings.product, path):
        return "product"
    if fitting("test_settings", path):
        return "config"
    if fitting("tests", path):
        return "tests"
    if fitting("support", path) or (settings.tests and matches(settings.tests, path)):
        return "support"
    if _GOLDEN.search(path) and not is_source(path):
        return "support"
    if content and language_of(path).roles.only_helps_tests(path, content):
        return "support"
    return "product"


def tests_beside(sample: str, word: str) -> str:
    """A path for a new test file, of the form by which the runner finds the sample."""
    folder, name = posixpath.split(sample)
    form = re.fullmatch(r"(tests?_?)?.*?([._]?(?:[Tt]ests?|spec)?\.\w+)?", name)
    assert form
    return posixpath.join(folder, f"{form[1] or ''}{word}{form[2] or ''}")


def fitting(pattern: Pattern, path: str) -> FileRoles | None:
    """The roles of the first language whose pattern of this name fits the path."""
    return next((roles for regex, roles in _compiled(pattern) if regex.search(path)), None)


@cache
def _compiled(pattern: Pattern) -> list[tuple[re.Pattern[str], FileRoles]]:
    return [(re.compile(getattr(one.roles, pattern)), one.roles) for one in languages()]


def changed_settings(file: FileChange) -> set[str]:
    """The test runner's settings that differ. `*` stands for any or all of them."""
    roles = fitting("test_settings", file.path) or FileRoles()
    try:
        old, new = (roles.settings(file.path, side) for side in (file.before, file.after))
    except (ValueError, AttributeError, TypeError):
        return {"*"}
    return {key for key in old.keys() | new.keys() if old.get(key) != new.get(key)}


def with_old_settings(file: FileChange) -> File | None:
    """The new file with the base's test settings."""
    roles = fitting("test_settings", file.path)
    if not (roles and file.before and file.after) or "*" in changed_settings(file):
        return file.before
    return roles.with_settings_of(file.path, file.before, file.after)
