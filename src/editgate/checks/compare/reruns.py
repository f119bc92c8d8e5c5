"""Whether a new failure is the change's fault: it is run again, on both sides, before blame."""

import time
from dataclasses import dataclass, field, replace
from functools import partial

from editgate.checks.base import Suite, TestRun
from editgate.checks.compare.old_failures import how_worse
from editgate.checks.compare.repeat import failed, repeating
from editgate.checks.context import CheckContext
from editgate.checks.history import recent
from editgate.checks.ids import align, is_stray, named
from editgate.checks.results import Results, TestResult
from editgate.workspace import Tree

_TRIED_ALONE = 3
_RERUNS = 2
_RERUNS_OF_A_FLAKE = 6
_TELLING_FAILURES = 7
_CALM_RUNS = 6  # without a further failure, after which a flake is too rare to pursue
_FLAKE_SECONDS = 90


def as_it_stands(context: CheckContext, before: Results) -> Results:
    """The base's results, less the passes that have since turned out to fail."""
    if red := context.resources.history.lately(context.base.id, passed=False) & before.tests.keys():
        return replace(before, tests=before.tests | dict.fromkeys(red, TestResult("failed")))
    return before


@dataclass
class Reruns:
    context: CheckContext
    suite: Suite
    before: Results
    flaky: set[str] = field(default_factory=set)
    old: set[str] = field(default_factory=set)  # fail on the base now, whatever they did once
    in_order: bool = False  # the blame took the tests before them
    # Failures and runs with the change, of tests that passed as many runs on the base.
    unsteady: dict[str, tuple[int, int]] = field(default_factory=dict)
    _met: set[str] = field(default_factory=set)  # in an earlier run of this change
    _doubted: set[str] = field(default_factory=set)  # the base has to show that they pass

    def blame(self, suspects: list[str], test_run: TestRun) -> list[str]:
        """The suspects that are sure to be the change's doing; at least one, if any is."""
        if not (suspects := [test for test in suspects if test not in self.old]):
            return []
        history, tests = self.context.resources.history, test_run.results.tests
        # The same failure from one change after another may be none of their doing.
        again = {t for t in set(suspects) - self._met if history.repeats(t, tests[t].message)}
        self._met.update(suspects)
        self._doubted |= again - history.lately(self.context.base.id, passed=True)
        if blamed := self._alone(suspects[:_TRIED_ALONE], test_run):
            return blamed
        if test_run.kind != "all" and not test_run.in_order:
            return []  # a wider run will tell
        order = list(test_run.results.tests)
        blamed = self._in_order(suspects, order[: order.index(suspects[-1]) + 1])
        self.in_order = bool(blamed)
        if not blamed:
            unsteady = [test for test in suspects if test in self.flaky - history.flaky]
            blamed = [test for test in unsteady[:_TRIED_ALONE] if self._made_flaky(test)]
            self.flaky -= set(suspects if blamed else ())
        history.flaked(self.flaky)
        return blamed

    def worse(self, test: str, after: Results) -> TestResult | None:
        """How the change is sure to worsen a test that fails on both sides, if it does."""
        context, was = self.context, self.before.tests.get(test)
        # A failure without a message is only known from a rerun of the base.
        if (
            not was
            or not was.message
            or not (worse := how_worse(context.change, test, was, after.tests[test]))
        ):
            return None

        def shows(only: list[str], now: Results, _: str) -> bool:
            old, new = self._run(context.base, only).tests.get(test), now.tests.get(test)
            return bool(old and new and how_worse(context.change, test, old, new))

        # An earlier test may have set up what this one tears down.
        order = list(after.tests)
        for only in [test], order[: order.index(test) + 1]:
            run = partial(lambda only, _: self._run(context.head, only), only)
            if repeating([test], run, partial(shows, only), _RERUNS):
                return worse
        return None

    def strays(self, new: list[str]) -> list[str]:
        """Of the errors outside any test that the base lacked, those that the change brings."""
        title = self.suite.spec.title
        now, was = (self._run(tree, None) for tree in (self.context.head, self.context.base))
        if now.problem:
            return new
        again, old = ([t for t in run.having("failed") if is_stray(t, title)] for run in (now, was))
        # One whose text differs from run to run shows only in the count.
        more = len(again) > len(old)
        return [t for t in new if t in again and t not in old] or (new if more else [])

    def base_now(self, name: str) -> Results:
        """The base, to hold a run that went wrong against: `name` is run again if it is stale."""
        if self._passed_lately(name):
            return self.before
        run = self._run(self.context.base, [name])
        lost = {test for path in run.broken for test in named(self.before.tests, path)}
        if not (lost or run.problem):
            self.context.resources.history.reran(self.context.base.id, {name: True})
        tests = {test: result for test, result in self.before.tests.items() if test not in lost}
        broken = self.before.broken | run.broken
        return replace(self.before, tests=tests, broken=broken, problem=run.problem)

    def _passed_lately(self, test: str) -> bool:
        history, base = self.context.resources.history, self.context.base.id
        fresh = recent(self.before.at) or test in history.lately(base, passed=True)
        return fresh and test not in self._doubted

    def _vouched_for(self, test: str) -> bool:
        """Whether recorded passes may stand in for a rerun on the base."""
        return self.context.resources.history.steady(test) and self._passed_lately(test)

    def _alone(self, tests: list[str], test_run: TestRun) -> list[str]:
        """The quick way: by itself it keeps failing with the change, and passes without."""
        history = self.context.resources.history
        tests = [test for test in tests if test not in history.flaky]
        if steady := [
            test for test in tests if history.steady(test) and test in test_run.independent
        ]:
            tests = self._keep(self.context.head, steady[:1], None, 1, failing=True)
            if all(map(self._vouched_for, tests)):
                return tests
        else:
            tests = self._keep(self.context.head, tests, None, _RERUNS, failing=True)
        times = 1 if all(map(history.steady, tests)) else _RERUNS
        passing = self._keep(self.context.base, tests, None, times, failing=False)
        self._doubted |= set(tests) - set(passing)
        history.reran(self.context.base.id, dict.fromkeys(passing, True))
        return passing

    def _in_order(self, suspects: list[str], prefix: list[str]) -> list[str]:
        history = self.context.resources.history
        failing = self._keep(self.context.head, suspects, prefix, _RERUNS, failing=True)
        self.flaky |= set(suspects) - set(failing)
        unsure = [test for test in failing if not self._vouched_for(test)]
        runs = [self._run(self.context.base, prefix)] if unsure else []
        if not all(history.steady(test) and not failed(runs[0], test) for test in unsure):
            runs += [self._run(self.context.base, prefix) for _ in range(_RERUNS - 1)]
        fails = {test: sum(failed(run, test) for run in runs) for test in unsure}
        self.old |= {test for test in unsure if fails[test] == _RERUNS}
        settled = (test for test in unsure if fails[test] in (0, _RERUNS))
        history.reran(self.context.base.id, {test: not fails[test] for test in settled})
        flakes = [t for t in unsure if t not in self.old and (fails[t] or t in history.flaky)]
        # A change can break a flaky test for good.
        broken = self._keep(self.context.head, flakes, prefix, _RERUNS_OF_A_FLAKE, failing=True)
        self.flaky |= set(flakes) - set(broken)
        return [test for test in failing if test not in self.flaky and test not in self.old]

    def _made_flaky(self, test: str) -> bool:
        """Both sides in turn, until the base has failed once or the change seven times.

        A test that is as flaky on both sides gets there by chance less than once in a hundred.
        """
        deadline, runs, failures = time.monotonic() + _FLAKE_SECONDS, 0, 0
        while runs < _CALM_RUNS * (failures + 1) and time.monotonic() < deadline:
            runs += 1
            if self._run(self.context.head, [test]).status(test) != "failed":
                continue
            failures += 1
            # The base is run only now, and as often as the change has been.
            owed = range(runs - self.unsteady.get(test, (0, 0))[1])
            if any(failed(self._run(self.context.base, [test]), test) for _ in owed):
                self.unsteady.pop(test, None)
                return False
            self.unsteady[test] = failures, runs
            if failures == _TELLING_FAILURES:
                return True
        return False

    def _keep(
        self, tree: Tree, tests: list[str], only: list[str] | None, times: int, *, failing: bool
    ) -> list[str]:
        """Those of `tests` that fail, or do not, in every one of several runs."""
        return repeating(
            tests,
            lambda left: self._run(tree, only or left),
            lambda run, test: failed(run, test) == failing,
            times,
        )

    def _run(self, tree: Tree, only: list[str] | None) -> Results:
        side = "the base" if tree is self.context.base else "the change"
        self.context.progress(f"{self.suite.spec.title}: running a failure again on {side}")
        results = align(self.before, self.suite.run(self.context, tree, only), ())
        if only and not (results.tests or results.broken or results.problem):
            return self._run(tree, None)  # a rerun that finds no test proves nothing
        return results
