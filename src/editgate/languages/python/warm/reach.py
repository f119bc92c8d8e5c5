"""Finds the functions and files that a change affects, to select tests; or says why it cannot."""

import builtins
import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from editgate.change import REGULAR, SYMLINK, File
from editgate.checks.ids import function_of
from editgate.languages.python.warm.outline import compare, outline
from editgate.languages.python.warm.testmap import TestMap
from editgate.workspace import Tree, disk

PROSE = (".md", ".rst")
# Names that mean something to pytest or to Python by being there.
_SPECIAL = ("__", "pytest", "setup", "teardown", "setUp", "tearDown", "collect_ignore")
_MOST_FILES = 200


@dataclass
class Reach:
    marks: set[str] = field(default_factory=set)
    paths: Sequence[str] = ()
    grown: bool = False  # the import does more than it did, so its result has to be compared
    test_methods: set[str] = field(default_factory=set)
    unsure: str = ""
    new_names: bool = False  # a changed function uses something that it did not use before

    @property
    def quiet(self) -> bool:
        """Whether importing and collecting give what they gave, but for function bodies."""
        return not self.unsure and not self.grown

    def doubt(self, why: str) -> None:
        self.unsure = self.unsure or why


def reach(testmap: TestMap, tree: Tree) -> Reach:
    """From the map's tree to this one."""
    found = Reach(paths=testmap.tree.differences(tree))
    if len(found.paths) > _MOST_FILES:
        return Reach(paths=found.paths, unsure="many files have changed")
    for path in found.paths:
        before, after = testmap.tree.read(path), tree.read(path)
        found.marks.add(f"file:{path}")
        if after is None:
            found.doubt(f"{path} is removed")
        elif after.mode == SYMLINK or after.mode != (before.mode if before else REGULAR):
            found.doubt(f"{path} is a link, or has a new mode")
        elif before is None:
            _added(found, testmap, path)
        elif path.endswith(".py"):
            _edited(found, testmap, path, before, after)
        else:
            found.marks.add(f"load:{path}")
            if not testmap.sees_children and not path.endswith(PROSE):
                found.doubt(f"{path} may be read where it cannot be seen")
    if early := found.marks & testmap.at_import:
        found.doubt(f"{_spoken(min(early))} is used at import")
    if late := found.marks & testmap.in_suite:
        found.doubt(f"{_spoken(min(late))} is reached in ways that depend on the tests' order")
    return found


def _added(found: Reach, testmap: TestMap, path: str) -> None:
    folder, name = os.path.split(path)
    new = [parent for parent in disk.parents(path) if not testmap.tree.is_dir(parent)]
    listed = [os.path.dirname(entry) or "." for entry in (*new, path)]
    found.marks.update(f"file:{entry}" for entry in (*new, *listed))
    found.marks.update(f"import:{os.path.basename(p).removesuffix('.py')}" for p in (*new, path))
    found.grown = True  # it may be collected, or imported
    if name == "conftest.py" or (name == "__init__.py" and folder not in new):
        found.doubt(f"{path} is new")
    elif not name.endswith((".py", *PROSE)):
        found.doubt(f"{path} is new, and is not Python or prose")


def _edited(found: Reach, testmap: TestMap, path: str, before: File, after: File) -> None:
    difference = compare(before.data, after.data)
    if difference.unsure:
        found.doubt(f"{path} {difference.unsure}")
    if left := difference.new_names & testmap.left_changed:
        found.doubt(f"{path} now uses {min(left)}, which some test leaves changed")
    found.new_names |= not all(hasattr(builtins, name) for name in difference.new_names)
    for function in difference.changed:
        found.marks.add(mark := f"fn:{path}:{function.name}")
        if not function.transparent and not testmap.marked([mark]):
            found.doubt(f"{function.name} has a decorator, and was not seen to run")
    if difference.grown:
        found.grown = True
        found.test_methods.update(difference.test_methods)
        if f"load:{path}" not in testmap.at_import:  # comparing the import will not show it
            found.marks.add(f"load:{path}")


def compare_import(found: Reach, testmap: TestMap, tree: Tree, state: dict[str, Any]) -> None:
    """Hold a grown import against the map's: it may have added names, and done nothing else."""
    before, after = testmap.digests, state["digests"]
    classes = {method.partition("::")[0] for method in found.test_methods}
    modules = {title.partition(":")[0] for title in before}
    for title in sorted({title for title, _ in before.items() ^ after.items()} - testmap.noisy):
        module, _, name = title.partition(":")
        if module not in modules:
            continue
        found.marks.update((f"names:{module}", f"name:{module}:{name}"))
        if title in before or not module:
            if title not in after or name not in ("__all__", *classes):
                found.doubt(f"importing now leaves {module and module + '.'}{name} otherwise")
        elif name.startswith(_SPECIAL) or hasattr(builtins, name) or title in state["hooks"]:
            found.doubt(f"{module}.{name} can affect code that does not name it")
    gained = {function_of(t).partition("::")[2] for t in state["tests"] if t not in testmap.tests}
    if others := found.test_methods - gained:
        found.doubt(f"{min(others)} is not a new test")
    for path in state["files"]:
        if f"load:{path}" not in testmap.at_import and path.endswith(".py"):
            found.marks.add(f"load:{path}")
            if not ((file := tree.read(path)) and (new := outline(file.data)) and new.only_defines):
                found.doubt(f"{path} is imported for the first time, and does more than define")
    known = {name.partition(".")[0] for name in testmap.imported} | sys.stdlib_module_names
    if unknown := {name.partition(".")[0] for name in state["imported"]} - known:
        found.doubt(f"{min(unknown)} is imported for the first time")


def swaps(old: Tree, new: Tree, rigid: Iterable[str]) -> dict[str, Any] | None:
    """How to turn one tree's imported functions into the other's, if that can be done."""
    found = {}
    for path in old.differences(new):
        if path.endswith(".py"):
            before, after = old.read(path), new.read(path)
            swap = compare(before.data, after.data).swap if before and after else None
            if swap is None or path in rigid:
                return None
            found[path] = swap
    return found


def _spoken(mark: str) -> str:
    kind, _, rest = mark.partition(":")
    return rest.rpartition(":")[2] + "()" if kind == "fn" else rest
