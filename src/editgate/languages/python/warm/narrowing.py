"""Running only the tests that a change can reach, and telling whether that was enough."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from editgate.checks.compare.old_failures import how_worse
from editgate.checks.ids import align, function_of, named
from editgate.checks.results import Results, TestResult
from editgate.languages.python.events import PytestRun
from editgate.languages.python.warm import order
from editgate.languages.python.warm.collector import Collector
from editgate.languages.python.warm.forks import ForkJob, Forks, joined
from editgate.languages.python.warm.reach import Reach

_FIRST_LOOK = 0.2  # of the suite's time
_MOST = 0.8  # of the suite's time
_WORTH_IT = 0.5  # seconds


@dataclass
class NarrowedRun:
    forks: Forks
    found: Reach
    before: Results
    failed: Counter[str]  # how often each test has caught a change
    _company: Collection[str] = ()
    _collector: Collector | None = None  # of the change, if that had to be imported

    def run(self, *, final: bool, look_first: bool) -> tuple[Results, str]:
        """The results, and why they cannot speak for the other tests, if they cannot.

        A run that is not `final`, or cannot be, is at most a first look for the likeliest failure.
        """
        testmap, context, found = self.forks.testmap, self.forks.context, self.found
        if not (final or look_first):
            return Results(), "every test was asked for"
        tests = self._within_reach(final)
        why = found.unsure or ("" if final else "every test was asked for")
        if not why and self._dearer_than_all(tests):
            why = "most of them are within reach"
        if not why and found.reimport:
            why = self._early_leak(tests)
        final = not why
        self._company = self._company if final else ()
        ranked = self._ranked(tests, final=final) if final or look_first else []
        if not ranked:
            seen = self._collector.events if self._collector else self.before
            return Results(broken=seen.broken, skipped_files=seen.skipped_files), why
        jobs = self._jobs(ranked, watch_state=final)
        if final and not testmap.writes:  # or two runs could meet in a file
            jobs += self._in_company(found.new_tests)
        runs = self.forks.run(context.head, jobs)
        results = self._as_named_before(joined(runs), runs[0].collected)
        return results, why or self._surprise(results, ranked) or self._leak(runs, jobs, ranked)

    def _dearer_than_all(self, tests: set[str]) -> bool:
        """Their state has to be watched, and may take a second run, on the old code, to judge."""
        testmap = self.forks.testmap
        runs = [*tests, *(testmap.leaving(tests) if testmap.mingled else ())]
        seconds = sum(order.cost(testmap, test) + testmap.watching for test in runs)
        whole = testmap.seconds + 2 * order.OVERHEAD * len(testmap.tests)  # with their collection
        return seconds / self._lanes(tests) > max(_MOST * whole, _WORTH_IT)

    def _as_named_before(self, results: Results, collected: Sequence[str]) -> Results:
        """An id may hold the time of day, and only the whole list tells whose place it takes."""
        if results.tests.keys() <= self.before.tests.keys():
            return results
        listed = Results(dict.fromkeys(collected, TestResult("skipped")))
        aligned = align(self.before, listed, self.forks.context.change.paths)
        names = dict(zip(listed.tests, aligned.tests, strict=True))
        return replace(results, tests={names.get(t, t): r for t, r in results.tests.items()})

    def _within_reach(self, final: bool) -> set[str]:
        context, found = self.forks.context, self.found
        if found.reimport and not found.unsure:
            self._collector = self.forks.compare(found, context.head, lambda: self._wanted(final))
        for test in found.gone - self.before.tests.keys():
            if named(self.before.tests, function_of(test)):  # its id may hold the time of day
                found.doubt(f"{function_of(test)} has lost rows")
        return self._chosen(final)

    def _wanted(self, final: bool) -> set[str]:
        """All that may have to run, as far as that is known before the tests are collected."""
        testmap, found = self.forks.testmap, self.found
        if found.unsure or not final:
            return set(self._ranked(self._chosen(False), final=False))
        may_add_tests = any(
            named(testmap.tests, path) or not testmap.tree.read(path) for path in found.differences
        )
        company = testmap.company(None if may_add_tests else found.new_names)
        return self._chosen(final) | (company if may_add_tests or found.new_names else set())

    def _ranked(self, tests: set[str], *, final: bool) -> list[str]:
        """If it is not `final`, just those for a first look."""
        testmap, found = self.forks.testmap, self.found
        if not final:
            tests = tests | (testmap.touching(found.paths) if found.unsure else set())
            tests = tests & testmap.independent - found.gone
        ranked = order.likeliest_first(testmap, found, tests, self.failed)
        return ranked if final else order.within(testmap, ranked, testmap.seconds * _FIRST_LOOK)

    def _chosen(self, final: bool) -> set[str]:
        testmap, context, found = self.forks.testmap, self.forks.context, self.found
        tests, new = found.tests(testmap), found.new_tests and testmap.writes
        # New code may meet what an earlier test leaves, so it takes its place among those.
        if final and tests and (new or found.new_names):
            self._company = testmap.company(None if new else found.new_names) - found.gone
            tests |= self._company
        tests.update(test for name in context.must_pass for test in named(testmap.tests, name))
        # What is carried over must hold for this base too.
        if testmap.tree.id != context.base.id:
            tests.update(
                test
                for test, result in self.before.tests.items()
                if test not in testmap.tests or testmap.tests[test].status != result.status
            )
        return tests - found.gone

    def _jobs(self, ranked: list[str], *, watch_state: bool) -> list[ForkJob]:
        testmap = self.forks.testmap
        own = [test for test in ranked if test not in self._company]
        shares = order.lanes(testmap, own, self._lanes(ranked)) or [[]]
        lanes = [[*share, *self._company] for share in shares]
        reordered = not (self._company or testmap.tangled(ranked))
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

    def _lanes(self, tests: Collection[str]) -> int:
        return order.lanes_for(self.forks.testmap, tests, in_each=self._company)

    def _in_company(self, new: set[str]) -> list[ForkJob]:
        """New tests in their place among those that leave state. Only the outcome matters."""
        company = self.forks.testmap.company(None) - self.found.gone if new else set()
        head = self.forks.context.head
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

    def _leak(self, runs: list[PytestRun], jobs: list[ForkJob], tests: list[str]) -> str:
        """What the tests now leave behind, where one that was not run could meet it."""
        testmap = self.forks.testmap
        copy = self.forks.runner.working_copy
        for path in sorted(copy.disturbed()):
            kinds = ("write", "touch") if copy.is_right(path) else ("write",)
            if testmap.marked(f"{kind}:{path}" for kind in kinds).isdisjoint(tests):
                return f"the tests now write {path}"
        states = (testmap.unexplained(run.events.other.get("state", ()), tests) for run in runs)
        if not (left := [(job, new) for job, new in zip(jobs, states, strict=True) if new]):
            return ""
        # The same tests on the old code show whether this state is the change's doing.
        twins = [job | {"only": testmap.leaving(job["only"])} for job, _ in left]
        differing = set[str]().union(*(new for _, new in left))
        # Where each test's state is its own, the old code would hardly tell another story.
        if testmap.mingled or not self._takes_long(t for twin in twins for t in twin["only"]):
            seen = (
                run.events.other.get("state", ()) for run in self.forks.run(testmap.tree, twins)
            )
            differing = {
                line
                for (_, new), old in zip(left, seen, strict=True)
                for line in new.difference(old)
            }
        name = min(differing, default=" ").partition(" ")[0].replace(":", ".").lstrip(".")
        return name and f"the tests now leave {name} otherwise"

    def _takes_long(self, tests: Iterable[str]) -> bool:
        return sum(order.cost(self.forks.testmap, test) for test in tests) > _WORTH_IT

    def _early_leak(self, tests: set[str]) -> str:
        """A few tests can show that all have to run, before most have been run for nothing."""
        testmap = self.forks.testmap
        few = list(testmap.company(()) & tests - self.found.gone)
        if testmap.mingled or not few or not self._takes_long(tests) or self._takes_long(few):
            return ""
        runs = self.forks.run(self.forks.context.head, jobs := [{"only": few, "state": True}])
        return "" if self._surprise(runs[0].results, few) else self._leak(runs, jobs, few)
