"""What the gate answers: a status, findings, feedback and a record of what ran."""

from dataclasses import asdict, dataclass, field, fields, replace
from functools import cache
from typing import Any, Literal, Self

from pydantic import TypeAdapter

from editgate.change import Change
from editgate.depths import Depth

Status = Literal["accepted", "rejected", "review", "error"]
Stage = Literal["compile", "lint", "types", "test", "criteria"]
Severity = Literal["reject", "review", "warn"]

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
    def incomplete(self) -> bool:
        """Findings decide a status first, so `review` may hide a check that could not run."""
        return any(run.status == "error" for run in self.checks)

    def waived(self) -> Self:
        """With its findings as warnings, since a person has allowed them."""
        status: Status = "error" if self.incomplete else "accepted"
        return replace(self, status=status, findings=(), warnings=self.warnings + self.findings)

    def not_landed(self, why: str) -> Self:
        checks = (*self.checks, CheckRun("landing", "criteria", "error", why))
        return replace(self, status="error", checks=checks, shadow=False, unchecked=False)

    def to_json(self) -> dict[str, Any]:
        """All but the change's bytes, of which `files` has the paths."""
        data = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "change"}
        for name in ("findings", "warnings", "checks"):
            data[name] = [asdict(item) for item in data[name]]
        return data | {"old_failures": self.old_failures, "files": self.change.paths}

    @staticmethod
    def from_json(data: dict[str, Any], change: Change | None = None) -> "Verdict":
        return replace(_reader().validate_python(data), change=change or Change())


@cache
def _reader() -> TypeAdapter[Verdict]:
    return TypeAdapter(Verdict)
