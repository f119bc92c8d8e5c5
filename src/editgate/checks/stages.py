"""Running a change's checks, stage by stage, and collecting what they find."""

import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import product
from threading import Event
from typing import TypeVar

from editgate.change import Change
from editgate.checks.base import Analyser, Check, Inspection, Suite
from editgate.checks.compare.findings import judge_analyser
from editgate.checks.compare.required import require
from editgate.checks.compare.tests import judge_suite
from editgate.checks.context import CheckContext
from editgate.checks.sides import Build, with_own_packages
from editgate.errors import CheckError
from editgate.policy.checks import CheckSpec
from editgate.verdict import CheckRun, Finding, Stage, Status, Verdict

_Judged = tuple[list[Finding], CheckRun]
_Step = Callable[[CheckContext], tuple[CheckContext, list[Finding]]]
_T = TypeVar("_T")
_QUICKLY = 0.3  # seconds


@dataclass
class Stages:
    """Once anything is rejected, later stages do nothing."""

    context: CheckContext
    choose: Callable[[CheckContext], list[Check]]  # not called at a depth that runs no check
    findings: list[Finding] = field(default_factory=list)
    runs: list[CheckRun] = field(default_factory=list)
    _started: dict[CheckSpec, Future[_Judged]] = field(default_factory=dict)
    _preparing: list[Future[None]] = field(default_factory=list)
    _abandoned: Event = field(default_factory=Event)

    @cached_property
    def checks(self) -> list[Check]:
        return self.choose(self.context)

    @property
    def rejected(self) -> bool:
        return _rejects(self.findings)

    @property
    def failed_to_check(self) -> bool:
        return any(run.status == "error" for run in self.runs)

    def tidy(self) -> None:
        """Go on with the change as the project's formatter and safe fixes leave it."""
        for check in self.checks:
            if isinstance(check, Analyser) and (fixed := check.fix(self.context)):
                change = self.context.change
                tidied = Change.between(change.before, change.after | fixed)
                self.context = replace(self.context, change=tidied)

    def make_sides(self) -> None:
        """Fetch and build for each side. Later stages run on the trees that come of it."""
        steps = [(b.spec.title, b.sides) for b in self.checks if isinstance(b, Build)]
        for name, step in [("packages", with_own_packages), *steps]:

            def rules(context: CheckContext, step: _Step = step) -> list[Finding]:
                self.context, found = step(context)
                return found

            if not self.failed_to_check:
                self.apply(name, "compile", rules)

    def start_warm_suites(self) -> None:
        """A warm run takes about as long as the linter, so the two go side by side."""
        for check in self.checks:
            if isinstance(check, Suite) and check.is_warm(self.context):
                self._started[check.spec] = self._submit(partial(_timed_suite, check))

    def prepare_inspections(self) -> None:
        """Beside the warm suites, on the core that the linters have left.

        One at a time: it outlasts a check that is rejected, and each takes a copy.
        """
        turn = self.context.resources.preparing
        for check in self.checks if self._started and not self.rejected else ():
            if isinstance(check, Inspection) and turn.acquire(blocking=False):
                self._preparing.append(future := self._submit(check.prepare))
                future.add_done_callback(lambda _: turn.release())

    def _inspect(self, check: Inspection) -> _Judged:
        for future in self._preparing:
            with suppress(CheckError, OSError):  # it comes up again
                self._awaited(future)
        found = [replace(one, check=check.spec.title) for one in check.findings(self.context)]
        allowed = self.context.allow
        waived = [replace(f, severity="warn") if f.code in allowed else f for f in found]
        return _outcome(check.spec.title, check.stage, waived)

    def take_quick_rejections(self) -> None:
        """A warm suite that has failed already spares the work of what would come before it."""
        done = wait(self._started.values(), _QUICKLY).done if not self.rejected else ()
        for spec, future in self._started.items():
            if future in done and not future.exception() and _rejects(future.result()[0]):
                self._record(spec.title, "test", future.result)

    def verdict(self) -> Verdict:
        severities = {finding.severity for finding in self.findings}
        status: Status = "error" if self.failed_to_check else "accepted"
        if severities - {"warn"}:  # `review` goes before `error`, which a policy may let through
            status = "rejected" if "reject" in severities else "review"
        return Verdict(
            status,
            findings=tuple(found for found in self.findings if found.severity != "warn"),
            warnings=tuple(found for found in self.findings if found.severity == "warn"),
            checks=(*self.runs, *self.context.notes),
            sandbox=self.context.resources.sandbox.name,
            change=self.context.change,
        )

    def close(self) -> None:
        self._abandoned.set()

    def _submit(self, work: Callable[[CheckContext], _T]) -> Future[_T]:
        """In a thread and a copy of its own, for as long as the verdict is open."""
        given = self.context

        def beside() -> _T:
            with given.resources.working_copy(spare=True) as working_copy:
                return work(replace(given, working_copy=working_copy, cancel=self._abandoned))

        return given.resources.threads.submit(beside)

    def _awaited(self, future: Future[_T]) -> _T:
        while not wait([future], 0.05).done:
            self.context.check_cancelled()
        return future.result()

    def run(self, *stages: Stage) -> None:
        for stage, check in product(stages, self.checks):
            if check.stage == stage and not isinstance(check, Build):
                if why := check.why_left_out(self.context):
                    judge = partial(_not_run, check, why)
                elif check.spec in self._started:
                    judge = partial(self._awaited, self._started[check.spec])
                elif isinstance(check, Analyser):
                    judge = partial(judge_analyser, self.context, check)
                elif isinstance(check, Inspection):
                    judge = partial(self._inspect, check)
                else:
                    assert isinstance(check, Suite)
                    judge = partial(judge_suite, self.context, check)
                self._record(check.spec.title, stage, judge)
        if "test" in stages and self.context.must_pass and not self.failed_to_check:
            suites = {check.spec: check for check in self.checks if isinstance(check, Suite)}
            self.apply("must-pass", "test", partial(require, suites=suites))

    def apply(
        self, name: str, stage: Stage, rules: Callable[[CheckContext], list[Finding]]
    ) -> None:
        """Run rules that are no tool's."""
        self._record(name, stage, lambda: _outcome(name, stage, rules(self.context)))

    def _record(self, name: str, stage: Stage, judge: Callable[[], _Judged]) -> None:
        if self.rejected:
            return
        self.context.check_cancelled()
        self.context.progress(name)
        try:
            found, run = _timed(judge)
        except (CheckError, OSError) as error:
            found, run = [], CheckRun(name, stage, "error", str(error).strip())
        self.findings += found
        self.runs.append(run)


def _not_run(check: Check, why: str) -> _Judged:
    name = check.spec.title
    warning = Finding("not-run", f"{name} is configured, but was not run: {why}.", severity="warn")
    return [replace(warning, check=name)], CheckRun(name, check.stage, "skipped", why)


def _outcome(name: str, stage: Stage, found: list[Finding]) -> _Judged:
    failed = any(finding.severity != "warn" for finding in found)
    return found, CheckRun(name, stage, "failed" if failed else "passed")


def _timed_suite(suite: Suite, context: CheckContext) -> _Judged:
    return _timed(partial(judge_suite, context, suite))


def _timed(judge: Callable[[], _Judged]) -> _Judged:
    start = time.perf_counter()
    found, run = judge()
    return found, replace(run, seconds=run.seconds or round(time.perf_counter() - start, 4))


def _rejects(findings: list[Finding]) -> bool:
    return any(finding.severity == "reject" for finding in findings)
