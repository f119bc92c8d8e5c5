"""Which of some lines are run by a test that passes, or by an import that works."""

from __future__ import annotations

import os
import sys
import threading
from types import FrameType
from typing import Any

import pytest

from .report import Reporter


class Lines:
    def __init__(self, reporter: Reporter, watched: list[list[Any]]) -> None:
        self._reporter, self._failed = reporter, False
        self._watched = {(os.path.join(reporter.root, path), line): path for path, line in watched}
        self._files = {file for file, _ in self._watched}
        self._pending: set[tuple[str, int]] = set()
        self._ran: set[tuple[str, int]] = set()
        threading.settrace(self._enter)
        sys.settrace(self._enter)

    def _enter(self, frame: FrameType, *_: object) -> Any:
        return self._step if frame.f_code.co_filename in self._files else None

    def _step(self, frame: FrameType, event: str, _: object) -> Any:
        if (place := (frame.f_code.co_filename, frame.f_lineno)) in self._watched:
            if event == "line":
                self._pending.add(place)
            elif event == "exception" and frame.f_code.co_name == "<module>":
                self._pending.discard(place)
        return self._step

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._settle(report.passed)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._failed |= not report.passed
        if report.when == "teardown":
            self._settle(not self._failed)

    def _settle(self, passed: bool) -> None:
        if passed and self._pending - self._ran:
            self._ran |= self._pending
            self._reporter.emit(lines=[[self._watched[place], place[1]] for place in self._ran])
        self._pending, self._failed = set(), False
