"""Whether a run can fail after its last test. A fork has no such ending, so it cannot tell."""

from __future__ import annotations

import atexit
import gc
import sys
from pathlib import Path
from typing import Any

import pytest

from .state import project_path

_HOOKS = ("sessionfinish", "terminal_summary", "unconfigure", "runtestloop")
# Plugins that have `pytest_sessionfinish`, and fail no run there unless an option asks for it.
_HARMLESS = (
    *("_pytest", "xdist", "pytest_cov", "pytest_html", "testmon", "_hypothesis", "editgate"),
    *("pytest_benchmark", "pytest_codspeed", "pytest_rerunfailures", "pytest_split"),
    *("pytest_jsonreport", "pytest_reportlog"),
)
_FAILING_OPTIONS = ("benchmark_compare_fail", "fail_on_flaky")
_COVERAGE_FILES = (".coveragerc", "setup.cfg", "tox.ini", "pyproject.toml")


def has_coverage_floor(options: Any) -> bool:
    if not getattr(options, "cov_source", None) or getattr(options, "no_cov", False):
        return False
    files = map(Path, (options.cov_config, *_COVERAGE_FILES))
    return bool(options.cov_fail_under) or any(
        file.is_file() and b"fail_under" in file.read_bytes() for file in files
    )


class WarningLimit:
    """Holds `max_warnings` for a pytest from before that setting, which would ignore it.

    A project without an environment is tested with the machine's pytest, which may be that old.
    """

    _count = 0

    def pytest_addoption(self, parser: pytest.Parser) -> None:
        # From pytest 9, a TOML value must have the type that is declared for it.
        kind: Any = "int" if int(pytest.__version__.partition(".")[0]) >= 9 else None
        parser.addini("max_warnings", "", type=kind, default=None)

    def pytest_warning_recorded(self) -> None:
        self._count += 1

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        limit = session.config.getini("max_warnings")
        if limit not in (None, "") and not session.exitstatus and self._count > int(limit):
            print(f"\nMore warnings than max_warnings allows: {self._count} > {limit}")
            session.exitstatus = 6  # as a newer pytest exits


class RunEnding:
    def __init__(self, root: str) -> None:
        self._root, self._register, self._why = root, atexit.register, ""
        atexit.register = self._noting

    def _noting(self, function: Any, /, *args: Any, **keywords: Any) -> Any:
        if path := project_path(sys._getframe(1).f_code.co_filename, self._root):
            self._why = f"{path} runs code at exit"
        return self._register(function, *args, **keywords)

    def of_the_suite(self, config: pytest.Config) -> str:
        if {config.getini("max_warnings"), config.getoption("max_warnings", None)} - {None, ""}:
            return "it has a limit on warnings"
        for option in (name for name in _FAILING_OPTIONS if config.getoption(name, None)):
            return f"it has --{option.replace('_', '-')}"
        for name in _HOOKS:
            for hook in getattr(config.hook, f"pytest_{name}").get_hookimpls():
                own = project_path(hook.function.__code__.co_filename, self._root)
                module = hook.function.__module__
                if own or (name == "sessionfinish" and not module.startswith(_HARMLESS)):
                    return f"{own or module} has pytest_{name}"
        return self._why

    def of_these_tests(self, config: pytest.Config) -> str:
        """pytest ends by collecting garbage, and a warning from that may be an error."""
        module = sys.modules.get("_pytest.unraisableexception")
        if "error" in str(config.getini("filterwarnings")) and hasattr(
            module, "collect_unraisable"
        ):
            gc.collect()
            try:
                module.collect_unraisable(config)  # type: ignore[union-attr]
            except Exception:
                return "something is left unclosed"
        return self._why
