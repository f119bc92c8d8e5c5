"""What a project asks to have installed, as its manifests and lock files say."""

import json
import posixpath
import re
import tomllib
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from editgate.change import File, FileChange
from editgate.languages.packages import strings, table

if TYPE_CHECKING:
    from packaging.requirements import Requirement

LISTS = r"(^|/)(pyproject\.toml|Pipfile|[\w-]*requirements(/?[\w.-]*)\.(txt|in))$"
_NOT_FOR_TESTS = r"(^|[/_.-])(docs?|examples?|fixtures?|benchmarks?|release|publish)[/_.-]"
LOCKS = {"uv.lock": "uv lock", "poetry.lock": "poetry lock", "Pipfile.lock": "pipenv lock"}


def title(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def wanted(path: str, file: File | None) -> "dict[str, list[Requirement]]":
    """By name. Lines that name a folder or a file are left out."""
    return parsed(_lines(path, file.text) if file else ())


def parsed(lines: Iterable[str]) -> "dict[str, list[Requirement]]":
    from packaging.requirements import InvalidRequirement, Requirement

    found: dict[str, list[Requirement]] = {}
    for line in lines:
        with suppress(InvalidRequirement):
            one = Requirement(line)
            found.setdefault(title(one.name), []).append(one)
    return found


def names_in(path: str, file: File) -> Iterable[str]:
    return wanted(path, file) if re.search(LISTS, path) else ()


def is_manifest(path: str) -> bool:
    """Whether a file says what the tests' environment should have."""
    named = re.search(LISTS, path) or posixpath.basename(path) in LOCKS
    return bool(named) and not re.search(_NOT_FOR_TESTS, path)


def asks_for_other_packages(file: FileChange) -> bool:
    """Most edits to a pyproject.toml do not, and its lock file takes long to read."""
    if not is_manifest(file.path) or posixpath.basename(file.path) in LOCKS:
        return is_manifest(file.path)
    old, new = ({*_lines(file.path, f.text if f else "")} for f in (file.before, file.after))
    return old != new


def pinned(path: str, file: File | None) -> dict[str, list[str]]:
    """The versions in a lock file, of the packages that come from an index."""
    found: dict[str, list[str]] = {}
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        if file and posixpath.basename(path) == "Pipfile.lock":
            data = json.loads(file.data)
            for name, about in (table(data, "develop") | table(data, "default")).items():
                found[title(name)] = [about["version"].lstrip("=")] if "version" in about else []
        elif file:
            for one in tomllib.loads(file.text).get("package", ()):
                source = table(one, "source")
                indexed = not source or "registry" in source or source.get("type") == "legacy"
                found.setdefault(title(one["name"]), []).extend([one["version"]] if indexed else [])
    return found


def indexes(requirements: str, pyproject: str, names: Container[str]) -> Iterator[str]:
    """Where these packages are looked for. An explicit index is only for those that name it."""
    yield from re.findall(r"(?m)^(?:-i|--(?:extra-)?index-url)[ =](\S+)", requirements)
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        uv, poetry = (table(tomllib.loads(pyproject), "tool", name) for name in ("uv", "poetry"))
        groups = (table(one, "dependencies") for one in (poetry, *table(poetry, "group").values()))
        sources = (pair for one in (table(uv, "sources"), *groups) for pair in one.items())
        named = {*strings([about for name, about in sources if title(name) in names])}
        for index in (*uv.get("index", ()), *poetry.get("source", ())):
            explicit = index.get("explicit") or index.get("priority") == "explicit"
            if "url" in index and (not explicit or index.get("name") in named):
                yield index["url"]


def _lines(path: str, text: str) -> Iterator[str]:
    if path.endswith((".txt", ".in")):
        for line in text.replace("\\\n", " ").splitlines():
            yield re.split(r"(^|\s)(#|--?\w)", line)[0].strip()
        return
    with suppress(ValueError):
        data = tomllib.loads(text)
        project, poetry = table(data, "project"), table(data, "tool", "poetry")
        groups = table(data, "dependency-groups").values()
        yield from strings([project.get("dependencies"), project.get("optional-dependencies")])
        yield from (one for group in groups for one in group if isinstance(one, str))
        tables = [table(one, "dependencies") for one in (poetry, *table(poetry, "group").values())]
        tables += [
            table(poetry, "dev-dependencies"),
            table(data, "packages"),
            table(data, "dev-packages"),
        ]
        for name, about in (pair for one in tables for pair in one.items()):
            version = about.get("version") if isinstance(about, dict) else about
            if name != "python" and isinstance(version, str):
                yield name + _specifier(version)


def _specifier(version: str) -> str:
    """Poetry's own spellings, as a standard one."""
    if not (found := re.fullmatch(r"([~^]?) ?(\d[\w.*]*)", version.strip())):
        return "" if version.strip() == "*" or "|" in version else version
    mark, number = found.groups()
    parts = number.split(".")
    fixed = 2 if mark == "~" else next((n + 1 for n, one in enumerate(parts) if one != "0"), 1)
    return f">={number},=={'.'.join(parts[:fixed])}.*" if mark else f"=={number}"
