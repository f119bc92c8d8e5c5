"""Knowing for certain that a test module only gains tests, so that no replay is needed."""

import ast
import re
from collections.abc import Iterator

from editgate.change import FileChange
from editgate.languages.python import nodes as py

# pytest and unittest act on these names without anything calling them.
_MAGIC = re.compile(r"pytest\w*|collect_ignore\w*|(set_?up|tear_?down)\w*|__\w+__|run", re.I)
_MUTATES = re.compile(
    r"update|append|extend|insert|add|pop|remove|clear|setdefault|seed|register|set_\w+"
)
_INERT = {"pytest", "Path", "re", "dedent", "textwrap", "range", "list", "dict", "set", ""}
_REACHES_OUT = {"setattr", "delattr", "exec", "eval", "globals", "vars", "reload", "start"}


def only_adds(file: FileChange) -> bool:
    """Whether every old statement stands, and the new ones cannot reach the old tests."""
    old = py.parse(file.path, file.before) if file.before else ast.Module([], [])
    new = py.parse(file.path, file.after)
    if old is None or new is None:
        return False
    taken = set(re.findall(r"\w+", file.before.text)) if file.before else set()
    added = list(_added(old, new))
    if not all(node and (not file.before or _fresh(node, taken)) for node in added):
        return False
    return not any(leaks(node, new) for node in added if node)


def leaks(node: ast.AST, module: ast.Module) -> bool:
    """Whether this code may alter something imported, for the tests that run after it."""
    foreign = set(py.imported(module))
    for inner in ast.walk(node):
        if isinstance(inner, ast.Attribute | ast.Subscript):
            if not isinstance(inner.ctx, ast.Load) and py.root_name(inner) in foreign:
                return True
        elif isinstance(inner, ast.Call):
            name, owner = py.last_name(inner), py.root_name(inner.func)
            if name in _REACHES_OUT and owner != "monkeypatch":
                return True
            if _MUTATES.fullmatch(name) and owner in foreign and name != owner:
                return True
        elif isinstance(inner, ast.Global):
            return True
    return _runs_at_import(node)


def _runs_at_import(node: ast.AST) -> bool:
    called = py.calls(node) if isinstance(node, ast.Expr | ast.Assign | ast.AnnAssign) else ()
    return any(py.root_name(call.func) not in _INERT for call in called)


def _added(
    old: ast.Module | ast.ClassDef, new: ast.Module | ast.ClassDef
) -> Iterator[ast.stmt | None]:
    """The statements that `new` has more, and None if it lacks or alters one."""
    pending = _singly(old)
    imports = {ast.dump(node) for node in pending if isinstance(node, ast.Import | ast.ImportFrom)}
    pending = [node for node in pending if not isinstance(node, ast.Import | ast.ImportFrom)][::-1]
    for node in _singly(new):
        was = pending[-1] if pending else None
        if isinstance(node, ast.Import | ast.ImportFrom) and ast.dump(node) in imports:
            imports.remove(ast.dump(node))
        elif isinstance(node, ast.ClassDef) and isinstance(was, ast.ClassDef) and _same(was, node):
            # Any other new member may override one that the class inherits.
            plain = all(py.last_name(base).endswith("TestCase") for base in node.bases)
            for member in _added(was, node):
                yield member if plain and getattr(member, "name", "").startswith("test") else None
            pending.pop()
        elif was and getattr(was, "name", "") == getattr(node, "name", "") and _equal(was, node):
            pending.pop()
        else:
            yield node
    if pending or imports:
        yield None


def _singly(scope: ast.Module | ast.ClassDef) -> list[ast.stmt]:
    """The statements, with one name to each import."""
    found: list[ast.stmt] = []
    for node in py.statements(scope):
        if isinstance(node, ast.ImportFrom):
            found += [ast.ImportFrom(node.module, [alias], node.level) for alias in node.names]
        elif isinstance(node, ast.Import):
            found += [ast.Import([alias]) for alias in node.names]
        else:
            found.append(node)
    return found


def _equal(old: ast.stmt, new: ast.stmt) -> bool:
    return ast.dump(old) == ast.dump(new)


def _same(old: ast.ClassDef, new: ast.ClassDef) -> bool:
    def heading(node: ast.ClassDef) -> list[str]:
        return [node.name, *map(ast.dump, (*node.bases, *node.keywords, *node.decorator_list))]

    return heading(old) == heading(new)


def _fresh(node: ast.stmt, taken: set[str]) -> bool:
    """Whether this binds only names that nothing old can be using."""
    if isinstance(node, py.Function | ast.ClassDef):
        # A fixture can override one that the old tests use without naming it.
        if any("fixture" in py.last_name(mark) for mark in node.decorator_list):
            return False
        bound = {node.name}
    elif isinstance(node, ast.Import | ast.ImportFrom):
        bound = set(py.imported(node)) - {"pytest"}
    elif isinstance(node, ast.Assign):
        bound = py.names(*node.targets)
    else:
        return False
    return not any(name in taken or name == "*" or _MAGIC.fullmatch(name) for name in bound)
