"""Reading what the pytest plugin reported."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from editgate.checks.results import Results, TestResult, exception_in
from editgate.sandbox.base import Completed

_STOPS = {
    "timeout": "hit the time limit",
    "memory": "hit the memory limit",
    "processes": "started too many processes",
    "output": "printed too much",
}
_ERROR_LINE = re.compile(r"^E +(\S.*)$", re.M)
_PLACE = re.compile(r"^([^\s/<.][^:\n]*\.py):(\d+): in ", re.M)
_DETAIL_LINES = 12


@dataclass
class Events:
    tests: dict[str, TestResult] = field(default_factory=dict)
    broken: dict[str, TestResult] = field(default_factory=dict)
    skipped_files: dict[str, TestResult] = field(default_factory=dict)
    running: str | None = None
    marks: dict[str, list[str]] = field(default_factory=dict)  # what each test touched
    left: dict[str, list[str]] = field(default_factory=dict)  # the state that each test left
    beside_others: bool = False  # other runs, which end when this one stops
    probed: list[bytes] = field(default_factory=list)  # the logs of its probes
    other: dict[str, Any] = field(default_factory=dict)  # the last value of each other event

    @classmethod
    def read(cls, report: bytes) -> Self:
        """Raises ValueError for a report that is not the plugin's. A kill may cut the last line."""
        events = cls()
        lines = report.split(b"\n")[:-1]
        try:
            for event in json.loads(b"[" + b",".join(lines) + b"]"):
                events._take(event)
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(error) from None
        return events

    def _take(self, event: dict[str, Any]) -> None:
        if "start" in event:
            self.running = event["start"]
        elif "test" in event:
            self.running = None
            earlier = self.tests.get(event["test"])
            if earlier is None or earlier.status != "failed":
                self.tests[event["test"]] = _result(event)
        elif "broken" in event:
            self.broken[event["broken"]] = _result(event | {"status": "failed"})
        elif "skipped_file" in event:
            self.skipped_files[event["skipped_file"]] = _result(event | {"status": "skipped"})
        elif "marks" in event:
            self.marks[event["of"]] = event["marks"]
        elif "left" in event:
            self.left[event["of"]] = event["left"]
        else:
            self.other.update(event)

    @property
    def stopped(self) -> bool:
        """Whether the run was ended on purpose, at a failure."""
        unfinished = len(self.tests) < self.other.get("collected", 0)
        return "stopped" in self.other and (unfinished or self.beside_others)

    def results(self, done: Completed) -> Results:
        problem, skipped = self._problem(done), self.skipped_files
        return Results(self.tests, self.broken, problem, self.running, skipped_files=skipped)

    def _problem(self, done: Completed) -> str:
        if done.stopped:
            return _STOPS.get(done.stopped, done.stopped)
        tail = "\n".join(done.output.strip().splitlines()[-_DETAIL_LINES:])
        if "unstarted" in self.other:
            return (
                f"could not start, since conftest.py cannot be imported\n{self.other['unstarted']}"
            )
        if "done" not in self.other:
            return f"ended early, with exit code {done.code}\n{tail}"
        if "aborted" in self.other and not self.stopped:
            return f"was broken off\n{self.other['aborted']}"
        if "collected" not in self.other:
            return f"could not start\n{tail}"
        if len(self.tests) < self.other["collected"] and not self.stopped:
            return f"left out {self.other['collected'] - len(self.tests)} of the collected tests"
        return ""


@dataclass(frozen=True)
class PytestRun:
    results: Results
    events: Events
    collected: Sequence[str] = ()  # of a fork: all of its collector's tests


def _result(event: dict[str, Any]) -> TestResult:
    if "message" not in event:
        return TestResult(event["status"], seconds=event["seconds"])
    text: str = event["message"]
    frames = event.get("frames") or [(p, int(n)) for p, n in _PLACE.findall(text)]
    if "broken" in event and (errors := _ERROR_LINE.findall(text)):
        text = errors[-1]
    first, *rest = [line for line in text.splitlines() if line.strip()] or [""]
    rest = [line[:300] for line in rest if "Use -v" not in line][:_DETAIL_LINES]
    rest += event.get("hint", "").splitlines()
    if len(frames) > 1:
        rest.append("reached through " + ", ".join(f"{path}:{line}" for path, line in frames[:-1]))
    path, line = frames[-1] if frames else (None, None)
    return TestResult(
        event["status"],
        first[:400],
        "\n".join(rest),
        path and os.path.normpath(path),
        line,
        event.get("seconds", 0.0),
        event.get("parts", {}),
        any(sign in text for sign in ("XPASS(strict)", "Unexpected success")),
        exception_in(first),
        [(os.path.normpath(path), line) for path, line in frames],
    )
