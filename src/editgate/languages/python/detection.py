"""Which Python checks a tree calls for."""

import posixpath
import re
import shlex
import tomllib
from collections.abc import Iterator, Sequence
from typing import Any

from editgate.languages.packages import Manifest, incidental, pattern, strings, table, text
from editgate.languages.python.discovery import PYTEST_FILE, unittest_files
from editgate.policy.checks import CheckSpec
from editgate.policy.fields import under
from editgate.workspace import Tree

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini")
_TEST = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|conftest|tests?)\.py$|(^|/)tests?/")
_SECTIONS = {
    "mypy": {
        "mypy.ini": "",
        ".mypy.ini": "",
        "pyproject.toml": r"\[?tool\.mypy\b",
        "setup.cfg": r"mypy\]",
    },
    "pytest": {
        "pytest.ini": "",
        ".pytest.ini": "",
        "pytest.toml": "",
        ".pytest.toml": "",
        "pyproject.toml": r"tool\.pytest\b",
        "setup.cfg": r"tool:pytest\]",
        "tox.ini": r"pytest\]",
    },
}


def _describe(data: dict[str, Any]) -> tuple[str, list[str]]:
    project = table(data, "project") or table(data, "tool", "poetry")
    wanted = [project.get("dependencies"), project.get("optional-dependencies")]
    lines = [str(project.get("name", "")), *strings([*wanted, data.get("dependency-groups")])]
    name, *uses = (re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", line)[0]).lower() for line in lines)
    return name, [*filter(None, uses)]


PYPROJECT = Manifest("pyproject.toml", tomllib.loads, _describe)


def detect(tree: Tree, paths: Sequence[str]) -> Iterator[CheckSpec]:
    sources = [path for path in paths if path.endswith((".py", ".pyi"))]
    if not sources and not tree.read("pyproject.toml"):
        return
    yield CheckSpec(use="python-compile")
    yield CheckSpec(use="ruff")
    yield CheckSpec(use="python-references")
    tests = [path for path in sources if _TEST.search(path)]
    folders = _projects(tree, paths, tests)
    for folder in folders:
        if _configures(tree, folder, "mypy"):
            yield CheckSpec(use="mypy", cwd=folder, paths=(pattern(folder),) if folder else ())
    for folder in folders:
        scope = (pattern(folder),) if folder else ()
        if not any(under(folder, test) for test in tests) and not _configures(
            tree, folder, "pytest"
        ):
            scope = (pattern(folder, "**/*.py"),)  # for the change that brings the first test
        args = _unittest_args(tree, sources, folder)
        args += tuple(f"--ignore={member}" for member in folders if member and not folder)
        yield CheckSpec(use="pytest", cwd=folder, paths=scope, args=args)


def _unittest_args(tree: Tree, sources: Sequence[str], folder: str) -> tuple[str, ...]:
    """Have pytest run a suite that was written for unittest alone, under names of its own."""
    if _configures(tree, folder, "pytest") or any(
        under(folder, path) and PYTEST_FILE.search(path) for path in sources
    ):
        return ()
    names = sorted({posixpath.basename(path) for path in unittest_files(tree, sources, folder)})
    return ("-o", f"python_files=test_*.py *_test.py {shlex.join(names)}") if names else ()


def _projects(tree: Tree, paths: Sequence[str], tests: Sequence[str]) -> list[str]:
    """The folders to test in: the root, unless the tests belong to projects further down."""
    namesakes = _namesakes(tree, tests)
    names = (*_PROJECT_FILES, *["requirements.txt"] * namesakes)
    ends = tuple(f"/{name}" for name in names)
    found = {posixpath.dirname(p) for p in paths if p.endswith(ends) and not incidental(p)}
    outermost = sorted(f for f in found if not any(f != up and under(up, f) for up in found))
    own = [test for test in tests if not any(under(folder, test) for folder in outermost)]
    configured = _configures(tree, "", "pytest") or _configures(tree, "", "mypy")
    if tests and not own and not configured:
        return outermost
    return ["", *outermost] if namesakes else [""]


def _namesakes(tree: Tree, tests: Sequence[str]) -> bool:
    """Whether two test files have one module name, so that a single run cannot import both."""
    if any("importlib" in text(tree, "", name) for name in ("pytest.ini", "pyproject.toml")):
        return False
    homes: dict[str, set[str]] = {}
    for test in filter(PYTEST_FILE.search, tests):
        folder, name = posixpath.split(test)
        while folder and tree.read(f"{folder}/__init__.py"):
            folder, name = posixpath.split(folder)
        if name != "conftest.py":
            homes.setdefault(name, set()).add(folder)
    return any(len(folders) > 1 for folders in homes.values())


def _configures(tree: Tree, folder: str, tool: str) -> bool:
    return any(
        re.search(rf"^[ \t]*\[{section}", text(tree, folder, name), re.MULTILINE)
        if section
        else tree.read(posixpath.join(folder, name))
        for name, section in _SECTIONS[tool].items()
    )
