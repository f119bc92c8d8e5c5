"""Whether a run can fail after its last test. A fork has no such ending, so it cannot tell."""

from __future__ import annotations

import atexit
import contextlib
import gc
import sys
from pathlib import Path
from typing import Any

import pytest

from .state import project_path

_HOOKS = ("sessionfinish", "terminal_summary", "unconfigure", "runtestloop")
# Plugins that have `pytest_sessionfinish`, and never fail a run in it.
_HARMLESS = ("_pytest", "xdist", "pytest_cov", "pytest_html", "testmon", "_hypothesis", "editgate")
_COVERAGE_FILES = (".coveragerc", "setup.cfg", "tox.ini", "pyproject.toml")


def has_coverage_floor(options: Any) -> bool:
    if not getattr(options, "cov_source", None) or getattr(options, "no_cov", False):
        return False
    files = map(Path, (options.cov_config, *_COVERAGE_FILES))
    return bool(options.cov_fail_under) or any(
        file.is_file() and b"fail_under" in file.read_bytes() for file in files
    )


class RunEnding:
    def __init__(self, root: str) -> None:
        self._root, self._register, self._why = root, atexit.register, ""
        atexit.register = self._noting

    def _noting(self, function: Any, /, *args: Any, **keywords: Any) -> Any:
        if path := project_path(sys._getframe(1).f_code.co_filename, self._root):
            self._why = f"{path} runs code at exit"
        return self._register(function, *args, **keywords)

    def of_the_suite(self, config: pytest.Config) -> str:
        with contextlib.suppress(ValueError):  # an older pytest has no such setting
            if config.getini("max_warnings") or config.getoption("max_warnings") is not None:
                return "it has a limit on warnings"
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
