"""What the type checker ty suspects, less what it suspected of the base. It runs no code."""

import json
import os
import subprocess
from collections.abc import Hashable, Sequence
from dataclasses import astuple, dataclass
from threading import Lock
from typing import Any, cast

from editgate.checks.compare.surplus import surplus
from editgate.checks.context import CheckContext
from editgate.errors import CheckError
from editgate.languages.python.interpreter import interpreter
from editgate.languages.python.references.layout import module_of
from editgate.languages.python.references.server import SETTINGS, TyServers
from editgate.languages.python.references.trimming import growth, trimmed
from editgate.policy.checks import CheckSpec
from editgate.workspace import Tree, disk

IMPORTS = ("import-not-found", "missing-module-member")
NAMES = ("missing-attribute", "missing-union-attribute", "unresolved-reference")
CALLS = (
    *("unknown-argument", "missing-argument", "too-many-positional-arguments"),
    *("parameter-already-assigned", "positional-only-parameter-as-kwarg", "no-matching-overload"),
)
_RULES = (*IMPORTS, *NAMES, *CALLS, "unused-coroutine", "invalid-syntax")
_FILES_A_RUN = 1000
_OF_TY, _STARTING = CheckSpec(use="python-references"), Lock()


@dataclass(frozen=True)
class Suspect:
    path: str
    line: int
    start: tuple[int, int]  # the line, and the column in characters from one
    end: tuple[int, int]
    rule: str
    message: str


def new_suspects(
    context: CheckContext, paths: Sequence[str], version: tuple[int, ...], within: dict[str, range]
) -> list[Suspect]:
    """In the files of `within`, only those lines can have anything new."""
    short = {f.path: trimmed(f, within[f.path]) for f in context.change if f.path in within}
    found = _suspects(context, context.head.with_files(short), paths, version)
    if not (found := [one for one in found if one.line in within.get(one.path, [one.line])]):
        return []
    renames = context.change.renames
    removed = [f.path for f in context.change if f.path.endswith(".py") and f.removed]
    earlier = {*(renames.get(one.path, one.path) for one in found), *removed}
    old = _of_the_base(context, sorted(filter(context.base.read, earlier)), version)

    def same_line(one: Suspect, tree: Tree) -> Hashable:
        file = tree.read(one.path)
        return one.rule, file and file.lines[min(one.line, len(file.lines)) - 1].strip()

    def same_words(one: Suspect) -> Hashable:
        return renames.get(one.path, one.path), one.rule, one.message

    def in_question(one: Suspect) -> bool:
        """Outside the edited function, an old suspect is still there and excuses no new one."""
        if (now := within.get(one.path)) is None:
            return True
        file = next(file for file in context.change if file.path == one.path)
        return now.start <= one.line < now.stop - growth(file)

    known = {same_words(one) for one in old}
    lines = (same_line(one, context.base) for one in old if in_question(one))
    found = surplus(found, lines, lambda one: same_line(one, context.head))
    return [one for one in found if same_words(one) not in known]


def _of_the_base(
    context: CheckContext, paths: list[str], version: tuple[int, ...]
) -> list[Suspect]:
    """Kept, since a task makes many edits to the same files."""
    from ty import find_ty_bin

    def rows() -> list[tuple[object, ...]]:
        return [*map(astuple, _suspects(context, context.base, paths, version))]

    name = ("suspects", paths, version, _RULES, os.stat(find_ty_bin()).st_mtime_ns)
    return [Suspect(*row) for row in context.cached(context.base, name, rows)]


def roots(context: CheckContext, tree: Tree, paths: Sequence[str]) -> list[str]:
    """The folders of the repository from which its modules are imported."""
    repo = context.resources.repo.root
    installed = (os.path.relpath(entry, repo) for entry in interpreter(context).path)
    packaged = (root for path in paths for root, name in [module_of(tree, path)] if "." in name)
    return [f for f in dict.fromkeys([*packaged, "src", "", *installed]) if tree.is_dir(f)]


def wants_to_read_ahead(context: CheckContext) -> bool:
    return context.resources.keep_warm and _OF_TY not in context.resources.warm


def read_ahead(context: CheckContext, version: tuple[int, ...], paths: Sequence[str]) -> None:
    """Have a server check these files of the base, in the background."""
    if servers := _servers(context):
        number, search = "{}.{}".format(*version), _search_path(context, context.base, paths)
        context.resources.threads.submit(
            servers.check, context, context.base, paths, number, search
        )


def _search_path(context: CheckContext, tree: Tree, paths: Sequence[str]) -> list[str]:
    """Not the environment itself, whose editable installs lead to the unchanged code."""
    python = interpreter(context)
    libraries = (e for e in python.path if python.on_host and e.endswith("-packages"))
    return [*roots(context, tree, paths), *libraries]


def _suspects(
    context: CheckContext, tree: Tree, paths: Sequence[str], version: tuple[int, ...]
) -> list[Suspect]:
    number, search = "{}.{}".format(*version), _search_path(context, tree, paths)
    servers = _servers(context)
    if not servers or (told := servers.check(context, tree, paths, number, search)) is None:
        return _in_a_new_process(context, tree, paths, number, search)
    return [
        _suspect(path, row["code"], row["message"], row["range"], first=0)
        for path, rows in told.items()
        for row in rows
        if row.get("code") in _RULES
    ]


def _suspect(path: str, rule: str, message: str, place: dict[str, Any], *, first: int) -> Suspect:
    """The server counts lines and characters from 0, and the command lines and columns from 1."""
    names, column = (("begin", "end"), "column") if first else (("start", "end"), "character")
    start, end = ((place[n]["line"] + 1 - first, place[n][column] + 1 - first) for n in names)
    return Suspect(path, start[0], start, end, rule, message.removeprefix(f"{rule}: "))


def _servers(context: CheckContext) -> TyServers | None:
    """Only a gate that is kept warm has any."""
    resources = context.resources
    if context.cold or not resources.keep_warm:
        return None
    with _STARTING:
        if _OF_TY not in resources.warm:
            resources.warm[_OF_TY] = TyServers(resources)
        return cast(TyServers, resources.warm[_OF_TY])


def _in_a_new_process(
    context: CheckContext, tree: Tree, paths: Sequence[str], version: str, search: Sequence[str]
) -> list[Suspect]:
    from ty import find_ty_bin

    folder = context.folder(tree)
    disk.publish(settings := context.scratch / "ty.toml", SETTINGS.encode())
    argv = [find_ty_bin(), "check", f"--config-file={settings}", "--output-format=gitlab"]
    argv += ["--python-platform=all", f"--python-version={version}", "--exit-zero"]
    argv += [f"--project={folder}", *(f"--extra-search-path={folder / entry}" for entry in search)]
    found = []
    for first in range(0, len(paths), _FILES_A_RUN):
        try:
            done = subprocess.run(
                [*argv, "--", *paths[first : first + _FILES_A_RUN]],
                cwd=folder,
                env={},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=context.limit,
            )
            rows = json.loads(done.stdout)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise CheckError(f"ty could not run: {error}") from None
        except ValueError:
            raise CheckError(f"ty failed: {done.stderr.decode(errors='replace')[-500:]}") from None
        for row in rows:
            if (rule := row["check_name"]) in _RULES:
                path, place = row["location"]["path"], row["location"]["positions"]
                found.append(_suspect(path, rule, row["description"], place, first=1))
    return found
