"""What the Python checks share: their files, their configuration, and silencing comments."""

import os
import re
import tomllib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from editgate.change import SYMLINK, File
from editgate.checks.base import Analyser
from editgate.checks.context import CheckContext
from editgate.languages.packages import text, upwards
from editgate.patterns import matches, under
from editgate.policy.checks import CheckSpec
from editgate.workspace import Tree

_MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")
_OLDEST = (
    r"""(?m)^\s*(?:requires-python|python_requires|python)\s*=\s*["']?[^\n<!]*?[>~^]=?\s*3\.(\d+)"""
)


def python_files(spec: CheckSpec, tree: Tree, paths: Iterable[str]) -> list[str]:
    """Those of `paths` that are Python source in `tree`, and this check's business."""
    return [
        path
        for path in paths
        if path.endswith((".py", ".pyi"))
        and under(spec.cwd, path)
        and (not spec.paths or matches(spec.paths, path))
        and (file := tree.read(path))
        and file.mode != SYMLINK
    ]


def project_of(tree: Tree, path: str) -> str:
    """The folder of the innermost project that holds a file."""
    folders = upwards(os.path.dirname(path))
    return next((up for up in folders if any(text(tree, up, name) for name in _MANIFESTS)), "")


def oldest_python(tree: Tree, path: str) -> tuple[int, int] | None:
    """The oldest that a file's project says that it runs on."""
    folder = project_of(tree, path)
    found = re.search(_OLDEST, "\n".join(text(tree, folder, name) for name in _MANIFESTS))
    return (3, int(found[1])) if found else None


@lru_cache(maxsize=64)
def toml_table(file: File | None, *keys: str) -> dict[str, Any] | None:
    """A table, which callers share. A file that cannot be read is for its tool to complain of."""
    if file is None:
        return None
    try:
        table: Any = tomllib.loads(file.text)
    except tomllib.TOMLDecodeError:
        return {"unreadable": file.text} if ".".join(keys) in file.text else None
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table if isinstance(table, dict) else None


class Linter(Analyser, ABC):
    """A tool that a comment, or a change to its configuration, can silence."""

    finds_own_suppressions = True
    silencer: re.Pattern[bytes]
    configs: tuple[str, ...]  # the names of the files that may configure it

    @abstractmethod
    def settings(self, name: str, file: File | None) -> object:
        """What one of those files says to this tool."""

    def changed_configs(self, context: CheckContext) -> list[str]:
        return [
            file.path
            for file in context.change
            if (name := os.path.basename(file.path)) in self.configs
            and self.settings(name, file.before) != self.settings(name, file.after)
        ]

    def unsilenced(self, context: CheckContext) -> Tree | None:
        files = _without_new_comments(context, self.silencer)
        files |= {path: _old_settings(context, path) for path in self.changed_configs(context)}
        return context.head.with_files(files) if files else None


def _old_settings(context: CheckContext, path: str) -> File | None:
    """Telling its tools which Python a project is for silences nothing."""
    old, new = context.base.read(path), context.head.read(path)
    if not (old and new and (oldest := oldest_python(context.head, path))):
        return old
    data = old.data
    for key in (rb"python_version", rb"target-version", rb"requires-python"):
        now = re.search(rb"(?m)^%b *=\D*3\.?(\d+).*" % key, new.data)
        if now and (3, int(now[1])) <= oldest:
            data = re.sub(rb"(?m)^%b *=.*" % key, now[0].replace(b"\\", rb"\\"), data)
    return File(data)


def _without_new_comments(
    context: CheckContext, pattern: re.Pattern[bytes]
) -> dict[str, File | None]:
    """Changed files in which each comment that fits `pattern` and is new has lost its effect."""
    files = [file for file in context.change if file.path.endswith((".py", ".pyi"))]
    # A comment that only moved, or whose line was edited, is not new.
    spare = Counter(
        match[0]
        for file in files
        if file.before and pattern.search(file.before.data)
        for number in file.removed
        for match in pattern.finditer(file.before.lines[number - 1])
    )

    def defuse(match: re.Match[bytes]) -> bytes:
        spare[match[0]] -= 1
        return match[0] if spare[match[0]] >= 0 else b"#" + b"-" * (len(match[0]) - 1)

    defused: dict[str, File | None] = {}
    for file in files:
        if file.after and pattern.search(file.after.data):
            lines = list(file.after.lines)
            for number in file.added:
                lines[number - 1] = pattern.sub(defuse, lines[number - 1])
            if lines != file.after.lines:
                defused[file.path] = File(b"".join(lines), file.after.mode)
    return defused
