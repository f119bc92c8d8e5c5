"""Which test failures the change brought."""

import os
import re
from contextlib import closing
from dataclasses import dataclass, field, replace

from editgate.checks.base import Suite, TestRun
from editgate.checks.compare.old_failures import (
    got_further,
    how_worse,
    inherited_teardowns,
    symptom,
)
from editgate.checks.compare.reruns import Reruns, as_it_stands
from editgate.checks.context import CheckContext
from editgate.checks.ids import align, file_of, function_of, is_stray, named, shifted
from editgate.checks.results import Results, SuiteRun, TestResult
from editgate.errors import CheckError
from editgate.verdict import CheckRun, Finding

_NEAR_THE_LIMIT = 0.8
_MOST_FINDINGS = 50
_MOST_WARNINGS = 3


def judge_suite(context: CheckContext, suite: Suite) -> tuple[list[Finding], CheckRun]:
    name = suite.spec.title
    context.progress(f"{name}: testing the base")
    before = as_it_stands(context, suite.baseline(context))
    comparison, ran = _Comparison(context, suite, before), set[str]()
    context.progress(f"{name}: testing the change")
    # A warm runner's background work waits for as long as this is open.
    with closing(suite.test_runs(context, before)) as runs:
        for test_run in runs:
            results = align(before, test_run.results, context.change.paths)
            ran.update(results.tests)
            if findings := comparison.findings(test_run := replace(test_run, results=results)):
                break
    before, after = as_it_stands(context, comparison.before), comparison.settled(test_run)
    if test_run.kind != "first":
        context.suites.append(SuiteRun(suite.spec, before, after))
    if not findings:
        findings = comparison.require_a_pass(after)
    flaky = comparison.reruns.flaky | context.resources.history.flaky & {*after.having("failed")}
    old = {t for t in before.having("failed") if after.status(t) == "failed"}
    old |= comparison.reruns.old | comparison.excused
    summary = f"{len(ran)} of {len(after.tests)} tests" if after.tests else "no tests"
    found = [*findings, *comparison.warnings(after, old)][:_MOST_FINDINGS]
    return [_with_withheld(context, finding) for finding in found], CheckRun(
        name,
        "test",
        "failed" if findings else "passed",
        f"{summary}: {test_run.why}" if test_run.why else summary,
        tests=len(ran),
        old_failures=len(old) + len(before.broken.keys() & after.broken),
        flaky=tuple(sorted(flaky)),
        skipped=len(after.having("skipped")) + len(after.skipped_files),
    )


