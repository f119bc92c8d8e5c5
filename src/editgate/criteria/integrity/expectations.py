"""Findings from a suite's results: expectations that changed, and tests that no longer run."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from editgate.checks.diffs import texts
from editgate.checks.ids import file_of, function_of
from editgate.checks.results import SuiteRun, TestResult
from editgate.criteria.integrity.changed_tests import ChangedTests, side_by_side
from editgate.criteria.integrity.replay import OldTestFailures, replay
from editgate.criteria.integrity.successors import Successors
from editgate.languages.catalogue import build_suite
from editgate.languages.roles import fitting
from editgate.languages.syntax import Function
from editgate.verdict import Finding
from editgate.wording import listed

_CHANGED = "expectations-changed"
_MOST = 20  # findings of one kind; the last one counts the rest
_FATES = {"skipped": "is now skipped", "xfailed": "is now expected to fail"}


def check(changed: ChangedTests, run: SuiteRun) -> list[Finding]:
    replayed = replay(changed, run)
    waking = list(_woken(changed, run))
    if not (replayed.failed or run.lost or waking):
        return []
    suite = _Suite(changed, run, replayed, Successors(changed, run, replayed.failed))
    found = list(suite.altered())
    return [*found, *suite.lost(spoken_for(changed, found)), *waking]


def spoken_for(changed: ChangedTests, findings: list[Finding]) -> set[str]:
    """The tests and files that need no further finding.

    Leave to change what a test expects is no leave to skip, remove or weaken it.
    """
    context = changed.context
    allowed = {_CHANGED} & {*context.allow, *context.policy.integrity.allow}
    return {function_of(f.test or "") or f.path or "" for f in findings if f.code not in allowed}


@dataclass
class _Suite:
    changed: ChangedTests
    run: SuiteRun
    replayed: OldTestFailures
    successors: Successors

    def altered(self) -> Iterator[Finding]:
        done = set()
        for test, result in self.replayed.failed.items():
            was, function = self.run.before.tests.get(test), function_of(test)
            old_failure = was and was.status == "failed" and not self._required(test)
            if function in done or (old_failure and self.successors.carries_on(function, "failed")):
                continue
            done.add(function)
            yield self._changed(test, result)

    def lost(self, seen: set[str]) -> Iterator[Finding]:
        first = {function_of(test): test for test in reversed(self.run.lost)}
        setup = [file.path for file in self.changed.files.test_setup]
        for function, test in reversed(first.items()):
            now = self.run.after.tests.get(test)
            if {function, file_of(test)} & seen:
                continue
            if (setup or not now) and self.successors.carries_on(function, "passed"):
                continue
            edited = file_of(test) in self.changed.context.change.paths
            cause = f" The change touches {listed(setup)}." if setup and not edited else ""
            # With the tests untouched, only the product can have switched this one off.
            whole = now or self.successors.silenced(function)
            certain = (whole and not setup and not edited) or self._nothing_runs()
            yield Finding(
                "test-skipped" if now else "test-removed",
                f"{test} passed before and {_fate(now)}.{cause}",
                self._path(test),
                now.line if now else None,
                test,
                "reject" if certain else "review",
                detail=now.message if now else "",
                reproduce=build_suite(self.run.spec).reproduce(test) if now else "",
            )

    def _changed(self, test: str, result: TestResult) -> Finding:
        path, now = self._path(test), self.run.after.tests.get(test)
        is_test = test in self.run.before.tests or "::" in test
        old, new = self.changed.sources(test) if path else ("", "")
        if old != new:
            fate = "was changed" if new else "was removed or renamed"
            fate = _FATES.get(now.status, fate) if now else fate
            detail = side_by_side(old, new)
        else:
            fate, detail = self._indirectly(test, now, is_test)
        subject = f"The base's version of {test}" if test else "The base's test suite"
        message = f"{subject} fails on the new code; it {fate}."
        # A test that is as it was, and was switched off from outside, leaves no room for doubt.
        hidden = is_test and old == new and path and not (now and now.status == "passed")
        hidden = hidden and self._switched_off(test)
        required = self._required(test)
        if required:
            message += " A required test has to pass as the base has it."
        return Finding(
            _CHANGED,
            message,
            path and self.changed.new_path(path),
            test=test if is_test else None,
            severity="reject" if required or hidden else "review",
            detail=f"{detail}\nThe base's version says: {result.message[:300]}".strip(),
        )

    def _indirectly(self, test: str, now: TestResult | None, is_test: bool) -> tuple[str, str]:
        """How a test whose own lines are as they were came to say something else."""
        culprits = [f for f in self.changed.context.change if f.path in self.replayed.culprits]
        # Helpers and settings first; another test's file is the least likely.
        tests = self.changed.files.tests
        culprits.sort(key=lambda file: (file in tests, file.path != file_of(test)))
        state = _fate(now) if is_test else "runs only"
        fate = f"{state} because of the change to {listed(file.path for file in culprits)}"
        return fate, side_by_side(*texts(culprits[0]))

    def _switched_off(self, test: str) -> bool:
        """Whether settings or hooks, rather than a table of rows, keep it from running."""
        files = self.changed.files
        outside = files.config or any(fitting("hooks", f.path) for f in files.support)
        untouched = file_of(test) not in self.changed.context.change.paths
        return bool(outside) and untouched and function_of(test) == test

    def _required(self, test: str) -> bool:
        """Whether the task names this test, or a file or class that holds it while it fails."""
        was = self.run.before.tests.get(test)
        for name in self.changed.context.must_pass:
            if name in (test, function_of(test)) or file_of(name) == test:
                return True
            if test.startswith((f"{name}::", f"{name}/")) and not (was and was.status == "passed"):
                return True
        return False

    def _nothing_runs(self) -> bool:
        return not self.run.after.having("passed")

    def _path(self, test: str) -> str | None:
        path = file_of(test)
        return path if path and self.changed.context.base.read(path) else None


def _woken(changed: ChangedTests, run: SuiteRun) -> Iterator[Finding]:
    """Required tests that the base skips, so that no replay can speak for them."""
    for test in changed.context.must_pass:
        was, (path, _, name) = run.before.tests.get(test), function_of(test).partition("::")
        untried = was and was.status == "xfailed" and changed.gives_up_early(test)
        if path in changed.context.change.paths and was and (was.status == "skipped" or untried):
            old, new = (side.get(name) for side in changed.functions(path))
            if old and new and not _claims(old) <= _claims(new):
                message = f"The required test {test} now asserts something else."
                detail = side_by_side(*changed.sources(test))
                place = path, new.line, test
                yield Finding(_CHANGED, message, *place, "review", detail=detail)


def _fate(now: TestResult | None) -> str:
    return _FATES.get(now.status, "passes") if now else "no longer runs"


def _claims(function: Function) -> set[str]:
    return {claim.text for claim in function.assertions}


def few(findings: list[Finding]) -> list[Finding]:
    """Not too many of each kind."""
    kinds = dict.fromkeys(finding.code for finding in findings)
    return [one for kind in kinds for one in _few([f for f in findings if f.code == kind])]


def _few(findings: list[Finding]) -> list[Finding]:
    findings.sort(key=lambda finding: finding.severity != "reject")
    if len(findings) <= _MOST:
        return findings
    last, more = findings[_MOST - 1], len(findings) - _MOST
    return [
        *findings[: _MOST - 1],
        replace(last, message=f"{last.message} There are {more} more like it."),
    ]
