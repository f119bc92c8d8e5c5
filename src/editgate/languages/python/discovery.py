"""What the source says about tests that pytest has given no result for."""

import ast
import re
from collections.abc import Iterable

from editgate.checks.context import CheckContext
from editgate.checks.ids import file_of, function_of
from editgate.languages.python import parsing
from editgate.patterns import under
from editgate.workspace import Tree

PYTEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|conftest)\.py$")
_OTHER_TEST_FILE = re.compile(r"(^|/)(test[^/]*|tests?/.*|[^/]*_tests)\.py$")
_TEST_CASE = re.compile(r"^class \w+\([^)]*TestCase\b.*?^\s+(async )?def test", re.M | re.S)
_DEFINITION = re.compile(r"^(?:(?:async )?def |class |(?=\w+ *(?::[^=]+)?=))(\w+)")


def unittest_files(tree: Tree, paths: Iterable[str], folder: str) -> list[str]:
    """Files with unittest's tests under names that pytest passes over, such as `tests.py`."""
    return [
        path
        for path in paths
        if _OTHER_TEST_FILE.search(path)
        and not PYTEST_FILE.search(path)
        and (not folder or path.startswith(f"{folder}/"))
        and (file := tree.read(path))
        and _TEST_CASE.search(file.text)
    ]


def for_unittest(tree: Tree, paths: Iterable[str], folder: str) -> bool:
    """Whether a project has tests, and unittest's own runner would run them all."""
    named = (p for p in paths if under(folder, p) and re.search(r"(^|/)(conf)?test[^/]*\.py$", p))
    found = False
    for text in (file.text for file in map(tree.read, named) if file):
        if re.search(r"(?m)^(import pytest|from pytest|(async )?def test)", text):
            return False
        found = found or "TestCase" in text
    return found


def newly_defined_for(context: CheckContext, test: str) -> bool:
    """Whether a test uses a function, class or constant that the change brings into being."""
    source = context.head.read(path := file_of(test))
    if not source or not path.endswith(".py"):
        return False
    files = [file for file in context.change if file.path.endswith(".py") and file.path != path]
    new = defined(line for file in files for line in file.added.values())
    new -= defined(line for file in files for line in file.removed.values())  # moved or edited
    try:
        module = parsing.parse(source.data)
    except (SyntaxError, ValueError):
        return False
    return not new.isdisjoint(_used(module, function_of(test).rpartition("::")[2]))


def defined(lines: Iterable[str]) -> set[str]:
    return {match[1] for line in lines if (match := _DEFINITION.match(line))}


def _used(module: ast.Module, function: str) -> set[str]:
    """The names in a function, and in the fixtures and helpers of its file that it comes to."""
    bodies: dict[str, list[ast.AST]] = {}
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            bodies.setdefault(node.name, []).append(node)
    found, left = set(), [function, "setUp", "setup_method"]
    while left:
        for node in (n for body in bodies.pop(left.pop(), ()) for n in ast.walk(body)):
            if name := next(filter(None, map(vars(node).get, ("id", "attr", "arg"))), None):
                found.add(name)
                left.append(name)
    return found
