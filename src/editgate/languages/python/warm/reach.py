"""Finds the functions and files that a change affects, to select tests; or says why it cannot."""

import builtins
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from editgate.change import REGULAR, SYMLINK, File
from editgate.checks import git_view
from editgate.checks.context import CheckContext
from editgate.checks.coverage import Lines
from editgate.languages.python.inside.editgate_runner.probes import is_code
from editgate.languages.python.warm.difference import Difference, compare
from editgate.languages.python.warm.testmap import TestMap
from editgate.workspace import Tree, disk

PROSE = (".md", ".rst")
# Python or pytest acts on these without a test's asking.
_SELF_STARTING = (".pth", ".so", ".pyd", ".pyc", "/entry_points.txt", "/METADATA", "/PKG-INFO")
_MOST_FILES = 200


@dataclass
class Reach:
    marks: set[str] = field(default_factory=set)
    paths: Sequence[str] = ()
    reimport: bool = False  # the import may give another result, which has to be compared
    differences: dict[str, Difference] = field(default_factory=dict)  # by Python file
    new_tests: set[str] = field(default_factory=set)
    unmapped: set[str] = field(default_factory=set)  # those, and tests whose id holds the time
    # Tests that no one mark stands for, such as those with other parameters or fixtures.
    set_apart: set[str] = field(default_factory=set)
    gone: set[str] = field(default_factory=set)  # tests
    new_names: set[str] = field(default_factory=set)  # that changed functions did not use before
    unsure: str = ""

    @property
    def quiet(self) -> bool:
        """Whether importing and collecting give what they gave, but for function bodies."""
        return not self.unsure and not self.reimport

    def doubt(self, why: str) -> None:
        self.unsure = self.unsure or why

    def tests(self, testmap: TestMap) -> set[str]:
        bereft = (t for t, f in testmap.tests.items() if self.gone and self.gone & {*f.needs})
        return testmap.reached(self.marks, {*self.set_apart, *bereft}) - self.gone | self.unmapped

    def heed_the_order(self, testmap: TestMap) -> None:
        if late := self.marks & testmap.in_suite:
            self.doubt(f"{spoken(min(late))} is reached in ways that depend on the tests' order")


def reach(testmap: TestMap, tree: Tree, since: Tree | None = None) -> Reach:
    """To this tree, by default from the map's. After a `reimport`, `compare_import` adds to it."""
    old = since or testmap.tree
    found = Reach(paths=old.differences(tree))
    if len(found.paths) > _MOST_FILES:
        return Reach(paths=found.paths, unsure="many files have changed")
    if git_view.is_wanted(tree):
        found.marks.add("file:.git")  # what git says can change with any edit, or commit
    for path in found.paths:
        before, after = old.read(path), tree.read(path)
        found.marks.add(f"file:{path}")
        modes = {side.mode if side else REGULAR for side in (before, after)}
        if SYMLINK in modes or (before and after and len(modes) > 1):
            found.doubt(f"{path} is a link, or has a new mode")
        elif not (before and after):
            _added_or_removed(found, tree if before else old, path, "removed" if before else "new")
        if path.endswith(".py"):
            _edited(found, testmap, path, before or File(b""), after or File(b""))
        else:
            found.marks.add(f"load:{path}")
            if not testmap.sees_children and not path.endswith(PROSE):
                found.doubt(f"{path} may be read where it cannot be seen")
    for mark in found.marks & testmap.at_import:
        if mark.startswith("fn:"):
            found.reimport = True
        elif not mark.startswith("import:"):  # the digests show what comes of an import
            found.doubt(f"{spoken(mark)} is used at import")
    found.heed_the_order(testmap)
    return found


def _added_or_removed(found: Reach, without: Tree, path: str, how: str) -> None:
    folder, name = os.path.split(path)
    own = [parent for parent in disk.parents(path) if not without.is_dir(parent)]
    listed = [os.path.dirname(entry) or "." for entry in (*own, path)]
    found.marks.update(f"file:{entry}" for entry in (*own, *listed))
    found.marks.update(f"import:{os.path.basename(p).removesuffix('.py')}" for p in (*own, path))
    found.reimport = True  # it may be collected, or imported
    if not name.endswith((".py", *PROSE)):
        found.marks.add("spawn")  # another process leaves no trace of a file that it missed
    if (
        name == "conftest.py"
        or (name == "__init__.py" and folder not in own)
        or path.endswith(_SELF_STARTING)
    ):
        found.doubt(f"{path} is {how}")


def _edited(found: Reach, testmap: TestMap, path: str, before: File, after: File) -> None:
    found.differences[path] = difference = compare(before.data, after.data)
    if difference.unsure:
        found.doubt(f"{path} {difference.unsure}")
    found.new_names.update(name for name in difference.new_names if not hasattr(builtins, name))
    for function in difference.changed:
        found.marks.add(mark := f"fn:{path}:{function.name}")
        if not function.transparent and path in testmap.sources and not testmap.marked([mark]):
            found.doubt(f"{function.name} has a decorator, and was not seen to run")
    found.reimport |= difference.reimport
    if difference.reimport and f"load:{path}" not in testmap.at_import:
        found.marks.add(f"load:{path}")  # comparing the import will not show it


def holding(testmap: TestMap, context: CheckContext, lines: Lines) -> set[str]:
    """The marks of the tests that could run these changed lines, whatever tree the map is of."""
    marks = set()
    for path in lines:
        before, after = (tree.read(path) or File(b"") for tree in (context.base, context.head))
        difference = compare(before.data, after.data)
        marks |= {f"fn:{path}:{function.name}" for function in difference.edited}
        if not _within_bodies(difference, after, lines[path]):
            marks |= {f"load:{path}"} - testmap.at_import
    return marks


def swaps(old: Tree, new: Tree, rigid: Iterable[str], watched: Lines) -> dict[str, Any] | None:
    """How to turn one tree's imported functions into the other's, if that can be done.

    Only swapped code gets probes, so it has to hold every watched line.
    """
    found = {}
    for path in {*old.differences(new), *watched}:
        if path.endswith(".py"):
            before, after = old.read(path), new.read(path)
            if not (before and after) or path in rigid:
                return None
            difference = compare(before.data, after.data)
            if not difference.swap or not _within_bodies(difference, after, watched.get(path, [])):
                return None
            found[path] = difference.swap
    return found


def _within_bodies(difference: Difference, file: File, lines: list[int]) -> bool:
    bodies = [range(f.node.body[0].lineno, f.end + 1) for f in difference.edited]
    code = (n for n in lines if is_code(file.lines[n - 1].decode("latin-1")))
    return all(any(line in body for body in bodies) for line in code)


def spoken(mark: str) -> str:
    kind, _, rest = mark.partition(":")
    return rest.rpartition(":")[2] + "()" if kind == "fn" else rest
