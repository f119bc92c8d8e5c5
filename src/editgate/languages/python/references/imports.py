"""What new imports lead to: modules that may no longer load alone, and packages that users lack."""

import ast
import posixpath
import re
import sys
from collections.abc import Iterator

from editgate.checks.context import CheckContext
from editgate.languages.python import nodes as py
from editgate.languages.python.references import layout
from editgate.languages.python.references.affected import spelling
from editgate.languages.python.references.packaging import Promises
from editgate.languages.python.references.questions import Question
from editgate.languages.python.references.sites import Source
from editgate.workspace import Tree

_MOST_FOLLOWED = 60  # files, in the search for a cycle
_MOST_TRIED = 6


def alone(context: CheckContext, source: Source) -> Iterator[Question]:
    """A module whose import does something new, and any that now form a cycle with it."""
    head, path = context.head, source.path
    old, new = (_at_import(tree, path) for tree in (context.base, head))
    if not layout.is_shipped(path) or source.script or new <= old:
        return
    gained = _imported_files(head, path) - _imported_files(context.base, path)
    cycle = [step for first in sorted(gained) for step in _way_back(head, first, path)]
    for member in list(dict.fromkeys([path, *cycle]))[:_MOST_TRIED]:
        if not layout.is_script(head, member):
            name = layout.module_of(head, member)[1]
            yield Question(member, 0, name, {"kind": "alone", "name": name})


def undeclared(context: CheckContext, source: Source) -> Iterator[Question]:
    """Libraries that shipped code has not imported before."""
    project = Promises.of(context.head, source.path)
    if project.requirements is None or not layout.is_shipped(source.path):
        return
    old = _libraries(Source(context.base, source.path))
    for name, node in _libraries(source).items():
        # A plugin for pytest is only ever loaded by pytest.
        if name in old or source.guarded(node) or name in ("pytest", "_pytest"):
            continue
        users = filter(layout.is_shipped, spelling(context.base, {name}))
        if not any(name in _libraries(Source(context.base, path)) for path in users):
            ask = {"kind": "declared", "name": name, "requirements": project.requirements}
            lazy = any(isinstance(holder, py.Function) for holder in source.around(node))
            yield Question(source.path, node.lineno, name, ask | {"lazy": lazy})


def _libraries(source: Source) -> dict[str, ast.stmt]:
    root = layout.module_of(source.tree, source.path)[0]
    found: dict[str, ast.stmt] = {}
    for node in py.all_statements(source.module):
        if isinstance(node, ast.Import) or (isinstance(node, ast.ImportFrom) and not node.level):
            for name in (
                [node.module or ""]
                if isinstance(node, ast.ImportFrom)
                else (a.name for a in node.names)
            ):
                found.setdefault(name.partition(".")[0], node)

    def own(name: str) -> bool:
        place = posixpath.join(root, name)
        return source.tree.is_dir(place) or bool(source.tree.read(f"{place}.py"))

    return {n: at for n, at in found.items() if n not in sys.stdlib_module_names and not own(n)}


def _at_import(tree: Tree, path: str) -> set[str]:
    """What a module does as it loads, less what cannot fail."""
    statements = layout.at_import(Source(tree, path).module)
    risky = (
        one for one in statements if not py.is_literal(getattr(one, "value", None) or ast.Name(""))
    )
    texts = map(ast.unparse, risky)
    return {text for text in texts if _first_word(text) not in sys.stdlib_module_names}


def _first_word(text: str) -> str:
    return found[1] if (found := re.match(r"(?:from|import) (\w+)", text)) else ""


def _imported_files(tree: Tree, path: str) -> set[str]:
    """The project's files that this one imports as it loads."""
    root, modules = layout.module_of(tree, path)[0], []
    for node in layout.at_import(Source(tree, path).module):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            package = layout.absolute(tree, path, node)
            modules += [package, *(f"{package}.{alias.name}" for alias in node.names)]
    return set(filter(None, (layout.file_of_module(tree, root, module) for module in modules)))


def _way_back(tree: Tree, first: str, goal: str) -> list[str]:
    """The files through which `first` imports `goal`; none if it does not."""
    ways, queue = {first: [first]}, [first]
    for path in queue:  # which grows on the way
        if goal in (following := _imported_files(tree, path)):
            return ways[path]
        for step in sorted(following - ways.keys()) if len(ways) < _MOST_FOLLOWED else ():
            ways[step] = [*ways[path], step]
            queue.append(step)
    return []
