"""Proves a case by running it: tests fail before and pass after, and the reference is clean."""

import time
from collections.abc import Sequence

from editgate.cases import Case
from editgate.checks.compare.repeat import passed, repeating
from editgate.checks.ids import file_of
from editgate.checks.results import Results
from editgate.errors import EditgateError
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
    """The case with `fail_to_pass` and `pass_to_pass` filled in, each seen `repeats` times.

    Raises `Unproven`, or `CheckError` if it could not be run. The cheapest runs come first.
    """
    replay = replayer.replay(case)
    if not replay.reference:
        raise Unproven("no-reference")
    after = replay.after(replay.reference)
    focus = _focus(replay)
    before, turned = _turned(replay, focus)
    if not turned and focus and _support(replay):
        focus = None  # changed fixtures or data may serve any test
        before, turned = _turned(replay, focus)
    if not turned:
        raise Unproven("no-failing-test")
    check_reference(replay)

    whole = replay.test(after, fresh=focus is None and repeats > 1)
    if whole.problem:
        raise Unproven("fails-after", whole.problem)
    was = _passing_before(replay, before) if focus else set(before.having("passed"))
    _refuse_breakage(replay, was, whole)
    steady = was.intersection(whole.having("passed")).difference(turned)
    turned = [test for test in turned if passed(whole, test)]
    for repeat in range(1, repeats):
        if turned:
            before = replay.test(replay.before, turned if focus else None, fresh=True)
            turned = [test for test in turned if _red(before, test)]
            steady -= set(before.having("failed"))
        if turned and repeat > 1:  # the reference has run twice already
            again = replay.test(after, fresh=True)
            turned = [test for test in turned if passed(again, test)]
            steady &= set(again.having("passed"))
    if not turned:
        raise Unproven("flaky")
    both = tuple(test for test in whole.tests if test in steady)
    return case.model_copy(update={"fail_to_pass": tuple(turned), "pass_to_pass": both})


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
    started = time.monotonic()
    after = replay.test(replay.after(replay.reference), focus)
    timeout = max(_LEAST_TIMEOUT, _SLOWER * (time.monotonic() - started)) if focus else None
    red = {test: after.tests[test] for test in after.having("failed")}
    red |= {place: why for place, why in after.broken.items() if not focus or place in focus}
    why = next((f"{test}: {result.message}" for test, result in red.items()), "")
    if after.problem or ((red or after.broken) and not after.having("passed")):
        others = (f"{place}: {result.message}" for place, result in after.broken.items())
        raise Unproven("fails-after", after.problem or why or next(others))
    before = replay.test(replay.before, focus, timeout=timeout)
    if before.problem:
        # Slow is not wrong, and each answer that failed to mend it would cost a whole timeout.
        raise Unproven("hangs-before", before.problem)
    turned = [test for test in after.having("passed") if _red(before, test)]
    if not turned and red:
        raise Unproven("fails-after", why)
    return before, turned


def _passing_before(replay: Replay, focused: Results) -> set[str]:
    if _support(replay):
        return set(replay.test(replay.before).having("passed"))
    # The other files' tests do on the base what they do with the hidden tests beside them, and
    # the base's results are often there already, as some other case's reference.
    others = replay.test(replay.base).having("passed")
    kept = {test for test in others if file_of(test) not in replay.hidden}
    return kept.union(focused.having("passed"))


def _refuse_breakage(replay: Replay, passed_before: set[str], whole: Results) -> None:
    """The reference may break no test, unless that test is flaky."""
    suspects = sorted(test for test in passed_before if _red(whole, test))
    after = replay.after(replay.reference)
    if broken := repeating(suspects, lambda _: replay.test(after, fresh=True), _red):
        raise Unproven("breaks-tests", ", ".join(broken[:3]))


def _red(results: Results, test: str) -> bool:
    """Whether a test failed or did not load. An absent one did neither: ids may vary by run."""
    if test in results.tests:
        return results.tests[test].status == "failed"
    return any(test.startswith(place.removesuffix("conftest.py")) for place in results.broken)


def _files(tests: Sequence[str]) -> list[str]:
    return sorted({file_of(test) for test in tests})
