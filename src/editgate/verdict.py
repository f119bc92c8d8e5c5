"""What the gate answers: a status, findings, feedback and a record of what ran."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cache
from typing import Any, Literal, Self

from pydantic import TypeAdapter

from editgate.change import Change
from editgate.depths import Depth

Status = Literal["accepted", "rejected", "review", "error"]
Stage = Literal["compile", "lint", "types", "test", "references", "criteria"]
Severity = Literal["reject", "review", "warn"]
FileKind = Literal["source", "script", "data", "prose", "asset"]

EXIT_CODES: dict[Status, int] = {"accepted": 0, "rejected": 1, "review": 3, "error": 4}


@dataclass(frozen=True)
class Finding:
    """One problem that the change brought."""

    code: str
    message: str
    path: str | None = None
    line: int | None = None
    test: str | None = None
    severity: Severity = "reject"
    check: str = ""  # the check or criterion that found it
    detail: str = ""  # a few lines of evidence, such as expected and actual values
    rule: str = ""  # the policy line that decided it, as file:line
    reproduce: str = ""  # a shell command that shows it
    end_line: int | None = None  # where it is about a stretch of lines


@dataclass(frozen=True)
class CheckRun:
    """The record of one check."""

    name: str
    stage: Stage
    status: Literal["passed", "failed", "error", "skipped"]
    summary: str = ""  # what ran, or why it could not
    seconds: float = 0.0
    tests: int = 0  # how many were run for this verdict
    old_failures: int = 0  # findings and failing tests that the base has too
    flaky: tuple[str, ...] = ()
    skipped: int = 0  # tests


@dataclass(frozen=True)
class Evidence:
    """What stands behind the verdict on one changed file."""

    path: str
    kind: FileKind
    checks: tuple[str, ...] = ()  # those that read it
    lines: int = 0  # changed lines of the product that hold code
    lines_run: int = 0  # those of them that the tests ran
    unmeasured: str = ""  # why that is not known


@dataclass(frozen=True)
class Verdict:
    status: Status
    feedback: str = ""
    findings: tuple[Finding, ...] = ()  # these decide the status
    warnings: tuple[Finding, ...] = ()  # these do not
    checks: tuple[CheckRun, ...] = ()
    depth: Depth = "full"
    sandbox: str = "none"
    base: str = ""  # the git tree that the change was judged against
    applied: bool = False
    shadow: bool = False  # the policy records and blocks nothing
    unchecked: bool = False  # an error that the policy lets through
    seconds: float = 0.0
    change: Change = field(default_factory=Change, repr=False)
    evidence: tuple[Evidence, ...] = ()

    @property
    def accepted(self) -> bool:
        return self.status == "accepted"

    @property
    def blocks(self) -> bool:
        """Whether the change must be kept from landing."""
        return not (self.accepted or self.shadow or self.unchecked)

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status] if self.blocks else 0

    @property
    def old_failures(self) -> int:
        return sum(check.old_failures for check in self.checks)

    @property
    def tests(self) -> dict[str, int]:
        runs = [check for check in self.checks if check.stage == "test"]
        return {
            "ran": sum(run.tests for run in runs),
            "failed_before": sum(run.old_failures for run in runs),
            "skipped": sum(run.skipped for run in runs),
        }

    @property
    def lines(self) -> dict[str, int]:
        return {
            "changed": sum(file.lines for file in self.evidence),
            "ran": sum(file.lines_run for file in self.evidence),
        }

    @property
    def incomplete(self) -> bool:
        """Findings decide a status first, so `review` may hide a check that could not run."""
        return any(run.status == "error" for run in self.checks)

    def untested(self, path: str) -> set[int]:
        """The lines of a file that lie in a stretch which no test ran."""
        stretches = (w for w in self.warnings if (w.code, w.path) == ("untested", path))
        return {n for w in stretches if w.line for n in range(w.line, (w.end_line or w.line) + 1)}

    def waived(self) -> Self:
        """With its findings as warnings, since a person has allowed them."""
        status: Status = "error" if self.incomplete else "accepted"
        return replace(self, status=status, findings=(), warnings=self.warnings + self.findings)

    def not_landed(self, why: str) -> Self:
        checks = (*self.checks, CheckRun("landing", "criteria", "error", why))
        return replace(self, status="error", checks=checks, shadow=False, unchecked=False)

    def reworded(self, edit: Callable[[str], str]) -> Self:
        """With all the text that came from checks put through `edit`."""

        def finding(one: Finding) -> Finding:
            message, detail, command = map(edit, (one.message, one.detail, one.reproduce))
            test = one.test and edit(one.test)
            return replace(one, message=message, detail=detail, reproduce=command, test=test)

        return replace(
            self,
            findings=tuple(map(finding, self.findings)),
            warnings=tuple(map(finding, self.warnings)),
            checks=tuple(
                replace(run, summary=edit(run.summary), flaky=tuple(map(edit, run.flaky)))
                for run in self.checks
            ),
        )

    def to_json(self) -> dict[str, Any]:
        """All but the change's bytes, of which `files` has the paths."""
        data = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "change"}
        for name in ("findings", "warnings", "checks", "evidence"):
            data[name] = [asdict(item) for item in data[name]]
        derived = {"old_failures": self.old_failures, "tests": self.tests, "lines": self.lines}
        return data | derived | {"files": self.change.paths}

    @staticmethod
    def from_json(data: dict[str, Any], change: Change | None = None) -> "Verdict":
        return replace(_reader().validate_python(data), change=change or Change())


@cache
def _reader() -> TypeAdapter[Verdict]:
    return TypeAdapter(Verdict)
