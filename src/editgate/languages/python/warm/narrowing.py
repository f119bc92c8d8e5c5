"""Running only the tests that a change can reach, and telling whether that was enough."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from editgate.checks.compare.old_failures import how_worse
from editgate.checks.ids import align, file_of, function_of, named
from editgate.checks.results import Results, TestResult
from editgate.languages.python.warm import order
from editgate.languages.python.warm.collector import Collector
from editgate.languages.python.warm.forks import ForkJob, Forks, joined
from editgate.languages.python.warm.leaks import leak
from editgate.languages.python.warm.reach import Reach

_FIRST_LOOK = 0.08  # of the suite's time; a failure that it finds comes early in it
_MOST = 0.8  # of the suite's time
_QUICKLY_COLLECTED = 2000  # tests, which take about as long to collect as to import
_MOST_ARE_REACHED = "most of them are within reach"


@dataclass
class NarrowedRun:
    forks: Forks
    found: Reach
    before: Results
    failed: Counter[str]  # how often each test has caught a change
    _collector: Collector | None = None  # of the change, if that had to be imported

    def run(self, *, final: bool, look_first: bool) -> tuple[Results, str]:
        """The results, and why they cannot speak for the other tests, if they cannot.

        A run that is not `final`, or cannot be, is at most a first look for the likeliest failure.
        """
        testmap, context, found = self.forks.testmap, self.forks.context, self.found
        if not (final or look_first):
            return Results(), "every test was asked for"
        # Importing the change can only add to the tests.
        if final and found.reimport and self._dearer_than_all(self._chosen(), set()):
            found.doubt(_MOST_ARE_REACHED)
        self._import(final)
        company = self._company() if final else set()
        tests = self._chosen() | company
        why = found.unsure or ("" if final else "every test was asked for")
        if not why and self._dearer_than_all(tests, company):
            why = _MOST_ARE_REACHED
        if not why and found.reimport:
            why = self._early_leak(tests)
        if why:
            company, ranked = set(), self._first_look(tests) if look_first else []
        else:
            ranked = order.likeliest_first(testmap, found, tests, self.failed)
        if not ranked:
            seen = self._collector.events if self._collector else self.before
            return Results(broken=seen.broken, skipped_files=seen.skipped_files), why
        jobs = self._jobs(ranked, company, watch_state=not why)
        if not (why or testmap.writes):  # or two runs could meet in a file
            jobs += self._new_tests_in_their_place()
        # Then the first look and the whole run after it can share one import.
        quickly = why == _MOST_ARE_REACHED and len(testmap.tests) < _QUICKLY_COLLECTED
        runs = self.forks.run(context.head, jobs, collect_all=quickly)
        results = self._as_named_before(joined(runs), runs[0].collected)
        if why := why or self._surprise(results, ranked):
            return results, why
        return results, leak(self.forks, runs, jobs, ranked)

    def _dearer_than_all(self, tests: set[str], company: set[str]) -> bool:
        """Their state has to be watched, and may take a second run, on the old code, to judge."""
        testmap = self.forks.testmap
        runs = [*tests, *(testmap.leaving(tests) if testmap.mingled else ())]
        seconds = sum(order.cost(testmap, test) + testmap.watching for test in runs)
        whole = testmap.seconds + 2 * order.OVERHEAD * len(testmap.tests)  # with their collection
        lanes = order.lanes_for(testmap, tests, in_each=company)
        return seconds / lanes > max(_MOST * whole, order.LONG)

    def _as_named_before(self, results: Results, collected: Sequence[str]) -> Results:
        """An id may hold the time of day, and only the whole list tells whose place it takes."""
        if results.tests.keys() <= self.before.tests.keys():
            return results
        listed = Results(dict.fromkeys(collected, TestResult("skipped")))
        aligned = align(self.before, listed, self.forks.context.change.paths)
        names = dict(zip(listed.tests, aligned.tests, strict=True))
        return replace(results, tests={names.get(t, t): r for t, r in results.tests.items()})

    def _import(self, final: bool) -> None:
        """Complete the reach with what only importing the change can show."""
        context, found = self.forks.context, self.found
        if found.reimport and not found.unsure:
            self._collector = self.forks.compare(found, context.head, lambda: self._wanted(final))
        for test in found.gone - self.before.tests.keys():
            if named(self.before.tests, function_of(test)):  # its id may hold the time of day
                found.doubt(f"{function_of(test)} has lost rows")

    def _wanted(self, final: bool) -> set[str]:
        """All that may have to run, as far as that is known before the tests are collected."""
        testmap, found = self.forks.testmap, self.found
        if found.unsure or not final:
            return set(self._first_look(self._chosen()))
        files = [
            p for p in found.differences if named(testmap.tests, p) or not testmap.tree.read(p)
        ]
        return (
            self._chosen() | self._company() | (self._met_by_new_tests(files) if files else set())
        )

    def _first_look(self, tests: set[str]) -> list[str]:
        testmap, found = self.forks.testmap, self.found
        tests = tests | (testmap.touching(found.paths) if found.unsure else set())
        tests = tests & testmap.independent - found.gone
        ranked = order.likeliest_first(testmap, found, tests, self.failed)
        return order.within(testmap, ranked, testmap.seconds * _FIRST_LOOK)

    def _chosen(self) -> set[str]:
        testmap, context, found = self.forks.testmap, self.forks.context, self.found
        tests = found.tests(testmap)
        tests.update(test for name in context.must_pass for test in named(testmap.tests, name))
        # What is carried over must hold for this base too.
        if testmap.tree.id != context.base.id:
            tests.update(
                test
                for test, result in self.before.tests.items()
                if test not in testmap.tests or testmap.tests[test].status != result.status
            )
        return tests - found.gone

    def _company(self) -> set[str]:
        """New code may meet what an earlier test leaves, so every run has such tests in it."""
        testmap, found = self.forks.testmap, self.found
        if found.new_tests and testmap.writes:
            return testmap.company(None) - found.gone
        reached = found.new_names and found.tests(testmap)
        return testmap.company(found.new_names) - found.gone if reached else set()

    def _met_by_new_tests(self, files: Collection[str]) -> set[str]:
        """The tests whose state a new test in one of these files could find."""
        testmap = self.forks.testmap
        rows = [named(testmap.tests, path) for path in files]
        company = testmap.company(None) - self.found.gone
        # Nobody knows where a new file's tests go, or any where a plugin sorts them.
        if not (testmap.units and all(rows)):
            return company
        last = max(testmap.position[test] for row in rows for test in row)
        return {test for test in company if testmap.position[test] <= last}

    def _jobs(self, ranked: list[str], company: set[str], *, watch_state: bool) -> list[ForkJob]:
        testmap = self.forks.testmap
        own = [test for test in ranked if test not in company]
        shares = order.lanes(testmap, own, order.lanes_for(testmap, ranked, in_each=company))
        reordered = not (company or testmap.tangled(ranked))
        all_known = not self.found.unmapped  # or a new test may have come between any two
        blamable = testmap.independent & self.before.tests.keys()
        return [
            {
                "only": lane,
                "reordered": reordered,
                "state": watch_state,
                "adjoining": order.adjoining(testmap, lane, reordered) if all_known else [],
                "stop_on": [test for test in lane if test in blamable],
            }
            for lane in ([*share, *company] for share in shares or [[]])
        ]

    def _new_tests_in_their_place(self) -> list[ForkJob]:
        """Among those that leave state. Only the outcome matters, so nothing is watched."""
        new, head = self.found.new_tests, self.forks.context.head
        company = self._met_by_new_tests({*map(file_of, new)}) if new else set()
        listed = self.forks.collect(head, company | new).facts["tests"] if company else []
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

    def _early_leak(self, tests: set[str]) -> str:
        """A few tests can show that all have to run, before most have been run for nothing."""
        testmap = self.forks.testmap
        few = list(testmap.company(()) & tests - self.found.gone)
        worth_it = order.takes_long(testmap, tests) and not order.takes_long(testmap, few)
        if testmap.mingled or not few or not worth_it:
            return ""
        runs = self.forks.run(self.forks.context.head, jobs := [{"only": few, "state": True}])
        return "" if self._surprise(runs[0].results, few) else leak(self.forks, runs, jobs, few)
