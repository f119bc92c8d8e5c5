"""Running only the tests that a change can reach, and telling whether that was enough."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from editgate.checks.compare.old_failures import how_worse
from editgate.checks.ids import align, function_of, named
from editgate.checks.results import Results, TestResult
from editgate.languages.python.events import PytestRun
from editgate.languages.python.warm import order
from editgate.languages.python.warm.forks import ForkJob, Forks, cores, joined
from editgate.languages.python.warm.imported import compare_import
from editgate.languages.python.warm.reach import Reach

_FIRST_LOOK = 0.2  # of the suite's time
_MOST = 0.6  # of the suite's time
_WATCHING = 0.002  # seconds to take stock of what one test has left
_WORTH_IT = 0.5  # seconds
_WORTH_SHARING = 0.06  # seconds of tests for each core


@dataclass
class NarrowedRun:
    forks: Forks
    found: Reach
    before: Results
    failed: Counter[str]  # how often each test has caught a change
    _company: Collection[str] = ()

    def run(self, *, final: bool, look_first: bool) -> tuple[Results, str]:
        """The results, and why they cannot speak for the other tests, if they cannot.

        A run that is not `final`, or cannot be, is at most a first look for the likeliest failure.
        """
        testmap, context, found = self.forks.testmap, self.forks.context, self.found
        if not (final or look_first):
            return Results(), "every test was asked for"
        tests = self._within_reach(final)
        # What such tests leave takes a second run, on the old code, to judge.
        leaving = sum(order.cost(testmap, test) + _WATCHING for test in testmap.leaving(tests))
        whole = testmap.seconds + order.OVERHEAD * len(testmap.tests)
        if leaving / self._lanes(tests) > max(_MOST * whole, _WORTH_IT):
            found.doubt("most of them are within reach")
        final = final and not found.unsure
        if not final:
            tests |= testmap.touching(found.paths) if found.unsure else set()
            tests &= testmap.independent
        ranked = order.likeliest_first(testmap, found, tests, self.failed)
        if not final:
            ranked = order.within(testmap, ranked, testmap.seconds * _FIRST_LOOK * look_first)
        why = found.unsure or ("" if final else "every test was asked for")
        if not ranked:
            seen = (
                self.forks.collect(context.head).events if final and found.reimport else self.before
            )
            return Results(broken=seen.broken, skipped_files=seen.skipped_files), why
        jobs = self._jobs(ranked, watch_state=final)
        if final and not testmap.writes:  # or two runs could meet in a file
            jobs += self._in_company(found.new_tests)
        runs = self.forks.run(context.head, jobs)
        results = self._as_named_before(joined(runs), runs[0].collected)
        return results, why or self._surprise(results, ranked) or self._leak(runs, jobs, ranked)

    def _as_named_before(self, results: Results, collected: Sequence[str]) -> Results:
        """An id may hold the time of day, and only the whole list tells whose place it takes."""
        if results.tests.keys() <= self.before.tests.keys():
            return results
        listed = Results(dict.fromkeys(collected, TestResult("skipped")))
        aligned = align(self.before, listed, self.forks.context.change.paths)
        names = dict(zip(listed.tests, aligned.tests, strict=True))
        return replace(results, tests={names.get(t, t): r for t, r in results.tests.items()})

    def _within_reach(self, final: bool) -> set[str]:
        testmap, context, found = self.forks.testmap, self.forks.context, self.found
        if found.reimport and not found.unsure:
            compare_import(found, testmap, context.head, self.forks.state(context.head))
        tests, new = found.tests(testmap), found.new_tests and testmap.writes
        # New code may meet what an earlier test leaves, so it takes its place among those.
        if final and tests and (new or found.new_names):
            self._company = testmap.company(each_entry=bool(new))
            tests |= self._company
        tests.update(test for name in context.must_pass for test in named(testmap.tests, name))
        # What is carried over must hold for this base too.
        if testmap.tree.id != context.base.id:
            tests.update(
                test
                for test, result in self.before.tests.items()
                if test not in testmap.tests or testmap.tests[test].status != result.status
            )
        return tests

    def _jobs(self, ranked: list[str], *, watch_state: bool) -> list[ForkJob]:
        testmap = self.forks.testmap
        own = [test for test in ranked if test not in self._company]
        shares = order.lanes(testmap, own, self._lanes(ranked)) or [[]]
        lanes = [[*share, *self._company] for share in shares]
        reordered = not (self._company or self._tangled(ranked))
        blamable = testmap.independent & self.before.tests.keys()
        return [
            {
                "only": lane,
                "reordered": reordered,
                "state": watch_state,
                "stop_on": [test for test in lane if test in blamable],
            }
            for lane in lanes
        ]

    def _tangled(self, tests: Collection[str]) -> bool:
        testmap = self.forks.testmap
        known = filter(testmap.tests.__contains__, tests)
        return any(testmap.tests[test].needs or test in testmap.writes for test in known)

    def _lanes(self, tests: Collection[str]) -> int:
        """How many runs may share these tests."""
        testmap = self.forks.testmap
        seconds = sum(order.cost(testmap, test) for test in tests if test not in self._company)
        return 1 if self._tangled(tests) else max(min(int(seconds / _WORTH_SHARING), cores()), 1)

    def _in_company(self, new: set[str]) -> list[ForkJob]:
        """New tests in their place among those that leave state. Only the outcome matters."""
        company = self.forks.testmap.company(each_entry=True) if new else ()
        listed = self.forks.collect(self.forks.context.head).facts["tests"] if company else []
        only = [test for test in listed if test in new or test in company]
        while only and only[-1] not in new:
            only.pop()
        return [{"only": only}] if len(only) > len(new) else []

    def _surprise(self, results: Results, tests: list[str]) -> str:
        for test, result in results.tests.items():
            was = self.before.tests.get(test)
            worse = was and how_worse(self.forks.context.change, test, was, result)
            if worse or result.status not in (was and was.status, "passed"):
                return f"{test} {result.status} in a narrowed run"
        if results.problem:
            return "a narrowed run did not finish"
        for test in set(tests) - results.tests.keys():
            if not named(results.tests, function_of(test)):
                return f"{test} did not run"
        return ""

    def _leak(self, runs: list[PytestRun], jobs: list[ForkJob], tests: list[str]) -> str:
        """What the tests now leave behind, where one that was not run could meet it."""
        testmap = self.forks.testmap
        written = self.forks.runner.working_copy.disturbed()
        if leaked := written.difference(*(testmap.writes.get(test, ()) for test in tests)):
            return f"the tests now write {min(leaked)}"
        states = (testmap.unexplained(run.events.other.get("state", ()), tests) for run in runs)
        if not (left := [(job, new) for job, new in zip(jobs, states, strict=True) if new]):
            return ""
        # The same tests on the old code show whether this state is the change's doing.
        twins = [job | {"only": testmap.leaving(job["only"])} for job, _ in left]
        for (_, new), twin in zip(left, self.forks.run(testmap.tree, twins), strict=True):
            if differing := new.difference(twin.events.other.get("state", ())):
                name = min(differing).split()[0].replace(":", ".").lstrip(".")
                return f"the tests now leave {name} otherwise"
        return ""
