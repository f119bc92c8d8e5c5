"""One pytest suite, kept warm: it runs tests in forks, choosing them by the map."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from threading import RLock

from editgate.checks.base import TestRun
from editgate.checks.context import CheckContext
from editgate.checks.ids import named
from editgate.checks.results import Results
from editgate.languages.python.cold import run_cold
from editgate.languages.python.warm.forks import Forks
from editgate.languages.python.warm.map_updater import MapUpdater
from editgate.languages.python.warm.narrowing import NarrowedRun
from editgate.languages.python.warm.pipe import GaveUp, Unavailable
from editgate.languages.python.warm.reach import Reach, reach
from editgate.languages.python.warm.runner import Runner
from editgate.policy.checks import CheckSpec
from editgate.workspace import Tree
from editgate.workspace.objects import MissingObject

_QUEUE_SECONDS = 2


class MappedRunner:
    """Its methods raise `Unavailable` for whatever needs a cold run."""

    def __init__(self, spec: CheckSpec, context: CheckContext) -> None:
        self.spec, self.resources = spec, context.resources
        self.runner = Runner(self.resources, spec, record=False)
        self._lock = RLock()  # held while a check uses the runner
        self.updater = MapUpdater(context, spec, self.runner, self._lock)
        self._failed: Counter[str] = Counter()

    def follow(self, tree: Tree) -> None:
        self.updater.follow(tree)

    def close(self) -> None:
        self.updater.close()
        with self._lock:
            self.runner.close()

    @contextmanager
    def _forks(self, context: CheckContext, tree: Tree) -> Iterator[Forks]:
        testmap = self.updater.map
        if testmap is None:
            raise Unavailable(self.updater.problem or "the map of tests is not ready")
        if not self._lock.acquire(timeout=_QUEUE_SECONDS):
            raise Unavailable("the warm runner is busy")
        try:
            if why := self.runner.why_not(tree):
                raise Unavailable(why)
            self.runner.home, self.runner.ending = testmap.tree, testmap.ending
            yield Forks(self.runner, testmap, context)
        except MissingObject:
            self.runner.stop()
            self.updater.forget()
            raise Unavailable("git no longer has the files that were mapped") from None
        except GaveUp:
            raise Unavailable("collecting the tests took too long") from None
        finally:
            self._lock.release()
            if not self.runner.alive:
                self.updater.follow(context.base, again=True)

    def run(self, context: CheckContext, tree: Tree, only: Sequence[str] | None) -> Results:
        with self._forks(context, tree) as forks:
            if only is None:
                return forks.whole(tree)[0].results
            if any(named(forks.testmap.fragile, name) for name in only if forks.testmap.fragile):
                raise Unavailable("some tests cannot be forked")
            return forks.run(tree, [{"only": list(only)}])[0].results

    def baseline(self, context: CheckContext) -> Results | None:
        """The base's results as a narrowed run left them, where that is good enough."""
        guess = self.updater.guessed(context.base) if context.depth == "affected" else None
        return guess[0] if guess else None

    def test_runs(self, context: CheckContext, before: Results) -> Iterator[TestRun]:
        head, results, why = context.head, None, "they are too quick to choose among"
        with self._forks(context, head) as forks:
            testmap = forks.testmap
            if forks.cheap and context.depth == "affected" and not testmap.fragile:
                results = (
                    self.resources.recall(self.spec, head)
                    or forks.run(head, [{"only": None}])[0].results
                )
            elif not forks.cheap:
                results, why = NarrowedRun(forks, self._reach(forks), before, self._failed).run()
            ending = self.runner.ending
        # Passes stand in for a rerun only if they were seen on this very base.
        alone = (
            testmap.independent - testmap.rough
            if testmap.tree.id == context.base.id
            else frozenset()
        )
        if ending:  # the forks can find a failure, but only a whole process can pass
            if results:
                yield TestRun(results, "first", "the likeliest first", independent=alone)
            raise Unavailable(ending)
        if results and forks.cheap:  # perhaps with swapped code, so `full` must not take it over
            if not results.problem:
                self.updater.guess(head, results, context.change.paths)
            yield TestRun(results, why=why, independent=alone)
            return
        if results and not why:
            carried = replace(before, tests=before.tests | results.tests)
            self.updater.guess(head, carried, context.change.paths)
            yield TestRun(results, "affected", "the others cannot reach the change")
            return
        if results:
            self._failed.update(results.having("failed"))
            yield TestRun(results, "first", "the likeliest first", independent=alone)
        if (results := self.resources.recall(self.spec, head)) is not None:
            yield TestRun(results, why="this tree was tested before")
            return
        required = [test for name in context.must_pass for test in named(before.tests, name)]
        for stop_on in (before.having("passed") + required, []):
            with self._forks(context, head) as forks:
                run, cores = forks.whole(head, stop_on)
            if not run.events.stopped:
                break
            yield TestRun(run.results, "first", "stopped at a failure", True, alone)
        self.updater.audit(head, run.results, lambda: run_cold(context, self.spec, head)[0])
        self.resources.keep(self.spec, head, run.results)
        notes = [why if context.depth == "affected" else "", f"on {cores} cores" * (cores > 1)]
        yield TestRun(run.results, why=", ".join(filter(None, notes)), independent=alone)

    def _reach(self, forks: Forks) -> Reach:
        found = reach(forks.testmap, forks.context.head)
        for path in set(found.paths) & self.updater.misses.keys():
            missed = self.updater.misses[path][0]
            found.doubt(f"a narrowed run for {path} once missed a failure of {missed}")
        return found
