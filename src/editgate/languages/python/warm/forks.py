"""Running tests of a tree in the warm runner, by the quickest way that is sound."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from editgate.checks.context import CheckContext
from editgate.checks.results import Results
from editgate.languages.python.coverage import Probes
from editgate.languages.python.events import PytestRun
from editgate.languages.python.warm import order
from editgate.languages.python.warm.imported import compare_import
from editgate.languages.python.warm.pipe import Unavailable
from editgate.languages.python.warm.reach import reach, swaps
from editgate.languages.python.warm.runner import Collector, Limits, Runner
from editgate.languages.python.warm.testmap import TestMap
from editgate.workspace import Tree

ForkJob = dict[str, Any]

CHEAP_SUITE = 0.03  # seconds: below this, running everything costs no more than choosing
WORTH_SPREADING = 1.0
_MOST_CORES = 8


def cores() -> int:
    return min(os.cpu_count() or 1, _MOST_CORES)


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

    def collect(self, tree: Tree) -> Collector:
        collector = self.runner.collect(tree, self._limits, probes := self._probes_for(tree))
        self.probed += collector.events.probed if probes else []
        return collector

    def _probes_for(self, tree: Tree) -> Probes | None:
        return self.probes if tree is self.context.head else None

    def _run(self, collector: Collector, tree: Tree, jobs: Sequence[ForkJob]) -> list[PytestRun]:
        probes = self._probes_for(tree)
        runs = self.runner.run(collector, tree, jobs, self._limits, probes=probes)
        self.probed += [log for run in runs for log in run.events.probed]
        return runs

    def state(self, tree: Tree) -> dict[str, Any]:
        return self.runner.state(self.collect(tree), self._limits)

    def run(self, tree: Tree, jobs: Sequence[ForkJob]) -> list[PytestRun]:
        """Swap the code into a process that has collected already, or else import it afresh."""
        if chosen := self._swappable(tree):
            collector, patch = chosen
            try:
                patched = [job | {"swaps": patch} for job in jobs]
                return self._run(collector, tree, patched)
            except Unavailable:
                if not patch:
                    raise
        return self._run(self.collect(tree), tree, jobs)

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
        collector = self.collect(tree)
        if len(groups := self._shards(tree, collector.facts["tests"])) > 1:
            jobs = [{"only": group, "state": True, "stop_on": stop_on} for group in groups]
            runs = self._run(collector, tree, jobs)
            if self._as_if_in_order(runs):
                return PytestRun(joined(runs), runs[0].events), len(runs)
        elif self.runner.spread:
            raise Unavailable("the project spreads its tests itself")
        job = {"only": None, "stop_on": stop_on}
        return self._run(collector, tree, [job])[0], 1

    def _shards(self, tree: Tree, tests: list[str]) -> list[list[str]]:
        testmap = self.testmap
        if not testmap.stateless or testmap.seconds <= WORTH_SPREADING or cores() == 1:
            return [tests]
        found = reach(testmap, tree)
        if found.reimport and not found.unsure:
            compare_import(found, testmap, tree, self.state(tree))
        reached = found.tests(testmap)
        return [tests] if found.unsure else order.shards(testmap, tests, reached, cores())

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
        runner, testmap, base = self.runner, self.testmap, self.context.base
        probes = self._probes_for(tree)
        watched = probes.lines if probes else {}
        for collector in runner.collectors:
            if probes in (None, collector.probes) and not collector.tree.differences(tree):
                return collector, {}
        # What runs at import is known for the map's tree, and for those that import as it does.
        if not reach(testmap, tree).quiet:
            return None
        for collector in reversed(runner.collectors):
            patch = swaps(collector.tree, tree, collector.facts["rigid"], watched)
            if patch is not None and reach(testmap, collector.tree).quiet:
                return collector, patch
        # Collecting the base rather than the change serves the next edits too.
        rigid = {path for collector in runner.collectors for path in collector.facts["rigid"]}
        fits = swaps(base, tree, rigid, watched) is not None and reach(testmap, base).quiet
        if fits and not runner.why_not(base):
            collector = self.collect(base)
            if (patch := swaps(base, tree, collector.facts["rigid"], watched)) is not None:
                return collector, patch
        return None


def joined(runs: Sequence[PytestRun]) -> Results:
    """Runs that went side by side. One that stops at a failure ends the others, blamelessly."""
    rows = [row for run in runs for row in run.results.tests.items()]
    tests = dict(rows) | {test: result for test, result in rows if result.status != "passed"}
    stopped = (run for run in runs if run.events.stopped)
    unfinished = (run for run in runs if run.results.problem)
    return replace((next(stopped, None) or next(unfinished, runs[0])).results, tests=tests)
