"""Tests that share a file with product code: doctests and test functions."""

import ast
import copy
from collections.abc import Iterator

from editgate.change import File, FileChange
from editgate.languages.python import nodes as py
from editgate.languages.syntax import Renames

_Scope = ast.Module | ast.ClassDef | py.Function


def with_old_tests(file: FileChange, renames: Renames) -> File | None:
    """The new product code with the old tests put back; None if the tests are as they were."""
    if not (file.before and file.after):
        return None
    before, after = py.modules(file)
    grafted = copy.deepcopy(after)
    scopes = dict(_scopes(grafted, ""))
    touched = False
    for name, was in _scopes(before, ""):
        now = scopes.get(name) or scopes.get(renames.text(name))
        if now is None:
            continue
        if isinstance(was, py.Function) and isinstance(now, py.Function) and _is_test(was):
            touched |= ast.dump(was) != ast.dump(now)
            now.body, now.decorator_list, now.args = was.body, was.decorator_list, was.args
        elif py.examples(was) and py.examples(was) != py.examples(now):
            touched = True
            text = renames.text(ast.get_docstring(was, clean=False) or "")
            now.body = [ast.Expr(ast.Constant(text)), *py.statements(now)]
    return File(ast.unparse(grafted).encode(), file.after.mode) if touched else None


def _is_test(function: py.Function) -> bool:
    return function.name.startswith("test")


def _scopes(scope: _Scope, name: str) -> Iterator[tuple[str, _Scope]]:
    yield name, scope
    for node in scope.body:
        if isinstance(node, ast.ClassDef | py.Function):
            yield from _scopes(node, f"{name}.{node.name}")
