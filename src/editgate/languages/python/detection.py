"""Which Python checks a tree calls for."""

import posixpath
import re
import shlex
import tomllib
from collections.abc import Iterator, Sequence
from typing import Any

from editgate.languages.commands import how_it_tests, is_run, lint_options, lint_scope
from editgate.languages.packages import Manifest, incidental, pattern, strings, table, text, upwards
from editgate.languages.python import extensions
from editgate.languages.python.discovery import PYTEST_FILE, for_unittest, unittest_files
from editgate.patterns import under
from editgate.policy.checks import CheckSpec
from editgate.workspace import Tree

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini")
_TEST = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|conftest|tests?)\.py$|(^|/)tests?/")
# Those that decide which tests run and how, and need no plugin.
_PYTEST_OPTIONS = (
    r"(?<!\S)(?:(?:-[mkWo]|--ignore(?:-glob)?|--deselect|--import-mode|--doctest-glob|--ds)[= ]"
    r"(?:'[^'${]*'|[^\s'${]+)|--doctest-modules|--strict-markers)(?!\S)"
)
# Those that decide what a linter or a formatter objects to.
_LINT_OPTIONS = (
    r"(?<!\S)(?:(?:--(?:(?:extend-)?(?:select|ignore)|per-file-ignores|max-[\w-]+|line-length"
    r"|config|rcfile|disable|enable|load-plugins|extension-pkg-[\w-]+)|-[dl])[= ]"
    r"(?:'[^'${]*'|[^\s'${]+)|'--(?:(?:extend-)?(?:select|ignore)|disable)=[^'${]*'"
    r"|--errors-only|--skip-[\w-]+|--preview|-[ESC])(?!\S)"
)
_SECTIONS = {
    "mypy": {
        "mypy.ini": "",
        ".mypy.ini": "",
        "pyproject.toml": r"\[?tool\.mypy\b",
        "setup.cfg": r"mypy\]",
    },
    "pyright": {"pyrightconfig.json": "", "pyproject.toml": r"tool\.pyright\b"},
    "ty": {"ty.toml": "", "pyproject.toml": r"tool\.ty\b"},
    "ruff": {"ruff.toml": "", ".ruff.toml": "", "pyproject.toml": r"tool\.ruff\b"},
    "ruff-format": {"ruff.toml": r"format\]", "pyproject.toml": r"tool\.ruff\.format\]"},
    "flake8": {".flake8": "", "setup.cfg": r"flake8\]", "tox.ini": r"flake8\]"}
    | {"pyproject.toml": r"tool\.flake8\]"},
    "pylint": {".pylintrc": "", "pylintrc": "", "pyproject.toml": r"tool\.pylint\b"},
    "black": {"pyproject.toml": r"tool\.black\]"},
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
    # Where the project does not run ruff, editgate's keeps to what the project's linter reads.
    if is_run(tree, "ruff check", "ruff") or not is_run(tree, "flake8", "flake8"):
        scope = lint_scope(tree, sources, "ruff check", ("ruff", "ruff-check"))
    else:
        scope = lint_scope(tree, sources, "flake8", ("flake8",))
    yield CheckSpec(use="ruff", paths=scope)
    yield from _other_linters(tree, sources)
    yield CheckSpec(use="python-references")
    tests = [path for path in sources if _TEST.search(path)]
    folders = _projects(tree, paths, tests)
    for folder in folders:
        scope = (pattern(folder),) if folder else ()
        for checker in ("mypy", "pyright", "ty"):
            if configures(tree, folder, checker):
                yield CheckSpec(use=checker, cwd=folder, paths=scope, optional=True)
        if extensions.has_extensions(tree, folder):
            built_from = tuple(pattern(folder, files) for files in extensions.SOURCES)
            yield CheckSpec(use="python-extensions", cwd=folder, paths=built_from)
    sites = [posixpath.dirname(p) for p in paths if _is_a_django_site(tree, p)]
    for site in sites:
        scope = (pattern(site),) if site else ()
        yield from (
            CheckSpec(use=f"django-{job}", cwd=site, paths=scope) for job in ("check", "migrations")
        )
    if own := [site for site in sites if not _pytest_knows_django(tree, site)]:
        for site in own:
            env = how_it_tests(tree, site, "manage.py test").env
            yield CheckSpec(
                use="django-test", cwd=site, paths=(pattern(site),) if site else (), env=env
            )
        folders = [
            f
            for f in folders
            if any(under(f, t) and not any(under(s, t) for s in own) for t in tests)
        ]
    for folder in folders:
        ignored = [inner for inner in (*folders, *own) if inner and not folder]
        yield from _suites(tree, sources, tests, folder, ignored)


def _suites(
    tree: Tree, sources: Sequence[str], tests: Sequence[str], folder: str, ignored: list[str]
) -> Iterator[CheckSpec]:
    scope = (pattern(folder),) if folder else ()
    if not any(under(folder, test) for test in tests) and not configures(tree, folder, "pytest"):
        scope = (pattern(folder, "**/*.py"),)  # for the change that brings the first test
    call = how_it_tests(tree, folder, "pytest")
    options = re.findall(_PYTEST_OPTIONS, shlex.join(call.args))
    targets = [
        a
        for a in call.args
        if tree.is_dir(posixpath.join(folder, a.rstrip("/")))
        or tree.read(posixpath.join(folder, a))
    ]
    given = shlex.split(" ".join(options))
    # Folders that the project names matter only where they add doctests.
    doctests = [a for a in targets if a not in given] if "--doctest" in " ".join(given) else []
    args = (*_unittest_args(tree, sources, folder), *given, *doctests)
    args += tuple(f"--ignore={member}" for member in ignored)
    yield CheckSpec(use="pytest", cwd=folder, paths=scope, args=args, env=call.env)
    if for_unittest(tree, sources, folder):
        call = how_it_tests(tree, folder, "unittest")
        plain = tree.is_dir(posixpath.join(folder, "tests")) and not tree.read(
            posixpath.join(folder, "tests/__init__.py")
        )
        args = (
            call.args
            if call.args[:1] == ("discover",) and "$" not in "".join(call.args)
            else ("discover", "tests") * plain
        )
        yield CheckSpec(use="unittest", cwd=folder, paths=scope, args=args, env=call.env)


def _other_linters(tree: Tree, sources: Sequence[str]) -> Iterator[CheckSpec]:
    for use in ("flake8", "pylint", "black", "ruff-format"):
        if configures(tree, "", use) or is_run(tree, use.replace("-", " "), use):
            scope = lint_scope(tree, sources, use.replace("-", " "), (use,))
            args = lint_options(tree, use.replace("-", " "), use, _LINT_OPTIONS)
            yield CheckSpec(use=use, paths=scope, args=args, optional=True)


def _is_a_django_site(tree: Tree, path: str) -> bool:
    named = posixpath.basename(path) == "manage.py" and not incidental(path)
    return named and "DJANGO_SETTINGS_MODULE" in text(tree, "", path) and "example" not in path


def _pytest_knows_django(tree: Tree, site: str) -> bool:
    files = (
        text(tree, up, name)
        for up in upwards(site)
        for name in (*_SECTIONS["pytest"], "conftest.py")
    )
    return any(re.search(r"(?s)pytest.*(DJANGO_SETTINGS_MODULE|--ds|django)", one) for one in files)


def _unittest_args(tree: Tree, sources: Sequence[str], folder: str) -> tuple[str, ...]:
    """Have pytest run a suite that was written for unittest alone, under names of its own."""
    if configures(tree, folder, "pytest") or any(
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
    configured = configures(tree, "", "pytest") or configures(tree, "", "mypy")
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


def configures(tree: Tree, folder: str, tool: str) -> bool:
    return any(
        re.search(rf"^[ \t]*\[{section}", text(tree, folder, name), re.MULTILINE)
        if section
        else tree.read(posixpath.join(folder, name))
        for name, section in _SECTIONS[tool].items()
    )
