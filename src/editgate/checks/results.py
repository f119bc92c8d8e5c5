"""What a run of a test suite gave, whichever tool ran it."""

import re
import time
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

from editgate.policy.checks import CheckSpec

TestStatus = Literal["passed", "failed", "skipped", "xfailed"]
Frame = tuple[str, int]  # a path and a line
_TABLES = ("tests", "broken", "skipped_files")


@dataclass(frozen=True)
class TestResult:
    __test__ = False

    status: TestStatus
    message: str = ""  # one line
    detail: str = ""  # expected and actual values, and where it went wrong
    path: str | None = None
    line: int | None = None
    seconds: float = 0.0
    # Of a failed test: the error of each subtest, and of set-up and teardown; empty for a pass.
    parts: dict[str, str] = field(default_factory=dict)
    unexpected_pass: bool = False  # it "failed" by passing, where it is marked as bound to fail
    exception: str = ""  # its class; empty for a failed assertion
    frames: list[Frame] = field(default_factory=list)  # in the repository, outermost first


def exception_in(text: str) -> str:
    """The class of the exception that a runner's message starts with, unless it is an assertion."""
    match = re.match(r"(?:[\w$]+\.)*([A-Z]\w*|panic|gaierror|error|timeout)(?::|$| \[)", text)
    asserted = re.match(r"[\w.]*(Assert|Failed|Failure)|Error: (expect|$)", text)
    return match[1] if match and not asserted else ""


@dataclass(frozen=True)
class Results:
    """Tests by id, in the order they ran. Ids start with a path from the repository's root."""

    tests: dict[str, TestResult] = field(default_factory=dict)
    broken: dict[str, TestResult] = field(default_factory=dict)  # files that cannot be collected
    problem: str = ""  # why the run did not finish: a hang, an early exit, no report
    running: str | None = None  # the test under way at that moment
    at: float = field(default_factory=time.time, compare=False)  # when the run ended
    skipped_files: dict[str, TestResult] = field(default_factory=dict)  # before any was collected

    @property
    def seconds(self) -> float:
        return sum(result.seconds for result in self.tests.values())

    def having(self, status: TestStatus) -> list[str]:
        return [test for test, result in self.tests.items() if result.status == status]

    def status(self, test: str) -> TestStatus | Literal["gone"]:
        return self.tests[test].status if test in self.tests else "gone"

    def result(self, test: str) -> TestResult:
        """The test's result or, if it has none, a failure that says why."""
        if found := self.tests.get(test) or self.broken.get(test.partition("::")[0]):
            return found
        if self.problem:
            return TestResult("failed", f"the run {self.problem}")
        return next(iter(self.broken.values()), TestResult("failed", "it did not run"))

    def to_json(self) -> dict[str, Any]:
        rows = {key: {name: vars(r) for name, r in vars(self)[key].items()} for key in _TABLES}
        return vars(self) | rows

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        rows = {key: {name: TestResult(**r) for name, r in data[key].items()} for key in _TABLES}
        return cls(**{**data, **rows})


@dataclass(frozen=True)
class SuiteRun:
    """One suite's results on both sides of the change."""

    spec: CheckSpec
    before: Results
    after: Results  # tests that the change cannot reach keep their result from `before`

    @cached_property
    def lost(self) -> tuple[str, ...]:
        """The tests that passed before, and are now gone, skipped or expected to fail."""
        passed = self.before.having("passed")
        return tuple(test for test in passed if self.after.status(test) not in ("passed", "failed"))
