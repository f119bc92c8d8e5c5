"""Keeping the map up with the repository, in the background."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from threading import Condition, Event, RLock, Thread

from editgate.change import Change
from editgate.checks.context import CheckContext
from editgate.checks.results import Results
from editgate.errors import Cancelled, EditgateError, UsageError
from editgate.languages.python.cold import run_cold
from editgate.languages.python.interpreter import interpreter
from editgate.languages.python.outline import outline
from editgate.languages.python.warm.audit import Audit
from editgate.languages.python.warm.collector import Limits
from editgate.languages.python.warm.pipe import GaveUp, Unavailable
from editgate.languages.python.warm.reach import Reach
from editgate.languages.python.warm.recording import Recording, differing
from editgate.languages.python.warm.runner import Runner
from editgate.languages.python.warm.testmap import BLIND, Footprint, TestMap
from editgate.policy.checks import CheckSpec
from editgate.workspace import Tree
from editgate.workspace.objects import MissingObject

_STEPS, _LEAST_STEP = 10, 50  # in which checks gain from a map that is being made
_FORMAT = 4  # a map that lacks some kind of mark would leave tests out


class MapUpdater:
    def __init__(
        self, context: CheckContext, spec: CheckSpec, for_checks: Runner, in_use: RLock
    ) -> None:
        """`for_checks` is the runner that checks use, while they hold `in_use`."""
        self._resources, self._spec, self._python = context.resources, spec, interpreter(context)
        self._for_checks, self._in_use = for_checks, in_use
        self._runner = Runner(self._resources, spec)
        self._changed = Condition()
        self._wanted: Tree | None = None
        self._latest: tuple[str, str] | None = None
        self._busy = False
        self._closed = Event()
        self._superseded = Event()
        self._needed = Event()  # the checks' runner, by a check
        self._checks = 0  # that are under way
        self._stored_map: TestMap | None = None
        self._thread = Thread(target=self._work, daemon=True, name="editgate-map")
        self.audit = Audit(self._resources)
        self.progress: Callable[[str], None] = lambda _: None
        self.map: TestMap | None = None
        self.problem = ""  # why there is no map
        self._thread.start()

    def follow(self, tree: Tree, *, again: bool = False) -> None:
        with self._changed:
            if again or self._latest != (tree.id, self._resources.environment):
                self._wanted, self._latest = tree, (tree.id, self._resources.environment)
                self._superseded.set()
                self._changed.notify_all()

    def wait(self) -> None:
        with self._changed:
            self._changed.wait_for(
                lambda: not (self._wanted or self._busy) or self._closed.is_set()
            )

    def close(self) -> None:
        with self._changed:
            self._closed.set()
            self._needed.set()
            self._superseded.set()
            self._changed.notify_all()
        self._thread.join()
        self._runner.close()
        with suppress(OSError, MissingObject):
            self._store()

    @contextmanager
    def stepping_aside(self) -> Iterator[None]:
        """Round a check's use of the runner, and the pauses in it."""
        with self._changed:
            self._checks += 1
            self._needed.set()
        try:
            yield
        finally:
            with self._changed:
                self._checks -= 1
                self._changed.notify_all()

    def forget(self) -> None:
        """Drop the map, also the one on disk, so that the next is made from nothing."""
        self.map = None
        self._resources.cache.put(self._key, {})

    def _work(self) -> None:
        while True:
            with self._changed:
                self._busy = False
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._wanted or self._closed.is_set())
                if self._closed.is_set() or not (tree := self._wanted):
                    return
                self._wanted, self._busy = None, True
                self._superseded.clear()
            try:
                try:
                    self._update(tree)
                except MissingObject:
                    self.forget()
                    self._runner.stop()
                    with self._in_use:
                        self._for_checks.stop()
                    self._update(tree)
                self.problem = ""
            except Cancelled:
                pass
            except Exception as error:  # without a map, checks are only slower
                expected = isinstance(error, Unavailable | GaveUp | EditgateError | OSError)
                self.map = None
                self.problem = str(error) if expected else f"editgate failed: {error!r}"
                self.problem = self.problem or "the suite took too long to collect"
                self._runner.stop()

    def _update(self, tree: Tree) -> None:
        old = self.map or self._stored()
        if old and old.environment != self._resources.environment:
            self.map = old = None
        if old and old.tree.id == tree.id and old.finished:
            self._publish(old)
            self._get_ready()
            return
        try:
            self._record(tree, old, preload=not old or old.preloads)
        except Unavailable:
            if old:
                raise
            self._record(tree, None, preload=False)  # some modules must not be imported early

    def _record(self, tree: Tree, old: TestMap | None, *, preload: bool) -> None:
        resources, limits = self._resources, self._limits(self._closed)
        guess = None if resources.recall(self._spec, tree) else self.audit.guessed(tree)
        cold = None if guess else resources.threads.submit(self._cold_results, tree)
        try:
            if cold and (resources.policy.sandbox.network or not resources.sandbox.mounts):
                cold.result()  # the two could meet in a server
            python, environment = self._python, resources.environment
            with Recording(
                self._runner, tree, limits, environment, python, preload, self.progress
            ) as recording:
                found = recording.start(old, defer=not old or bool(old.units))
                results = cold.result() if cold else None
                if old and not found.unsure and (expected := guess or results):
                    self._mend(recording, old, found, expected, guessed=bool(guess))
                else:
                    self._make(recording, old, found, results or self._cold_results(tree))
        finally:
            if cold:
                cold.result()  # its failure is the one to tell of
        assert self.map
        self.map = replace(self.map, finished=True).prepare()
        self._store()

    def _mend(
        self, recording: Recording, old: TestMap, found: Reach, results: Results, *, guessed: bool
    ) -> None:
        """Record what a change has reached. That is quick, and all after it can wait."""
        results = recording.named(results)
        stale = found.tests(old).union(recording.tests - old.tests.keys()) & set(recording.tests)
        run = recording.together(old, stale)
        self._publish(recording.sketch(results, old, run, stale))
        testmap = self._refine(recording, results)
        later = recording.with_order(testmap, run).in_suite
        self.map = testmap = replace(testmap, in_suite=testmap.in_suite | later).prepare()
        run = recording.in_order()
        if run.results.problem or list(run.results.tests) != recording.tests:
            cold = self._cold_results(recording.tree)
            self._make(recording, None, recording.start(None, defer=True), cold)
            return
        unlike = set(differing(results, run.results))
        if surprises := unlike - testmap.fragile - testmap.marked([BLIND]):
            results = recording.named(self._cold_results(recording.tree))
            sketch = recording.sketch(results, testmap, run, surprises)
            self.map = replace(sketch, fragile=recording.fragile(run, results)).prepare()
            testmap = self._refine(recording, results)
        elif guessed and not (unlike or testmap.fragile):
            self._resources.keep(self._spec, recording.tree, run.results)
        self.map = recording.with_order(testmap, run)

    def _make(self, recording: Recording, old: TestMap | None, found: Reach, cold: Results) -> None:
        """Run the whole suite, to see what is still true of an older map, if there is one."""
        if not recording.deferred_rightly(cold):
            recording.start(None, defer=False)
            old = None
        recording.checked, results = True, recording.named(cold)
        run = recording.in_order()
        stale = recording.outdated(old, found.tests(old), run) if old else set(recording.tests)
        sketch = recording.sketch(results, old, run, stale)
        self._resources.history.passed(run.results.having("passed"))
        fragile, kept = recording.fragile(run, results), frozenset(sketch.tests) - stale
        sketch = replace(sketch, fragile=fragile, presumed=kept)
        self._publish(sketch, measure_noise=not old)
        self.map = recording.with_order(self._refine(recording, results), run)

    def _refine(self, recording: Recording, results: Results) -> TestMap:
        """Record the rough tests one by one. The map is of use already, so this gives way."""
        self._get_ready()
        testmap = self.map
        assert testmap
        recording.limits = self._limits(self._superseded)
        rough = {test: testmap.tests[test] for test in testmap.rough}
        done: dict[str, Footprint] = {}

        def so_far() -> TestMap:
            left = testmap.rough.difference(done)
            presumed = testmap.presumed.difference(done)
            return replace(
                testmap, tests=testmap.tests | done, rough=left, presumed=presumed
            ).prepare()

        try:
            for test, footprint in recording.footprints(results, rough):
                done[test] = footprint
                self.progress(f"mapping the tests: {len(done)} of {len(rough)}")
                if len(done) % max(len(rough) // _STEPS, _LEAST_STEP) == 0:
                    self.map = so_far()
                with self._in_use:  # wait while a check is running tests
                    pass
        finally:
            self.map = so_far()
            self._resources.history.passed(self.map.independent.intersection(done))
        return self.map

    def _publish(self, testmap: TestMap, *, measure_noise: bool = False) -> None:
        runner, limits = self._for_checks, self._limits(self._closed)
        if self.map is None or runner.why_not(testmap.tree) or runner.lacks(testmap.preloadable):
            with self._in_use:
                runner.start(testmap.tree, self._python.executable, limits)
                runner.preload(testmap.preloadable, limits)
                runner.compile_ahead(testmap.patterns, limits)
                runner.collect(testmap.tree, limits)  # it holds all later ones against this one
                runner.opened.watch()
        if measure_noise:
            with self._in_use:
                other = runner.pause(testmap.tree, limits, None, defer=bool(testmap.units))
                runner.drop(other)
            noisy = {title for title, _ in other.facts["digests"].items() ^ testmap.digests.items()}
            testmap = replace(testmap, noisy=frozenset(noisy))
        for source in testmap.sources.values():
            outline(source)  # so that no check has to parse a whole file
        self.map = testmap.prepare()

    def _get_ready(self) -> None:
        """Collect the map's tree for the next edits to be swapped into, unless a check comes."""
        runner, limits = self._for_checks, self._limits(self._needed)
        with self._changed:
            self._changed.wait_for(lambda: not self._checks or self._superseded.is_set())
            if self._superseded.is_set():
                return
            self._needed.clear()
        with self._in_use, suppress(Cancelled, Unavailable, GaveUp):
            if self.map:
                runner.home = self.map.tree
                runner.compile_ahead(self.map.patterns, limits)
                runner.get_ready(ready := runner.collect(self.map.tree, limits), limits)
                for older in [one for one in runner.collectors if one is not ready]:
                    runner.drop(older)
                runner.opened.take()  # the map speaks for all that has run so far

    def _cold_results(self, tree: Tree) -> Results:
        if (results := self._resources.recall(self._spec, tree)) is None:
            with self._resources.working_copy() as copy:
                context = CheckContext(self._resources, copy, tree, Change(), cancel=self._closed)
                self._python = interpreter(context)
                results = run_cold(context, self._spec, tree).results
                self.audit.check(tree, results, lambda: run_cold(context, self._spec, tree).results)
            if results.problem:
                raise Unavailable(f"the test run {results.problem.splitlines()[0]}")
            self._resources.keep(self._spec, tree, results)
        return results

    def _store(self) -> None:
        if self.map and self.map is not self._stored_map:
            self._resources.cache.put(self._key, self.map.to_json())
            self._stored_map = self.map

    def _limits(self, cancel: Event) -> Limits:
        return Limits(self._resources.policy.sandbox.timeout, cancel)

    def _stored(self) -> TestMap | None:
        with suppress(UsageError, KeyError, TypeError, ValueError):
            if data := self._resources.cache.find(self._key):
                self._stored_map = TestMap.from_json(data, self._resources.repo)
                return self._stored_map
        return None

    @property
    def _key(self) -> str:
        about = ("map", _FORMAT, self._resources.environment, self._spec.model_dump_json())
        return hashlib.sha256(ascii(about).encode()).hexdigest()