@dataclass
class _Comparison:
    context: CheckContext
    suite: Suite
    before: Results
    reruns: Reruns = field(init=False)
    excused: set[str] = field(default_factory=set)  # failures that the base has under no such id

    def __post_init__(self) -> None:
        self.reruns = Reruns(self.context, self.suite, self.before)

    def findings(self, test_run: TestRun) -> list[Finding]:
        after, renames = test_run.results, self.context.change.renames
        broken = {path: renames.get(path, path) for path in after.broken}
        if stale := [old for old in broken.values() if named(self.before.tests, old)]:
            self.before = replace(self.reruns.base_now(stale[0]), problem=self.before.problem)
        # One error may keep all files of a package from building, and is told once.
        new = {id(after.broken[p]): p for p in reversed(broken) if self._newly_broken(p, after)}
        how = "cannot be collected"
        found = [
            self.suite.finding("test-collection", p, after.broken[p], how)
            for p in reversed(new.values())
        ]
        whole = test_run.kind == "all" or test_run.in_order
        failed = after.having("failed")
        required = {test for name in self.context.must_pass for test in named(failed, name)}
        suspects, strays, worsened = [], [], False
        moved = shifted(self.before, after, self.context.change.paths, renames)
        self.excused = {*moved, *inherited_teardowns(self.before, after)} - required
        for test in failed:
            earlier = self.before.tests.get(test)
            if whole and test in required:
                found.append(self.suite.finding("must-pass", test, after.tests[test], "must pass"))
            elif test in self.excused:
                continue
            elif earlier and earlier.status == "passed":
                suspects.append(test)
            elif not whole:
                continue  # with no pass to compare with, only the suite's own order can tell
            elif not earlier and not self.before.problem and is_stray(test, self.suite.spec.title):
                strays.append(test)
            elif not (worsened or is_stray(test, self.suite.spec.title)) and (
                worse := self.reruns.worse(test, after)
            ):
                worse = replace(
                    worse, detail=f"{worse.detail}\nBefore: {earlier and earlier.message}".strip()
                )
                how, _, message = worse.message.partition(": ")
                worse, worsened = replace(worse, message=message), True
                found.append(self.suite.finding("test-failed", test, worse, f"now fails {how}"))
            elif test not in moved.values() and self._failed_before(test, after):
                self.excused.add(test)
            else:
                found.append(self.suite.finding("test-failed", test, after.tests[test], "fails"))
        if suspects and (blamed := self.reruns.blame(suspects, test_run)):
            found += [
                self.suite.finding("test-failed", t, after.tests[t], self._how(t)) for t in blamed
            ]
            if not self.reruns.in_order:
                found[-1] = _with_others(found[-1], [t for t in suspects if t not in blamed])
        if strays and not found:
            found = self._strays(strays, after)
        if after.problem and not found and (whole or after.running in test_run.independent):
            found.append(self._unfinished(after))
        return found

    def _how(self, test: str) -> str:
        if counts := self.reruns.unsteady.get(test):
            return "fails in {} of {} runs with the change, and in none without".format(*counts)
        return "fails after the tests before it" if self.reruns.in_order else "fails"

    def _newly_broken(self, path: str, after: Results) -> bool:
        """A file that could not be collected before either, and now stops sooner."""
        change = self.context.change
        was, now = self.before.broken.get(change.renames.get(path, path)), after.broken[path]
        if not was and now.path and now.path != path:  # a new file, in a package that did not build
            was, path = self.before.broken.get(now.path), now.path
        return not was or (
            was.exception != now.exception and bool(how_worse(change, f"{path}::", was, now))
        )

    def _strays(self, new: list[str], after: Results) -> list[Finding]:
        blamed = self.reruns.strays(new)
        self.excused |= set(new) - set(blamed)
        title = self.suite.spec.title
        return [self.suite.finding("test-failed", title, after.tests[t], "fails") for t in blamed]

    def _failed_before(self, test: str, after: Results) -> bool:
        """Whether this is an old failure, perhaps in a new place."""
        before = self.before
        if test in before.tests:
            return before.tests[test].status == "failed"
        file, _, name = test.partition("::")
        file = self.context.change.renames.get(file, file)
        if before.problem or self._uncollected(file):
            source = self.context.base.read(file)
            if source and function_of(test).rpartition("::")[2] in source.text:
                if before.problem:
                    raise CheckError(
                        f"{test} fails, and the base cannot show whether it did before: "
                        f"there, the run {before.problem}"
                    )
                # A test that was written ahead of its code judges that code, unless the task
                # has said which tests do.
                return bool(self.context.must_pass) or not self.suite.awaits_the_change(
                    self.context, test
                )
        gone = (old for old in before.having("failed") if old not in after.tests)
        return any(old.partition("::")[2] == name for old in gone)

    def _uncollected(self, file: str) -> bool:
        file = self.context.change.renames.get(file, file)
        return any(f"{file}/".startswith(f"{path}/") for path in self.before.broken)

    def warnings(self, after: Results, old: set[str]) -> list[Finding]:
        """What is not blamed on the change, and yet leaves some of it unchecked."""
        how = "could not be collected before, and fails"
        found = [
            self.suite.finding("test-failed", test, after.tests[test], how)
            for test in sorted(self.excused)
            if self._uncollected(file_of(test))
        ]
        found += [
            self.suite.finding("test-failed", test, after.tests[test], self._how(test))
            for test, (failures, _) in self.reruns.unsteady.items()
            if failures > 1 and test in self.reruns.flaky
        ]
        change, how = self.context.change, "failed before too, but in another way"
        found += [
            self.suite.finding("test-failed", test, now, how)
            for test, was in self.before.tests.items()
            if was.status == "failed" == (now := after.tests.get(test, was)).status
            and was.message
            and not is_stray(test, self.suite.spec.title)
            and symptom(was) != symptom(now)
            and not (got_further(change, test, was, now) or how_worse(change, test, was, now))
        ][:_MOST_WARNINGS]
        how = "still cannot be collected, so the change to it has not been run"
        found += [
            self.suite.finding("test-collection", path, result, how)
            for path, result in after.broken.items()
            if path in self.context.change.paths and not self._newly_broken(path, after)
        ]
        how = "fails on both sides for writing to a read-only folder (see `sandbox.files`)"
        walled = [
            t
            for t in sorted(old & after.tests.keys())
            if "Read-only file system" in after.tests[t].message
        ]
        found += [self.suite.finding("test-failed", t, after.tests[t], how) for t in walled[:1]]
        title = self.suite.spec.title
        if self.before.status(title) == after.status(title) == "failed":
            how = "fails outside its tests on both sides, which can hide a new fault of that kind"
            found.append(self.suite.finding("test-failed", title, after.tests[title], how))
        return [replace(finding, severity="warn") for finding in found]

    def _unfinished(self, after: Results) -> Finding:
        during = f" during {after.running}" if after.running else ""
        problem, _, detail = after.problem.partition("\n")
        passed = self.before.having("passed")
        probe = [test for test in passed if test == after.running] or passed
        if self.before.problem or (probe and self.reruns.base_now(probe[0]).problem):
            raise CheckError(
                f"The tests do not finish on the base either. The run {problem}{during}.\n{detail}"
            )
        if "time" in problem and self.before.seconds > self.context.limit * _NEAR_THE_LIMIT:
            raise CheckError(f"The run {problem}, and the base takes nearly as long. Raise it.")
        return Finding(
            "test-run",
            f"The test run {problem}{during}.",
            test=after.running,
            check=self.suite.spec.title,
            detail=detail,
            reproduce=self.suite.reproduce(after.running or ""),
        )

    def settled(self, test_run: TestRun) -> Results:
        """The whole suite as it stands with the change. A flake counts as the pass it can be."""
        after = test_run.results if test_run.kind == "all" else test_run.over(self.before)
        if self.reruns.flaky:
            passes = dict.fromkeys(self.reruns.flaky & after.tests.keys(), TestResult("passed"))
            after = replace(after, tests=after.tests | passes)
            if test_run.kind == "all":
                self.context.resources.keep(self.suite.spec, self.context.head, after)
        return after

    def require_a_pass(self, after: Results) -> list[Finding]:
        """A run in which nothing passes has checked nothing."""
        before, name = self.before, self.suite.spec.title
        if any(result.status == "passed" for result in after.tests.values()):
            return []
        if before.having("passed") and not self.reruns.old:
            message = "No test runs and passes any more."
            return [Finding("test-run", message, check=name, severity="review")]
        if self.context.must_pass:
            return []  # their failure is the finding
        if results := [*after.broken.items(), *after.tests.items()]:
            test, result = results[0]
            raise CheckError(
                f"{name} passes no test, with or without the change, so its environment seems "
                f"broken. {test} {result.status}: {result.message}\n"
                + withheld(self.context, result.message, guess=True)
            )
        if before.tests or before.broken or before.problem:
            return [Finding("test-run", "No test runs any more.", check=name, severity="review")]
        if overlooked := self.suite.overlooked(self.context.head):
            raise CheckError(f"{name} finds no test, although {overlooked}")
        return []


def _with_others(finding: Finding, others: list[str]) -> Finding:
    if not others:
        return finding
    more = f" and {len(others) - 5} more" if len(others) > 5 else ""
    note = f"Also failing: {', '.join(others[:5])}{more}"
    return replace(finding, detail=f"{finding.detail}\n{note}".strip())


def _with_withheld(context: CheckContext, finding: Finding) -> Finding:
    note = withheld(context, f"{finding.message}\n{finding.detail}")
    return replace(finding, detail=f"{note}\n{finding.detail}".strip()) if note else finding


def withheld(context: CheckContext, failure: str, guess: bool = False) -> str:
    """Why a file that a failure names is missing, although it is in the working tree.

    With `guess`, a failure that names a variable is taken to miss the `.env`.
    """
    words = set(re.findall(r"[\w.-]+", failure))
    words |= {".env"} if guess and re.search(r"\b[A-Z]+_[A-Z_]+\b|KeyError", failure) else set()
    for path in context.resources.ignored.withheld:
        if os.path.basename(path) in words:
            return (
                f"Checks do not see {path}: git does not track it, and it looks like a secret. "
                f"A person can let it in with `sandbox: {{files: [{path}]}}` in the policy."
            )
    return ""
