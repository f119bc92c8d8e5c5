"""The warm runner's processes, as editgate drives them. One thread uses it at a time."""

import itertools
import json
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from threading import Event, Thread
from typing import Any

from editgate.checks.reports import read_report
from editgate.checks.resources import Resources
from editgate.checks.results import Results
from editgate.errors import Cancelled, CheckError
from editgate.languages.python.coverage import Probes, upset_by_probes
from editgate.languages.python.events import Events, PytestRun
from editgate.languages.python.inside.editgate_runner.names import ancestry
from editgate.languages.python.interpreter import INSIDE
from editgate.languages.python.warm.collector import Collector, Limits
from editgate.languages.python.warm.opened import OpenedFiles
from editgate.languages.python.warm.pipe import GaveUp, Pipe, Unavailable, Unstarted
from editgate.languages.python.warm.preloaded import Preloaded
from editgate.policy.checks import CheckSpec
from editgate.sandbox.base import Command, Completed
from editgate.workspace import Tree, disk

# What pytest itself imports on the first failure.
_FOR_FAILURES = ["difflib", "pygments.lexers.python", "pygments.lexers.diff", "unittest"]
_KEPT_COLLECTORS = 3
_PROMPTLY = 10  # seconds for what takes milliseconds


class Runner:
    def __init__(self, resources: Resources, spec: CheckSpec) -> None:
        self._resources = resources
        self.spec = spec
        self._numbers = itertools.count()
        self._thread: Thread | None = None
        self.ending = ""  # why a run since this was last cleared could fail after its last test
        self.home: Tree | None = None  # the tree whose collector is worth keeping
        self.working_copy = resources.new_copy()
        self.working_copy.watch = True
        self.opened = OpenedFiles(self.working_copy.view.copy)
        self.collectors: list[Collector] = []  # the one used last is last

    @property
    def alive(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def start(self, tree: Tree, python: str, limits: Limits) -> None:
        self.stop()
        self._tree, self._environment = tree, self._resources.environment
        self._git = self.working_copy.wants_git(tree)
        self._written: set[str] | None = None
        scratch, places = self.working_copy.view.scratch, self.working_copy.places
        for stale in scratch.glob("warm-*"):
            disk.remove(stale)
        self._pipe, self._stop = Pipe(scratch / "warm-root"), Event()
        request: dict[str, Any] = {"root": str(places.root), "args": self.spec.args}
        request["network"] = self._resources.policy.sandbox.network
        request |= {"serve": self._inside("warm-root"), "report": self._inside("warm-root.jsonl")}
        disk.publish(scratch / "warm-root.json", json.dumps(request).encode())
        argv = [python, str(INSIDE / "launch.py"), self._inside("warm-root.json")]
        command = self.working_copy.prepare(
            tree, Command(argv, self.spec.cwd, self.spec.variables, cancel=self._stop)
        )

        def serve() -> None:
            with suppress(CheckError, OSError):  # the next request finds it gone
                self._resources.sandbox.run(self.working_copy.view, command)

        self._thread = Thread(target=serve, daemon=True, name="editgate-warm")
        self._thread.start()
        self.preload(_FOR_FAILURES, limits)
        self._pipe.connected()
        self.preloaded: Sequence[str] = ()  # for the project's sake
        self._patterns: Sequence[Any] = ()
        self.spread = False  # whether the project runs its tests on several cores

    def preload(self, modules: Sequence[str], limits: Limits) -> None:
        self.working_copy.show(self._tree)
        self.preloaded = modules
        try:
            loaded = self._ask(self._pipe, {"preload": modules}, limits)
        except (GaveUp, Cancelled):
            self.stop()
            raise
        self._loaded = Preloaded(self._tree, set(loaded["modules"]), set(loaded["files"]))
        if loaded["threads"] > 1:
            self.stop()
            raise Unavailable("a module that it imports starts a thread")

    def compile_ahead(self, patterns: Sequence[Any], limits: Limits) -> None:
        """Regular expressions, for all later collectors."""
        if patterns and patterns != self._patterns:
            self._ask(self._pipe, {"patterns": patterns}, Limits(limits.seconds))
            self._patterns = patterns

    def why_not(self, tree: Tree) -> str:
        """Why a fork cannot stand in for a new process on this tree; empty if it can."""
        if not self.alive:
            return "the warm runner is not running"
        if self._resources.environment != self._environment:
            return "the environment has changed"
        if not self._git and self.working_copy.wants_git(tree):
            return "a test now asks git"
        return self._loaded.why_not(tree)

    def lacks(self, modules: Iterable[str]) -> bool:
        """Whether any of these is of a third party's package that was not preloaded."""
        known = {name.partition(".")[0] for name in self.preloaded} | sys.stdlib_module_names
        return not known.issuperset(name.partition(".")[0] for name in modules)

    def collectors_of(self, tree: Tree, probes: Probes | None) -> Iterator[Collector]:
        """Those for exactly this tree, with these probes if any are given."""
        fitting = (c for c in self.collectors[::-1] if probes in (None, c.probes))
        for collector in (c for c in fitting if not c.tree.differences(tree)):
            self.ending = self.ending or collector.facts["ending"]
            yield collector

    def collect(
        self,
        tree: Tree,
        limits: Limits,
        probes: Probes | None = None,
        *,
        only: Collection[str] | None = None,
        record: bool = False,
    ) -> Collector:
        """A collector that has these tests. With `only`, a new one may lack all others."""
        for collector in self.collectors_of(tree, probes):
            if collector.holds(only):
                return collector
        request = {"record": record, "defer": only is not None, "pause": False}
        collector = self._fork(tree, limits, probes, request | {"only": only and list(only)})
        if only is not None:
            collector.only, collector.as_usual = {ancestry(test)[-1] for test in only}, False
        return collector

    def pause(
        self,
        tree: Tree,
        limits: Limits,
        probes: Probes | None,
        *,
        defer: bool,
        record: bool = False,
        plain: Collection[str] = (),
    ) -> Collector:
        """A collector that has described what the import left, and waits for `resume`."""
        request = {"record": record, "defer": defer, "pause": True, "plain": list(plain)}
        collector = self._fork(tree, limits, probes, request)
        collector.plain = frozenset(plain)
        collector.paused, collector.as_usual = True, not collector.facts["units"]
        return collector

    def resume(self, collector: Collector, only: Collection[str] | None, limits: Limits) -> None:
        self._clean(collector.tree)
        with self._collecting(collector):
            request = {"only": None if only is None else list(only)}
            collector.facts |= self._ask(collector.pipe, request, limits)
        collector.paused = False
        if only is not None and not collector.as_usual:
            collector.only = {ancestry(test)[-1] for test in only}

    def get_ready(self, collector: Collector, limits: Limits) -> None:
        """Do now what its first swaps would have to wait for."""
        with self._dropping_on_error(collector):
            self._ask(collector.pipe, {"ready": True}, limits)

    def _fork(
        self, tree: Tree, limits: Limits, probes: Probes | None, request: dict[str, Any]
    ) -> Collector:
        while len(self.collectors) >= _KEPT_COLLECTORS:
            self.drop(min(self.collectors, key=self._worth))
        self._clean(tree)
        pipe = Pipe(self.working_copy.view.scratch / f"warm-{next(self._numbers)}")
        self.collectors.append(collector := Collector(tree, 0, pipe, probes))
        with self._collecting(collector):
            request |= {"name": self._inside(pipe.name)} | self._probing(probes, collector.report)
            collector.pid = self._ask(self._pipe, request, Limits(_PROMPTLY))["pid"]
            pipe.connected()
            collector.facts = self._ask(pipe, None, limits)
        return collector

    def _worth(self, collector: Collector) -> int:
        """One that has every test can serve later edits, by swapping."""
        at_home = self.home and not collector.tree.differences(self.home)
        return collector.holds(None) * (2 if at_home else 1)

    @contextmanager
    def _dropping_on_error(self, collector: Collector) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.drop(collector)
            raise

    @contextmanager
    def _collecting(self, collector: Collector) -> Iterator[None]:
        """Round a step of a collector's, after which it must be fit to be forked."""
        with self._dropping_on_error(collector):
            try:
                yield
            except BaseException as error:
                if "unstarted" in (events := self._events(collector.report)).other:
                    raise Unstarted(events.results(Completed(1, "", 0.0))) from error
                raise
            collector.events = self._events(collector.report)
            if upset_by_probes(Results(broken=collector.events.broken)):
                raise Unavailable("its code cannot be probed")
            self.spread = collector.events.other.get("spread", False)
            self.ending = self.ending or collector.facts["ending"]
            if why := collector.facts["unsafe"]:
                raise Unavailable(f"the suite cannot be forked: {why}")
            self._loaded.require_same_libraries(set(collector.facts["files"]))
            # Runs will not find these. Whether that matters is tested for the first tree alone.
            written = self.working_copy.disturbed() | (
                {"a temporary file"} if self.working_copy.sweep() else set()
            )
            self._written = written if self._written is None else self._written
            if new := written - self._written:
                raise Unavailable(f"importing the project now writes {min(new)}")

    def run(
        self,
        collector: Collector,
        tree: Tree,
        jobs: Sequence[dict[str, Any]],
        limits: Limits,
        probes: Probes | None = None,
    ) -> list[PytestRun]:
        """Run jobs side by side, with `tree` on disk."""
        self.collectors.sort(key=lambda other: other is collector)
        self._clean(tree)
        reports = [f"warm-job-{next(self._numbers)}.jsonl" for _ in jobs]
        named = [
            job | {"report": self._inside(report)} | self._probing(probes, report)
            for job, report in zip(jobs, reports, strict=True)
        ]
        timed_out = False
        try:
            try:
                answer = self._ask(collector.pipe, {"jobs": named}, limits)
            except (GaveUp, Cancelled) as error:
                answer, timed_out = self._ask(collector.pipe, {}, Limits(_PROMPTLY)), True
                if isinstance(error, Cancelled):
                    raise
            reported = [self._events(report) for report in reports]
        except Cancelled:
            raise
        except BaseException:
            self.drop(collector)
            raise
        finally:
            for report in reports:
                self._remove(report)
        runs = []
        for events, code in zip(reported, answer["codes"], strict=True):
            if "unswappable" in events.other:
                raise Unavailable(events.other["unswappable"])
            events.broken, events.beside_others = collector.events.broken, len(jobs) > 1
            events.skipped_files = collector.events.skipped_files
            self.ending = self.ending or collector.facts["ending"] or events.other.get("ending", "")
            done = Completed(code, "", 0.0, "timeout" if timed_out and code else None)
            events.probed += collector.events.probed if probes == collector.probes else []
            runs.append(PytestRun(events.results(done), events, collector.facts["tests"]))
            if upset_by_probes(runs[-1].results):
                raise Unavailable("its code cannot be probed")
        return runs

    def drop(self, collector: Collector) -> None:
        self.collectors.remove(collector)
        collector.pipe.close()
        self._remove(collector.report)
        if self.alive and collector.pid:
            with suppress(Unavailable, GaveUp):
                self._ask(self._pipe, {"end": [collector.pid]}, Limits(_PROMPTLY))

    def stop(self) -> None:
        if self._thread:
            self._stop.set()
            while self.collectors:
                self.collectors.pop().pipe.close()
            self._pipe.close()
            self._thread.join()
        self._thread = None

    def close(self) -> None:
        self.stop()
        self.opened.close()
        self.working_copy.close()

    def _clean(self, tree: Tree) -> None:
        with self.opened.looking_away():
            self.working_copy.clean(tree, git=self._git)

    def _inside(self, name: str) -> str:
        return str(self.working_copy.places.scratch / name)

    def _probing(self, probes: Probes | None, report: str) -> dict[str, str]:
        """What a request needs to have these lines watched. Their log lies beside its report."""
        if not probes:
            return {}
        name = f"{report}.lines"
        probes.write(self.working_copy.view.scratch / name, self.working_copy.places.root)
        return {"probes": self._inside(name)}

    def _events(self, name: str) -> Events:
        report = self.working_copy.view.scratch / name
        probed = [read_report(report.with_name(f"{name}.lines")) or b""]
        try:
            return replace(Events.read(read_report(report) or b""), probed=probed)
        except ValueError:
            raise Unavailable("the warm runner's report cannot be read") from None

    def _remove(self, report: str) -> None:
        for name in (report, f"{report}.lines"):
            disk.remove(self.working_copy.view.scratch / name)

    def _ask(self, pipe: Pipe, request: dict[str, Any] | None, limits: Limits) -> dict[str, Any]:
        def cancelled() -> bool:
            return limits.cancel is not None and limits.cancel.is_set()

        try:
            return pipe.ask(request, limits.seconds, lambda: cancelled() or not self.alive)
        except GaveUp:
            if cancelled():
                raise Cancelled("The check was cancelled.") from None
            if not self.alive:
                raise Unavailable("the warm runner died") from None
            raise
