"""Running pytest with the project's own configuration, less what would hide a result."""

from __future__ import annotations

import gc
import os
import sys
import time
from collections.abc import Generator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from . import probes
from .ending import WarningLimit, has_coverage_floor
from .report import Reporter
from .unittest_suites import UnittestSuites

_CONFIGS = {
    "pytest.ini": b"",
    ".pytest.ini": b"",
    "pytest.toml": b"",
    ".pytest.toml": b"",
    "pyproject.toml": b"[tool.pytest",
    "tox.ini": b"[pytest]",
    "setup.cfg": b"[tool:pytest]",
}
_clock = time.monotonic  # bound early: tests freeze time
_GRACE = 1.0  # seconds to go on after a new failure, for fuller feedback
RARELY = 1_000_003  # a threshold for the garbage collector


def pick(names: Sequence[str], only: Sequence[str]) -> list[int]:
    """The indexes of the tests that `only` names by id, function, class, file or folder."""
    known: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        known.setdefault(name, []).append(index)
    picked: list[int] = []
    for wanted in only:
        if wanted not in known:
            # An id can hold the time of day; all rows of its function then stand in for it.
            wanted = wanted.partition("[")[0].rstrip("/")
            groups = (wanted + "[", wanted + "::", wanted + "/")
            if wanted not in known:
                known[wanted] = [i for i, name in enumerate(names) if name.startswith(groups)]
        picked += known[wanted]
    return list(dict.fromkeys(picked))


class PytestSession:
    """The plugin that sets pytest's options and picks the tests."""

    def __init__(self, request: dict[str, Any], reporter: Reporter) -> None:
        self.request = request
        self.reporter = reporter
        self.probes = probes.installed()
        self._only = request.get("only")
        self.stop_on(request.get("stop_on", ()), _GRACE)

    def stop_on(self, tests: Sequence[str], grace: float) -> None:
        """End the run `grace` seconds after one of these fails."""
        self._stop_on, self._grace = set(tests), grace
        self._stop_at: float | None = None

    def run(self, *plugins: object) -> int:
        args = [*self.request["args"], "--color=no"]
        if not self._configured():
            # Or pytest would climb out of the copy, and find the user's own configuration.
            args = ["-c", os.devnull, "--rootdir=.", f"--confcutdir={self.reporter.root}", *args]
        sys.path.insert(0, os.getcwd())  # as `python -m pytest` does
        sys.argv = [os.path.join(os.path.dirname(pytest.__file__), "__main__.py"), *args]
        if not hasattr(pytest.ExitCode, "MAX_WARNINGS_ERROR"):
            plugins = (*plugins, WarningLimit())
        return int(pytest.main(args, plugins=[self.reporter, self, UnittestSuites(), *plugins]))

    def _configured(self) -> bool:
        here = Path.cwd()
        folders = [f for f in (here, *here.parents) if f.is_relative_to(self.reporter.root)]
        files = ((folder / name, mark) for folder in folders for name, mark in _CONFIGS.items())
        return any(file.is_file() and mark in file.read_bytes() for file, mark in files)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(
        self, early_config: pytest.Config
    ) -> Generator[None, Any, None]:
        self.coverage_floor = has_coverage_floor(early_config.known_args_namespace)
        self._measuring = self.coverage_floor and self._only is None and "serve" not in self.request
        if not self._measuring:
            early_config.known_args_namespace.cov_source = []  # it would only cost time
        outcome = yield
        if outcome.excinfo and (error := getattr(outcome.excinfo[1], "cause", None)):
            self.reporter.unstarted(error)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        options: dict[str, Any] = {
            "maxfail": 0,
            "continue_on_collection_errors": True,
            "stepwise": False,
            "lf": False,
            "usepdb": False,
            "testmon": False,
            "tbstyle": "no",  # the reporter has the frames; pytest's own text is slow to make
            "randomly_seed": 0,  # both sides must see one order
            "random_order_seed": "0",
        }
        # xdist's workers read the options anew. Whether to measure was settled before this hook.
        if getattr(config.option, "cov_source", None) and not self._measuring:
            given = config.invocation_params
            config.invocation_params = replace(given, args=(*given.args, "--no-cov"))
        self.reporter.emit(spread=bool(getattr(config.option, "numprocesses", 0)))
        if self._only is not None or self.request.get("serve"):
            options.update(numprocesses=0, dist="no", tx=[])  # workers would pick for themselves
        for name, value in options.items():
            if hasattr(config.option, name):
                setattr(config.option, name, value)
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self) -> Generator[None, Any, None]:
        usual = gc.get_threshold()
        gc.set_threshold(RARELY)  # collecting tests makes many objects, and little garbage
        yield
        if gc.get_threshold()[0] == RARELY:  # or the project has set its own
            gc.set_threshold(*usual)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, Any, None]:
        yield
        if self._only is not None:
            names = [self.reporter.name(item.nodeid) for item in items]
            items[:] = [items[index] for index in sorted(pick(names, self._only))]

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._session = session
        self.probes.credit("")
        self.reporter.emit(collected=len({item.nodeid for item in session.items}))

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._stop_on = set()
        self.reporter.emit(collected=len(set(ids)))

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self.probes.credit(self.reporter.name(nodeid))
        last = self.reporter.failed[-1:]
        if self._stop_at is None and self._stop_on.intersection(last):
            self._stop_at = _clock() + self._grace
        if self._stop_at is not None and _clock() >= self._stop_at:
            self.reporter.emit(stopped=True)
            self._session.shouldfail = "editgate has a failure to look into"
