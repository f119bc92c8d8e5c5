"""Python functions that have become stubs, and tests that can never be collected."""

import ast
import re
from collections import Counter
from collections.abc import Iterator

from editgate.change import FileChange
from editgate.languages.python import nodes as py
from editgate.languages.syntax import UNFINISHED

_HINT = rf"NotImplemented|(?m:^\s*(pass|\.\.\.|return( None)?)\s*(#.*)?$)|{UNFINISHED}"
_DECLARES_ONLY = r"abstract|overload|deprecated"
_TEST = r"(?m)^\s*((async )?def test|class \w*Test)"


def stubs(file: FileChange) -> Iterator[tuple[int, list[str]]]:
    assert file.before and file.after
    if not re.search(_HINT, "\n".join(file.added.values())):
        return
    before, after = map(py.functions, py.modules(file))
    for name in before.keys() & after.keys():
        old, new = before[name], after[name]
        added = "\n".join(line for n, line in file.added.items() if n in py.span(new))
        if not added or _is_empty(old) or re.search(_DECLARES_ONLY, ast.unparse(new)):
            continue
        body, worked = py.statements(new), py.statements(old)
        returned = any(isinstance(n, ast.Return) and n.value for n in ast.walk(old))
        refuses = body and "NotImplementedError" in ast.unparse(body[0]) and _is_empty(new)
        says_so = re.search(UNFINISHED, added) and _is_empty(new, literals=True)
        if refuses or says_so or (returned and _is_empty(new) and "#" not in added):
            lines = range(worked[0].lineno, py.span(old).stop)
            yield new.lineno, [file.before.lines[n - 1].decode(errors="replace") for n in lines]


def _is_empty(function: py.Function, literals: bool = False) -> bool:
    for statement in py.statements(function):
        match statement:
            case ast.Raise(exc) if exc and py.last_name(exc) == "NotImplementedError":
                return True
            case ast.Pass() | ast.Expr(ast.Constant()) | ast.Return(None | ast.Constant(None)):
                continue
            case ast.Return(value) if literals and value and py.is_literal(value):
                continue
        return False
    return True


def new_tests(file: FileChange) -> dict[str, int]:
    if not re.search(_TEST, "\n".join(file.added.values())):
        return {}
    before, after = map(py.functions, py.modules(file))
    in_test_file = re.search(r"test", file.path, re.IGNORECASE)
    return {
        node.name: node.lineno
        for name, node in after.items()
        if name not in before
        and re.match(r"test(_|[A-Z0-9]|$)", node.name)
        and not any("fixture" in ast.unparse(mark) for mark in node.decorator_list)
        and not _mixin(name)
        and (in_test_file or ("::" not in name and _asserts(node) and not py.parameters(node)))
        and (_asserts(node) or re.search(r"(^|/)test_|_test\.py$", file.path))
    }


def hidden_tests(file: FileChange) -> Iterator[tuple[int, str]]:
    if "test" in file.path and re.search(_TEST, "\n".join(file.added.values())):
        old, new = ([*_hidden(module)] for module in py.modules(file))
        known = Counter(why for _, why in old)
        for line, why in new:
            known[why] -= 1
            if known[why] < 0:
                yield line, why


def _hidden(scope: ast.Module | ast.ClassDef) -> Iterator[tuple[int, str]]:
    seen = set()
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            yield from _hidden(node)
        if not isinstance(node, py.Function | ast.ClassDef) or "test" not in node.name.lower():
            continue
        if node.name in seen and (node.name.startswith("test") or isinstance(node, ast.ClassDef)):
            yield node.lineno, f"A second {node.name} hides the first, which no longer runs."
        seen.add(node.name)
        for inner in node.body if node.name.startswith("test") else ():
            if isinstance(inner, py.Function) and inner.name.startswith("test_"):
                unused = not inner.decorator_list and inner.name not in py.names(node)
                if unused and _asserts(inner):
                    yield inner.lineno, f"{inner.name} is inside {node.name}, so it never runs."


def _asserts(function: py.Function) -> bool:
    return bool(re.search(r"\bassert|\braises\(", ast.unparse(function)))


def _mixin(name: str) -> bool:
    """Its tests run only in the classes that inherit them, which may be in another project."""
    return bool(re.search(r"(?i)(mixin|base|abstract)\w*::", name))
