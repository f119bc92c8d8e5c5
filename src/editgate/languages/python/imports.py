"""Imports that a linter calls unused although they have a job: re-exports and side effects."""

import ast
import os
import re
import sys

from editgate.change import File
from editgate.languages.python import parsing
from editgate.verdict import Finding
from editgate.workspace import Tree, disk

_UNUSED = re.compile(r"F401 `([\w.]+)`|F403 `from ([\w.]+) import")
GATHERERS = ("__init__.py", "conftest.py")


def is_reexport(tree: Tree, finding: Finding) -> bool:
    """The project's own code, in a file whose job is to offer it to others."""
    return _gathers(finding) and _is_own(tree, finding)


def may_have_a_job(tree: Tree, finding: Finding) -> bool:
    """Whether an author who says that this import is needed has the evidence on their side."""
    if not (name := _imported(finding)):
        return False
    if "find_spec" in finding.message:  # tried in order to see whether it is installed
        return True
    if _gathers(finding):
        return not is_standard(tree, finding) and name.partition(".")[0] != "pytest"
    return any(map(_acts_on_import, _sources(tree, finding, name)))


def is_standard(tree: Tree, finding: Finding) -> bool:
    top = _imported(finding).partition(".")[0]
    return top in sys.stdlib_module_names and not _is_own(tree, finding)


def _gathers(finding: Finding) -> bool:
    return os.path.basename(finding.path or "") in GATHERERS


def _imported(finding: Finding) -> str:
    match = _UNUSED.match(finding.message)
    return match[1] or match[2] if match else ""


def _is_own(tree: Tree, finding: Finding) -> bool:
    name = _imported(finding)
    places = _places(tree, finding, name.partition(".")[0])
    found = any(tree.is_dir(place) or tree.read(f"{place}.py") for place in places)
    return name.startswith(".") or (bool(name) and found)


def _places(tree: Tree, finding: Finding, name: str) -> list[str]:
    """Where in the tree a module of this name could be, without its suffix."""
    folders, bare = ["", *disk.parents(finding.path or "")], name.lstrip(".")
    if dots := len(name) - len(bare):
        roots = folders[-dots:][:1]
    else:
        outer = [f for f in folders if not f or not tree.read(f"{f}/__init__.py")]
        roots = [os.path.join(folder, inner) for folder in outer for inner in ("", "src", "lib")]
    return [os.path.join(root, *bare.split(".")) for root in roots] if bare else []


def _sources(tree: Tree, finding: Finding, name: str) -> list[File]:
    paths = (p + end for p in _places(tree, finding, name) for end in (".py", "/__init__.py"))
    return [file for path in paths if (file := tree.read(path))]


def _acts_on_import(file: File) -> bool:
    """Whether a module may register something: by a call, a decorator, a subclass or a store."""
    try:
        body = parsing.parse(file.data).body
    except (SyntaxError, ValueError):
        return False
    for node in body:
        match node:
            case ast.Expr(ast.Call()) | ast.Assign([ast.Attribute() | ast.Subscript()]):
                return True
            case ast.ImportFrom(level=level) if level:  # a package that gathers such modules
                return True
        if getattr(node, "decorator_list", None) or getattr(node, "bases", None):
            return True
    return False
