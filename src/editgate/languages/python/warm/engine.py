"""One pytest suite, kept warm: it runs tests in forks, choosing them by the map."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from threading import RLock

from editgate.checks.base import TestRun
from editgate.checks.context import CheckContext
from editgate.checks.ids import named
from editgate.checks.results import Results
from editgate.languages.python.cold import run_cold
from editgate.languages.python.coverage import Probes
from editgate.languages.python.interpreter import interpreter
from editgate.languages.python.warm.collector import Limits
from editgate.languages.python.warm.forks import Forks
from editgate.languages.python.warm.last_tested import LastTested
from editgate.languages.python.warm.map_updater import MapUpdater
from editgate.languages.python.warm.narrowing import NarrowedRun
from editgate.languages.python.warm.pipe import GaveUp, Unavailable
from editgate.languages.python.warm.reach import Reach, holding, reach
from editgate.languages.python.warm.runner import Runner
from editgate.languages.python.warm.testmap import TestMap
from editgate.policy.checks import CheckSpec
from editgate.workspace import Tree
from editgate.workspace.objects import MissingObject

_QUEUE_SECONDS = 0.3


class MappedRunner:
    """Its methods raise `Unavailable` for whatever needs a cold run."""

    def __init__(self, spec: CheckSpec, context: CheckContext) -> None:
        self.spec, self.resources = spec, context.resources
        self.runner = Runner(self.resources, spec)
        self._lock = RLock()  # held while a check uses the runner
        self.updater = MapUpdater(context, spec, self.runner, self._lock)
        self._spares: list[Runner] = []
        self._failed: Counter[str] = Counter()
        self._last: LastTested | None = None

    def follow(self, tree: Tree) -> None:
        self.updater.follow(tree)

    def close(self) -> None:
        self.updater.close()
        with self._lock:
            self.runner.close()
        while self._spares:
            self._spares.pop().close()

    @contextmanager
    def _runner(self, context: CheckContext, testmap: TestMap) -> Iterator[Runner]:
        """The usual runner or, while another check has that, a spare one."""
        if self._lock.acquire(timeout=_QUEUE_SECONDS):
            try:
                yield self.runner
            finally:
                self._lock.release()
                if not self.runner.alive:
                    self.updater.follow(context.base, again=True)
            return
        try:
            spare = self._spares.pop()
        except IndexError:
            spare = Runner(self.resources, self.spec)
        try:
            if spare.why_not(testmap.tree):
                limits = Limits(context.limit, context.cancel)
                spare.start(testmap.tree, interpreter(context).executable, limits)
                spare.preload(testmap.preloadable, limits)
                spare.compile_ahead(testmap.patterns, limits)
                spare.collect(testmap.tree, limits)
            yield spare
        finally:
            self._spares.append(spare)

    @contextmanager
    def forks(
        self, context: CheckContext, tree: Tree, probes: Probes | None = None
    ) -> Iterator[Forks]:
        testmap = self.updater.map
        if testmap is None:
            raise Unavailable(self.updater.problem or "the map of tests is not ready")
        try:
            with self.updater.stepping_aside(), self._runner(context, testmap) as runner:
                if why := runner.why_not(tree):
                    raise Unavailable(why)
                runner.home, runner.ending = testmap.tree, testmap.ending
                try:
                    yield Forks(runner, testmap, context, probes)
                except MissingObject:
                    runner.stop()
                    raise
        except MissingObject:
            self.updater.forget()
            self.updater.follow(context.base, again=True)
            raise Unavailable("git no longer has the files that were mapped") from None
        except GaveUp:
            raise Unavailable("collecting the tests took too long") from None

    def run(self, context: CheckContext, tree: Tree, only: Sequence[str] | None) -> Results:
        with self.forks(context, tree) as forks:
            if only is None:
                return forks.whole(tree)[0].results
            if any(named(forks.testmap.fragile, name) for name in only if forks.testmap.fragile):
                raise Unavailable("some tests cannot be forked")
            return forks.run(tree, [{"only": list(only)}])[0].results

    def reaching(self, context: CheckContext, tree: Tree) -> list[str] | None:
        with self.forks(context, tree) as forks:
            testmap = forks.testmap
            if testmap.tree.id != context.base.id:
                return None
            found = self._audited(reach(testmap, tree))
            if found.reimport and not found.unsure:
                forks.compare(found, tree, lambda: found.tests(testmap))
        if found.unsure:
            return None
        return sorted(found.tests(testmap) | testmap.company(found.new_names))

    def baseline(self, context: CheckContext) -> Results | None:
        """The base's results as a narrowed run left them, where that is good enough."""
        return self.updater.audit.guessed(context.base) if context.depth == "affected" else None

    def test_runs(
        self,
        context: CheckContext,
        before: Results,
        probes: Probes | None,
        measured: Callable[[Sequence[bytes]], None],
    ) -> Iterator[TestRun]:
        """`measured` is given the probes' logs, once every test that could run them has."""
        head, results, why = context.head, None, "they are too quick to choose among"
        gone: set[str] = set()
        known = self.resources.recall(self.spec, head)
        if known is not None and not probes:
            yield TestRun(known, why="this tree was tested before")
            return
        with self.forks(context, head, probes) as forks:
            testmap, misses = forks.testmap, self.updater.audit.misses
            # What an earlier check of this tree has shown to pass is no likely failure.
            look_first = known is None and not self.updater.audit.guessed(head)
            if forks.cheap and context.depth == "affected" and not testmap.fragile:
                results = forks.run(head, [{"only": None}])[0].results
            elif not forks.cheap and (last := self._last) and last.shows_unread(forks, misses):
                results, why = Results(broken=before.broken, skipped_files=before.skipped_files), ""
                self._last = replace(last, tree_id=head.id)
            elif not forks.cheap:
                final = context.depth == "affected" or known is not None
                narrowed = NarrowedRun(forks, found := self._reach(forks), before, self._failed)
                results, why = narrowed.run(final=final, look_first=look_first)
                gone = found.gone
                if not why:
                    self._last = LastTested.of(forks)
            ending = forks.runner.ending
        # Passes stand in for a rerun only if they were seen on this very base.
        alone = (
            testmap.independent - testmap.rough - testmap.presumed
            if testmap.tree.id == context.base.id
            else frozenset()
        )
        if ending:  # the forks can find a failure, but only a whole process can pass
            if results:
                yield TestRun(results, "first", "the likeliest first", independent=alone)
            raise Unavailable(ending)
        if results and (forks.cheap or not why) and not results.problem:
            measured(forks.probed)
            if known is not None:
                yield TestRun(known, why="this tree was tested before")
                return
            # Perhaps with swapped code, so `full` must not take it over.
            carried = TestRun(results, gone=gone).over(before)
            self.updater.audit.guess(
                head, results if forks.cheap else carried, context.change.paths
            )
        if results and forks.cheap:
            yield TestRun(results, why=why, independent=alone)
        elif results and not why:
            yield TestRun(results, "affected", "the others cannot reach the change", gone=gone)
        else:
            if results:
                self._failed.update(results.having("failed"))
                yield TestRun(results, "first", "the likeliest first", independent=alone)
            why = why if context.depth == "affected" else ""
            yield from self._whole(context, before, probes, measured, why, alone)

    def _whole(
        self,
        context: CheckContext,
        before: Results,
        probes: Probes | None,
        measured: Callable[[Sequence[bytes]], None],
        why: str,
        alone: frozenset[str],
    ) -> Iterator[TestRun]:
        head = context.head
        required = [test for name in context.must_pass for test in named(before.tests, name)]
        for stop_on in (before.having("passed") + required, []):
            with self.forks(context, head, probes) as forks:
                run, cores = forks.whole(head, stop_on)
                if not (run.events.stopped or run.results.problem):
                    self._last = LastTested.of(forks)
            if not run.events.stopped:
                break
            yield TestRun(run.results, "first", "stopped at a failure", True, alone)
        self.updater.audit.check(
            head, run.results, lambda: run_cold(context, self.spec, head).results
        )
        self.resources.keep(self.spec, head, run.results)
        if not run.results.problem:
            measured(forks.probed)
        notes = [why, f"on {cores} cores" * (cores > 1)]
        yield TestRun(run.results, why=", ".join(filter(None, notes)), independent=alone)

    def _reach(self, forks: Forks) -> Reach:
        found = reach(forks.testmap, forks.context.head)
        found.marks |= holding(
            forks.testmap, forks.context, forks.probes.lines if forks.probes else {}
        )
        return self._audited(found)

    def _audited(self, found: Reach) -> Reach:
        for path in set(found.paths) & self.updater.audit.misses.keys():
            missed = self.updater.audit.misses[path][0]
            found.doubt(f"a narrowed run for {path} once missed a failure of {missed}")
        return found
