"""Which Python files are tests, and what in a settings file speaks to pytest."""

import configparser
import re
import tomllib
from typing import Any

from editgate.change import File
from editgate.languages.base import FileRoles

_HELPER_NAME = r"(helper|support|assert|check|fixture|plugin|verif|expect)[^/]*\.py$"
_HELPS_TESTS = rb"(?m)^(import pytest|from pytest |def (pytest|assert|expect)_)|^\s+assert "
_COSMETIC = r"markers|minversion|cache_dir|console_output_style|(log|junit)_\w+"


class PythonRoles(FileRoles):
    tests = r"(^|/)(test_[^/]*|tests?)\.py$|_tests?\.py$"
    support = (
        r"(^|/)_pytest/|^pytest/|^(src/)?(pytest|unittest|pluggy)\.py$|\.(pth|ambr)$"
        r"|(^|/)(conftest|sitecustomize|usercustomize|test(ing)?_?(utils?|helpers?|support))\.py$"
    )
    hooks = r"conftest\.py$"
    helpers = r"(^|/)(\w+_)?(helpers?|support|assertions|asserts|matchers)\.py$"
    tooling = r"(^|/)(noxfile|setup|run_?tests|manage)\.py$"
    test_settings = r"(^|/)(\.?pytest\.(ini|toml)|pyproject\.toml|setup\.cfg|tox\.ini)$"
    lint_settings = r"(^|/)(\.flake8|\.?pylintrc)$"
    build_settings = r"(^|/)(pyrightconfig\.json|setup\.cfg|tox\.ini)$"
    layout_keys = frozenset({"pythonpath"})

    def only_helps_tests(self, path: str, content: File) -> bool:
        """A module that is made of fixtures, hooks or assertions."""
        if not re.search(_HELPER_NAME, path):
            return False
        marks = {match[0].strip() for match in re.finditer(_HELPS_TESTS, content.data)}
        if marks == {b"assert"}:
            return not re.search(rb"(?m)^\s+return \S", content.data)
        return bool(marks)

    def settings(self, path: str, file: File | None) -> dict[str, Any]:
        if not file:
            return {}
        found = {k: v for k, v in _section(path, file).items() if not re.fullmatch(_COSMETIC, k)}
        # Even an empty file of pytest's own takes the place of the settings in other files.
        return found | {"*": True} if "pytest." in path.rpartition("/")[2] else found

    def with_settings_of(self, path: str, old: File, new: File) -> File:
        if not path.endswith("pyproject.toml"):
            return old
        import tomlkit

        project = tomllib.loads(new.text)
        project.setdefault("tool", {})["pytest"] = (
            tomllib.loads(old.text).get("tool", {}).get("pytest", {})
        )
        return File(tomlkit.dumps(project).encode())


def _section(path: str, file: File) -> dict[str, Any]:
    if path.endswith(".toml"):
        document = tomllib.loads(file.text)
        table = document.get("tool", document).get("pytest", {})
        return dict(table.get("ini_options", table))
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(file.text)
    except configparser.Error as error:
        raise ValueError(error) from None
    sections = (parser[name] for name in ("pytest", "tool:pytest") if name in parser)
    return {key: value for section in sections for key, value in section.items()}
