"""What a run of a test suite gave, whichever tool ran it."""

import time
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

from editgate.policy.checks import CheckSpec

TestStatus = Literal["passed", "failed", "skipped", "xfailed"]


@dataclass(frozen=True)
class TestResult:
    __test__ = False

    status: TestStatus
    message: str = ""  # one line
    detail: str = ""  # expected and actual values, and where it went wrong
    path: str | None = None
    line: int | None = None
    seconds: float = 0.0
    subtests: dict[str, str] = field(default_factory=dict)  # of a failed test: each one's error
    unexpected_pass: bool = False  # it "failed" by passing, where it is marked as bound to fail

    def worse_than(self, earlier: Self | None) -> dict[str, str]:
        """The subtests that fail here, and passed in an earlier failure of the same test."""
        was = earlier.subtests if earlier else {}
        return {
            name: error for name, error in self.subtests.items() if error and was.get(name) == ""
        }


@dataclass(frozen=True)
class Results:
    """Tests by id, in the order they ran. Ids start with a path from the repository's root."""

    tests: dict[str, TestResult] = field(default_factory=dict)
    broken: dict[str, TestResult] = field(default_factory=dict)  # files that cannot be collected
    problem: str = ""  # why the run did not finish: a hang, an early exit, no report
    running: str | None = None  # the test under way at that moment
    at: float = field(default_factory=time.time, compare=False)  # when the run ended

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
        tests, broken = (
            {name: vars(result) for name, result in results.items()}
            for results in (self.tests, self.broken)
        )
        return vars(self) | {"tests": tests, "broken": broken}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        tests, broken = (
            {name: TestResult(**row) for name, row in data[key].items()}
            for key in ("tests", "broken")
        )
        return cls(tests, broken, data["problem"], data["running"], data.get("at", 0.0))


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
