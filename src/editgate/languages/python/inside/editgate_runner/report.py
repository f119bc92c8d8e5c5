"""The pytest plugin that reports outcomes. They come from hooks, never from printed text."""

from __future__ import annotations

import json
import linecache
import os
import re
import sys
import traceback
from collections.abc import Generator
from types import FrameType
from typing import Any

import pytest

from . import hints
from .probes import real_path

_RANK = ("passed", "skipped", "xfailed", "failed")
_PHASES = {"setup": "set-up", "call": "its body", "teardown": "teardown"}
_MOST_TEXT = 4000


class Reporter:
    """Writes one JSON event a line, at once, so that a crash loses nothing before it."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.failed: list[str] = []
        self._open: dict[str, dict[str, Any]] = {}
        self._files: dict[str, str] = {}
        self._rootdir = root

    def write_to(self, path: str) -> None:
        self._fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self._pid = os.getpid()

    def emit(self, **event: Any) -> None:
        if os.getpid() == self._pid:  # a test may fork
            # Bound early, since tests patch what they please.
            _write(self._fd, (_dumps(event) + "\n").encode())

    def name(self, nodeid: str) -> str:
        """The id from the repository's root, without the copy's own path."""
        file, colons, rest = nodeid.partition("::")
        if file not in self._files:
            self._files[file] = os.path.relpath(os.path.join(self._rootdir, file), self.root)
        return self._files[file] + colons + rest.replace(self.root, "<repo>")

    def pytest_configure(self, config: pytest.Config) -> None:
        self._rootdir = str(config.rootpath)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.emit(broken=self.name(report.nodeid), **self._describe(report))
        elif report.skipped:
            self.emit(skipped_file=self.name(report.nodeid), **self._describe(report))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if call.excinfo and report.failed:
            steps = list(traceback.walk_tb(call.excinfo.tb))
            report.editgate_frames = [(frame.f_code.co_filename, line) for frame, line in steps]
            report.editgate_sizes = _sizes(*steps[-1]) if steps else ""
            if steps and isinstance(call.excinfo.value, (AttributeError, ImportError, TypeError)):
                report.editgate_hint = hints.for_failure(call.excinfo.value, steps[-1][0])

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.emit(start=self.name(nodeid))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        result = self._open.setdefault(report.nodeid, {"status": "passed", "seconds": 0.0})
        subtest = hasattr(report, "context")
        if not subtest:
            result["seconds"] += report.duration
        if not report.skipped:
            name = (
                (report.head_line or "").partition(" ")[2] if subtest else _PHASES.get(report.when)
            )
            error = report.failed and (self._describe(report)["message"][:400] or "failed")
            parts = result.setdefault("parts", {})
            parts[name] = parts.get(name) or error or ""
        status: str = report.outcome
        if status == "skipped" and hasattr(report, "wasxfail"):
            status = "xfailed"
        # A skipped subtest does not skip its test; plugins add outcomes such as "rerun".
        counts = status in _RANK and (status == "failed" or not subtest)
        if counts and _RANK.index(status) > _RANK.index(result["status"]):
            result.update(self._describe(report), status=status)
        if str(report.when) == "???":  # an xdist worker died, and no more will come
            self.pytest_runtest_logfinish(report.nodeid)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        result = self._open.pop(nodeid, None)
        if result:
            if result["status"] != "failed":
                result.pop("parts", None)
            self.emit(test=self.name(nodeid), **result)
            if result["status"] == "failed":
                self.failed.append(self.name(nodeid))

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.emit(aborted=excinfo.exconly()[:_MOST_TEXT])

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.emit(aborted=excinfo.exconly()[:_MOST_TEXT])

    def unstarted(self, error: BaseException) -> None:
        """A conftest.py cannot be imported, so no test will be collected."""
        steps = traceback.extract_tb(error.__traceback__)
        own = [step for step in steps if step.filename.startswith(self.root + os.sep)]
        lines = [
            *traceback.format_list(own[-3:]),
            *traceback.format_exception_only(type(error), error),
        ]
        self.emit(unstarted="".join(lines).replace(self.root + os.sep, "")[-_MOST_TEXT:])

    def foreign(self) -> dict[str, str]:
        """The top-level modules that were imported from outside the copy, with their files."""
        found = {}
        for name, module in list(sys.modules.items()):
            file = type(module) is type(sys) and "." not in name and vars(module).get("__file__")
            if isinstance(file, str) and not real_path(file).startswith(self.root + os.sep):
                found[name] = file
        return found

    def _describe(self, report: Any) -> dict[str, Any]:
        if isinstance(report.longrepr, tuple):
            return {"message": report.longrepr[2][:_MOST_TEXT]}
        crash = getattr(report.longrepr, "reprcrash", None)
        frames = getattr(report, "editgate_frames", [(crash.path, crash.lineno)] if crash else [])
        prefix = self.root + os.sep
        own = [
            (file[len(prefix) :], line)
            for file, line in frames
            if file.startswith(prefix) and "site-packages" not in file
        ]
        text = crash.message if crash and crash.message else str(report.longrepr or "")
        if len(text) > _MOST_TEXT:
            text = text[: _MOST_TEXT // 2] + "\n...\n" + text[-_MOST_TEXT // 2 :]
        first, _, rest = text.replace(prefix, "").partition("\n")
        sizes = getattr(report, "editgate_sizes", "") if "..." in text else ""
        message = "\n".join(filter(None, [first, sizes, rest]))
        hint = getattr(report, "editgate_hint", "") or hints.for_import(text)
        return {"message": message, "hint": hint, "frames": own[:3] + own[3:][-3:]}


def _sizes(frame: FrameType, line: int) -> str:
    """For `assert not offenders`, whose message cuts a long list short."""
    said = re.match(r"\s*assert not (\w+)?", linecache.getline(frame.f_code.co_filename, line))
    names = (said[1], "@py_assert1", "@py_assert2", "@py_assert3") if said else ()
    values = (frame.f_locals[name] for name in names if name in frame.f_locals)
    lists = (value for value in values if type(value) in (list, set, dict, tuple))
    return next((f"It has {len(value)} entries." for value in lists), "")


_write, _dumps = os.write, json.JSONEncoder().encode
