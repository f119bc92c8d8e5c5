"""Running tests of a tree in the warm runner, by the quickest way that is sound."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from editgate.checks.context import CheckContext
from editgate.checks.ids import file_of
from editgate.checks.results import Results
from editgate.languages.python.coverage import Probes
from editgate.languages.python.events import PytestRun
from editgate.languages.python.inside.editgate_runner.names import function_name
from editgate.languages.python.warm import order
from editgate.languages.python.warm.collector import Collector, Limits
from editgate.languages.python.warm.imported import compare_import
from editgate.languages.python.warm.pipe import Unavailable
from editgate.languages.python.warm.reach import Reach, reach, swaps
from editgate.languages.python.warm.runner import Runner
from editgate.languages.python.warm.testmap import TestMap
from editgate.workspace import Tree

ForkJob = dict[str, Any]

CHEAP_SUITE = 0.03  # seconds: below this, running everything costs no more than choosing
WORTH_SPREADING = 1.0


@dataclass
class Forks:
    runner: Runner
    testmap: TestMap
    context: CheckContext
    probes: Probes | None = None  # for runs on the changed code
    probed: list[bytes] = field(default_factory=list)  # the logs of those runs

    @property
    def cheap(self) -> bool:
        return self.testmap.seconds < CHEAP_SUITE

    @property
    def _limits(self) -> Limits:
        return Limits(self.context.limit, self.context.cancel)

    def collect(self, tree: Tree, only: Collection[str] | None = None) -> Collector:
        in_folders = any(
            not file_of(name).endswith(".py") and "::" not in name for name in only or ()
        )
        only = only if self.testmap.units and not in_folders else None
        probes = self._probes_for(tree)
        collector = self.runner.collect(tree, self._limits, probes, only=only)
        self.probed += collector.events.probed if probes else []
        return collector

    def compare(self, found: Reach, tree: Tree, wanted: Callable[[], Iterable[str]]) -> Collector:
        """Import a tree, to complete what it reaches. Its collector gets the `wanted` tests."""
        runner, testmap, probes = self.runner, self.testmap, self._probes_for(tree)
        earlier = (c for c in runner.collectors_of(tree, probes) if c.compared_with is testmap)
        collector = next(earlier, None) or runner.pause(
            tree,
            self._limits,
            probes,
            defer=bool(testmap.units),
            plain=self._idle_tests(found, wanted),
        )

        def resume(units: set[str]) -> dict[str, str]:
            if collector.paused:
                runner.resume(collector, {*units, *wanted()}, self._limits)
            return dict(collector.facts["set_ups"])

        compare_import(found, testmap, tree, collector.facts, resume)
        collector.compared_with = testmap
        self.probed += collector.events.probed if probes else []
        return collector

    def _idle_tests(self, found: Reach, wanted: Callable[[], Iterable[str]]) -> set[str]:
        """The names of the changed files' test functions that are unlikely to be run."""
        testmap, files = self.testmap, found.differences
        rows = [row for unit, row in testmap.rows.items() if file_of(unit) in files]
        if not (rows and testmap.units):
            return set()
        edited = {function.node.name for one in files.values() for function in one.edited}
        return {function_name(t) for row in rows for t in row} - {
            *map(function_name, wanted()),
            *edited,
        }

    def _probes_for(self, tree: Tree) -> Probes | None:
        return self.probes if tree is self.context.head else None

    def _run(self, collector: Collector, tree: Tree, jobs: Sequence[ForkJob]) -> list[PytestRun]:
        probes = self._probes_for(tree)
        runs = self.runner.run(collector, tree, jobs, self._limits, probes=probes)
        self.probed += [log for run in runs for log in run.events.probed]
        return runs

    def run(
        self, tree: Tree, jobs: Sequence[ForkJob], collect_all: bool = False
    ) -> list[PytestRun]:
        """Swap the code into a process that has collected already, or else import it afresh."""
        everything = any(job["only"] is None for job in jobs)
        tests = None if everything else {test for job in jobs for test in job["only"]}
        ready = any(c.holds(tests) for c in self.runner.collectors_of(tree, self._probes_for(tree)))
        if not ready and (chosen := self._swappable(tree)):
            with suppress(Unavailable):
                return self._run(chosen[0], tree, [job | {"swaps": chosen[1]} for job in jobs])
        return self._run(self.collect(tree, None if collect_all else tests), tree, jobs)

    def whole(self, tree: Tree, stop_on: Sequence[str] = ()) -> tuple[PytestRun, int]:
        """Every test, in a process that imported this very tree; and on how many cores."""
        found = None if self.runner.ending else self._whole(tree, stop_on)
        if not found or self.runner.ending:
            raise Unavailable(self.runner.ending)
        return found

    def _whole(self, tree: Tree, stop_on: Sequence[str]) -> tuple[PytestRun, int]:
        testmap = self.testmap
        if testmap.fragile:
            raise Unavailable("some tests cannot be forked")
        reached = self._worth_spreading(tree)
        collector = self.collect(tree)
        tests, cores = collector.facts["tests"], order.cores()
        groups = [] if reached is None else order.shards(testmap, tests, reached, cores)
        if len(groups) > 1:
            jobs = [{"only": group, "state": True, "stop_on": stop_on} for group in groups]
            runs = self._run(collector, tree, jobs)
            if self._as_if_in_order(runs):
                return PytestRun(joined(runs), runs[0].events), len(runs)
        elif self.runner.spread:
            raise Unavailable("the project spreads its tests itself")
        job = {"only": None, "stop_on": stop_on}
        return self._run(collector, tree, [job])[0], 1

    def _worth_spreading(self, tree: Tree) -> set[str] | None:
        """The tests within reach, if the suite may be spread over the cores."""
        testmap = self.testmap
        if not testmap.stateless or testmap.seconds <= WORTH_SPREADING or order.cores() == 1:
            return None
        found = reach(testmap, tree)
        if found.reimport and not found.unsure:
            self.compare(found, tree, tuple)
        return None if found.unsure else found.tests(testmap)

    def _as_if_in_order(self, runs: list[PytestRun]) -> bool:
        """Whether all went as it did before, and no run left anything for a later one to meet."""
        known = self.testmap.tests
        return not (
            any(run.results.problem or run.events.stopped for run in runs)
            or any(run.events.other.get("state") for run in runs[:-1])
            or self.runner.working_copy.disturbed()
            or any(
                result.status not in ("passed", test in known and known[test].status)
                for run in runs
                for test, result in run.results.tests.items()
            )
        )

    def _swappable(self, tree: Tree) -> tuple[Collector, dict[str, Any]] | None:
        probes, testmap = self._probes_for(tree), self.testmap
        # What runs at import is known for the map's tree, and for those that import as it does.
        if not reach(testmap, tree).quiet:
            return None
        for collector in (c for c in reversed(self.runner.collectors) if c.holds(None)):
            patch = swaps(
                collector.tree, tree, collector.facts["rigid"], probes.lines if probes else {}
            )
            if patch is not None and reach(testmap, collector.tree).quiet:
                return collector, patch
        return None


def joined(runs: Sequence[PytestRun]) -> Results:
    """Runs that went side by side. One that stops at a failure ends the others, blamelessly."""
    rows = [row for run in runs for row in run.results.tests.items()]
    tests = dict(rows) | {test: result for test, result in rows if result.status != "passed"}
    stopped = (run for run in runs if run.events.stopped)
    unfinished = (run for run in runs if run.results.problem)
    return replace((next(stopped, None) or next(unfinished, runs[0])).results, tests=tests)
