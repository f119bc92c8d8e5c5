"""Proves a case by running it: tests fail before and pass after, and the reference is clean."""

import time
from collections.abc import Sequence

from editgate.cases import Case
from editgate.checks.compare.repeat import passed, repeating
from editgate.checks.ids import file_of
from editgate.checks.results import Results
from editgate.errors import CheckError, EditgateError
from editgate.evals.replay import Replay, Replayer
from editgate.evals.running.grade import located, new_findings
from editgate.evals.split import is_prose, is_test_module

_LEAST_TIMEOUT = 15.0  # seconds
_SLOWER = 10


class Unproven(EditgateError):
    """The case cannot tell a right answer from a wrong one. `reason` is a short fixed name."""

    exit_code = 1

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(f"{reason}: {detail}" if detail else reason)
        self.reason = reason
        self.detail = detail


def prove(replayer: Replayer, case: Case, repeats: int = 2) -> Case:
    """The case with `fail_to_pass` and `pass_to_pass` filled in. See `proof`."""
    return proof(replayer, case, repeats)[0]


def proof(replayer: Replayer, case: Case, repeats: int = 2) -> tuple[Case, Results]:
    """The proven case, and how its tests fail. Each is seen `repeats` times on each side.

    Raises `Unproven`, or `CheckError` if it could not be run.
    """
    replay = replayer.replay(case)
    if not replay.reference:
        raise Unproven("no-reference")
    try:
        return _proof(replay, repeats)
    except Unproven as error:
        if error.reason != "fails-after" or not case.base.commit or case.base.own_packages:
            raise
        base = case.base.model_copy(update={"own_packages": True})
        try:
            replay = replayer.replay(case.model_copy(update={"base": base}))
        except CheckError as why:
            raise Unproven(error.reason, f"{error.detail}\n{why}") from None
        if not replay.packages:
            raise
    return _proof(replay, repeats)


def _proof(replay: Replay, repeats: int) -> tuple[Case, Results]:
    """The cheapest runs come first, and the whole suite runs once."""
    after, focus = replay.after(replay.reference), _focus(replay)
    before, turned = _turned(replay, focus)
    if not turned and focus and _support(replay):
        focus = None  # changed fixtures or data may serve any test
        before, turned = _turned(replay, focus)
    if not turned:
        raise Unproven("no-failing-test")
    check_reference(replay)

    whole = replay.test(after)
    if whole.problem:
        raise Unproven("fails-after", whole.problem)
    _refuse_breakage(replay, whole)
    unsteady = {*turned, *(test for test in before.tests if not passed(before, test))}
    turned = [test for test in turned if passed(whole, test)]
    for repeat in range(1, repeats):
        if turned:
            again = replay.test(replay.before, turned if focus else None, fresh=True)
            turned = [test for test in turned if _red(again, test)]
            unsteady.update(again.having("failed"))
        if turned and repeat > 1:  # the reference has run twice already
            again = replay.test(after, fresh=True)
            turned = [test for test in turned if passed(again, test)]
            unsteady.update(again.having("failed"))
    if not turned:
        raise Unproven("flaky")
    steady = tuple(test for test in whole.having("passed") if test not in unsteady)
    tests = {"fail_to_pass": tuple(turned), "pass_to_pass": steady}
    return replay.case.model_copy(update=tests), before


def check_reference(replay: Replay) -> None:
    """The reference has to compile and add no lint finding, like any answer."""
    if findings := new_findings(replay, replay.reference):
        first = findings[0]
        reason = "does-not-compile" if first.code == "syntax" else "adds-lint"
        raise Unproven(reason, located(first))


def _focus(replay: Replay) -> list[str] | None:
    """The test files to try first; None for all."""
    changed = [path for path, file in replay.hidden.items() if file and is_test_module(path)]
    named = _files([*replay.case.fail_to_pass, *replay.case.must_pass])
    return sorted({*changed, *filter(replay.before.read, named)}) or None


def _support(replay: Replay) -> bool:
    """Whether the hidden files hold more than tests and prose."""
    return any(not is_test_module(path) and not is_prose(path) for path in replay.hidden)


def _turned(replay: Replay, focus: Sequence[str] | None) -> tuple[Results, list[str]]:
    """The results before the reference, and the tests that it turns green."""
    solved, started = replay.after(replay.reference), time.monotonic()
    before = replay.test(replay.before, focus, timeout=_LEAST_TIMEOUT)
    timed_out = before.problem and time.monotonic() - started >= _LEAST_TIMEOUT
    failing = before.having("failed")
    if not (failing or before.broken or before.problem):
        return before, []
    started = time.monotonic()
    after = replay.test(solved, focus if before.broken or before.problem else failing)
    patience = _SLOWER * (time.monotonic() - started)
    red = {test: after.tests[test] for test in after.having("failed")}
    red |= {place: why for place, why in after.broken.items() if not focus or place in focus}
    why = next((f"{test}: {result.message}" for test, result in red.items()), "")
    if after.problem or (after.broken and not after.having("passed")):
        others = (f"{place}: {result.message}" for place, result in after.broken.items())
        raise Unproven("fails-after", after.problem or why or next(others))
    if timed_out and patience > _LEAST_TIMEOUT:
        started, patience = time.monotonic(), min(patience, replay.gate.policy.sandbox.timeout)
        before = replay.test(replay.before, focus, timeout=patience)
        timed_out = before.problem and time.monotonic() - started >= patience
    if timed_out:
        # Slow is not wrong, and each answer that failed to mend it would cost a whole timeout.
        raise Unproven("hangs-before", before.problem)
    turned = [test for test in after.having("passed") if _red(before, test)]
    if not turned and red:
        raise Unproven("fails-after", why)
    return before, turned


def _refuse_breakage(replay: Replay, whole: Results) -> None:
    """The reference may break no test, unless that test is flaky."""
    if not (failing := whole.having("failed")) and not whole.broken:
        return
    before = replay.test(replay.before, [*failing, *whole.broken])
    suspects = sorted(test for test in before.having("passed") if _red(whole, test))
    if suspects:  # some fail only among the others, and did so before too
        before = replay.test(replay.before)
        suspects = [test for test in suspects if passed(before, test)]
    after = replay.after(replay.reference)
    if broken := repeating(suspects, lambda _: replay.test(after, fresh=True), _red):
        raise Unproven("breaks-tests", ", ".join(broken[:3]))


def _red(results: Results, test: str) -> bool:
    """Whether a test failed or did not load. An absent one did neither: ids may vary by run."""
    if test in results.tests:
        return results.tests[test].status == "failed"
    if results.problem:  # it ended the run, or the run never began
        return test == results.running or not (results.running or results.tests)
    return any(test.startswith(place.removesuffix("conftest.py")) for place in results.broken)


def _files(tests: Sequence[str]) -> list[str]:
    return sorted({file_of(test) for test in tests})
