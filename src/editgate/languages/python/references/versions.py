"""Runs the type checker for the project's oldest Python, to find what is too new for it."""

import re
from collections.abc import Callable, Iterator

from editgate.checks.context import CheckContext
from editgate.checks.diffs import through_renames
from editgate.languages.python.interpreter import interpreter
from editgate.languages.python.references.checker import Suspect, new_suspects
from editgate.languages.python.references.layout import is_shipped
from editgate.languages.python.references.packaging import Promises
from editgate.languages.python.references.sites import Source
from editgate.languages.references import Broken
from editgate.workspace import Tree

_OLDEST_FOR_TY, _NEWEST_FOR_TY = (3, 7), (3, 15)
# Its stubs start at 3.10, so it cannot tell what came with that version or with 3.9.
_BEFORE_THE_STUBS = {
    9: r"\b(import|from) (zoneinfo|graphlib)\b|\bfunctools\.cache\b|\bmath\.lcm\b"
    r"|\basyncio\.to_thread\b|\.remove(pre|suf)fix\b",
    10: r"\bitertools(\.| import .*\b)pairwise\b|\bzip\(.*\bstrict=|\bcontextlib\.aclosing\b"
    r"|dataclass\(.*\b(slots|kw_only)=|from typing import .*\b(ParamSpec|TypeAlias|TypeGuard)\b",
}
_VERSION_TEST = r"version_info\S* *[<>=]=? *\(3, *(\d+)"
_NOT_CODE = r"""#.*|>>>.*|".*"|'.*'|`.*`"""


def suspects(
    context: CheckContext,
    paths: list[str],
    source: Callable[[str], Source],
    within: dict[str, range],
) -> tuple[list[Suspect], list[Broken]]:
    """The suspects under the interpreter that is here, and what only an older one would lack."""
    here = interpreter(context).version[:2]
    added = {file.path: file.added for file in through_renames(context.change)}
    found, too_new = [], []
    for version, files in by_oldest(context.head, paths, here).items():
        then = new_suspects(context, files, version, within)
        again = sorted({one.path for one in then})
        now = new_suspects(context, again, here, within) if again and version < here else then
        ahead = _for_a_later_python(context, now, added, here)
        found += [one for one in now if one not in ahead]
        too_new += [
            Broken("too-new", f"{one.message} here.", one.path, one.line, severity="warn")
            for one in ahead
        ]
        places = {(one.path, one.start) for one in now}
        late = (one for path in files for one in _unstubbed(path, added.get(path, {}), version))
        for one in (*then, *late):
            if (one.path, one.start) in places or one.line not in added.get(one.path, ()):
                continue
            node = source(one.path).at(one.start, one.end)
            # No guard keeps an older Python from parsing a line.
            guarded = one.rule != "invalid-syntax" and (not node or source(one.path).guarded(node))
            if is_shipped(one.path) and not guarded:
                message = f"{one.message}. The project is for Python 3.{version[1]} too."
                too_new.append(Broken("too-new", message, one.path, one.line))
    return found, too_new


def by_oldest(
    tree: Tree, paths: list[str], here: tuple[int, ...]
) -> dict[tuple[int, ...], list[str]]:
    """Files by the oldest Python that they are for, of those that ty knows."""
    groups: dict[tuple[int, ...], list[str]] = {}
    for path in paths:
        oldest = min(Promises.of(tree, path).oldest or here, here)
        groups.setdefault(max(oldest, _OLDEST_FOR_TY), []).append(path)
    return dict(sorted(groups.items()))


def _for_a_later_python(
    context: CheckContext,
    found: list[Suspect],
    added: dict[str, dict[int, str]],
    here: tuple[int, ...],
) -> list[Suspect]:
    """Those that are sound in a later Python which the change to their file tests for.

    Code that only that Python reaches, such as the handler of a new syntax node, needs no guard.
    """
    ahead = []
    for path in sorted({one.path for one in found}):
        minors = re.findall(_VERSION_TEST, "\n".join(added.get(path, {}).values()))
        if (later := min((3, max(map(int, minors), default=0)), _NEWEST_FOR_TY)) > here:
            still = {one.start for one in new_suspects(context, [path], later, {})}
            ahead += [one for one in found if one.path == path and one.start not in still]
    return ahead


def _unstubbed(path: str, added: dict[int, str], version: tuple[int, ...]) -> Iterator[Suspect]:
    for minor, pattern in _BEFORE_THE_STUBS.items():
        for line, text in added.items() if version < (3, minor) else ():
            if found := re.search(pattern, re.sub(_NOT_CODE, lambda m: " " * len(m[0]), text)):
                at, message = (line, found.start() + 1), f"`{found[0]}` needs Python 3.{minor}"
                yield Suspect(path, line, at, at, "too-new", message)
