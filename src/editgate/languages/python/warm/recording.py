"""Recording the map: each test from a fresh start, so that no cache hides what it needs."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from editgate.checks.ids import align, file_of
from editgate.checks.results import Results, TestResult
from editgate.languages.python.events import Events, PytestRun
from editgate.languages.python.interpreter import Python
from editgate.languages.python.outline import outline
from editgate.languages.python.warm import order
from editgate.languages.python.warm.collector import Collector, Limits
from editgate.languages.python.warm.forks import ForkJob, joined
from editgate.languages.python.warm.imported import compare_import
from editgate.languages.python.warm.pipe import Unavailable
from editgate.languages.python.warm.reach import Reach, reach
from editgate.languages.python.warm.runner import Runner
from editgate.languages.python.warm.testmap import BLIND, Footprint, TestMap, by_unit
from editgate.workspace import Tree

_BYTECODE = re.compile(r"__pycache__/([^/.]+)\.[^/]*$")
_MOST_FRAGILE = 0.2
_MOST_AT_A_TIME, _LEAST_FOR_A_CORE = 40, 10  # tests
_TIDIES = "tidies"
_MADE_ONCE = ("import:", "word:")  # Python remembers imports, and annotations that were text
_CACHEABLE = ("fn:", "top:", "file:", "load:", "import:", "name", "member", "word:", "reads:")


@dataclass
class Recording:
    """One pass over one tree."""

    runner: Runner
    tree: Tree
    limits: Limits
    environment: str
    python: Python
    preload: bool
    progress: Callable[[str], None]
    checked: bool = False  # whether its tests are known to be those of a usual run
    _patterns: list[Any] = field(default_factory=list)  # as of the last run in order
    _names: dict[str, str | None] = field(default_factory=dict)

    def __enter__(self) -> "Recording":
        if self.runner.why_not(self.tree) or not self.preload:
            self._restart()
        self.runner.working_copy.show(self.tree)
        self.runner.ending = ""
        if self.python.compiled:  # or bytecode is kept outside the copy, and imports go unseen
            self.runner.opened.watch()
        return self

    def __exit__(self, *_: object) -> None:
        self._drop_collectors()
        self.runner.opened.close()

    def start(self, old: TestMap | None, *, defer: bool) -> Reach:
        """Import the tree, and collect what has to be recorded.

        Returns the reach of what has changed since `old`. If that is unsure, all is collected.
        """
        self.runner.compile_ahead(old.patterns if old else (), self.limits)
        self._import(defer)
        if self.preload and self.runner.lacks(self._first.facts["imported"]):
            self._restart()  # or all that a new library does at import would count as the project's
            self._import(defer)
        self.state = dict(self._first.facts)
        self._at_import = self._marks(self.state["marks"], self._opened())
        found = reach(old, self.tree) if old else Reach(unsure="there is no map")

        def resume(units: set[str]) -> dict[str, str]:
            only = None
            if old and not found.unsure:
                rough = old.reached(set(), old.rough)
                only = {*units, *found.tests(old), *rough}
            self.runner.resume(self._first, only, self.limits)
            self._at_collection = self._marks(self._first.facts["marks"], self._opened())
            self._at_collection |= old.at_collection if old and only is not None else frozenset()
            return dict(self._first.facts["set_ups"])

        if old and not found.unsure:
            self.set_ups = compare_import(found, old, self.tree, self.state, resume)
        else:
            self.set_ups = resume(set())
        if found.unsure:
            self._first: Collector = self._collector(self.set_ups)  # its ids are the ones to keep
            self.set_ups = self._first.facts["set_ups"]
        self.tests = list(self.set_ups)
        return found

    def deferred_rightly(self, cold: Results) -> bool:
        """Whether the tests are those of a usual run, unit by unit in the units' order."""
        rows, units = by_unit(self.tests), self.state["units"]
        in_turn = [test for unit in units for test in rows.get(unit, ())]
        return not units or in_turn == self.tests == list(self.named(cold).tests)

    def _restart(self) -> None:
        self.runner.start(self.tree, self.python.executable, self.limits)
        first = self.runner.collect(self.tree, self.limits)
        if self.preload:
            self.runner.preload(first.facts["imported"], self.limits)

    def _import(self, defer: bool) -> None:
        self._drop_collectors()
        self._opened()
        self._first = self.runner.pause(self.tree, self.limits, None, defer=defer, record=True)

    def _drop_collectors(self) -> None:
        while self.runner.collectors:
            self.runner.drop(self.runner.collectors[0])

    def _collector(self, tests: Collection[str] | None) -> Collector:
        if self._first.holds(tests):
            return self._first
        collector = self.runner.collect(self.tree, self.limits, record=True)
        self._opened()
        return collector

    def named(self, results: Results) -> Results:
        """Results of another process, under the ids that this one gave its tests."""
        ours = Results(dict.fromkeys(self.tests, next(iter(results.tests.values()), None)))  # type: ignore[arg-type]
        return align(ours, results, ())

    def in_order(self, *, record: bool = True) -> PytestRun:
        self.progress("running the suite in order")
        run = self._run([{"only": None, "record": record, "words": True, "state": record}])[0]
        self._patterns = run.events.other.get("patterns", self._patterns)
        return replace(run, results=self.named(run.results))

    def fragile(self, run: PytestRun, cold: Results) -> frozenset[str]:
        """The tests that a fork does not run as a new process does."""
        if run.results.problem or differing(cold, run.results):
            run = self.in_order(record=False)  # the profiler may be to blame
        tests = differing(cold, run.results)
        if run.results.problem or len(tests) > len(self.tests) * _MOST_FRAGILE:
            raise Unavailable("the suite cannot be forked: it gives other results")
        return frozenset(tests)

    def together(self, old: TestMap, tests: set[str]) -> PytestRun:
        """These tests, recorded in as few processes as there are cores for them."""
        lanes = order.lanes(old, list(tests), order.lanes_for(old, tests)) or [[]]
        runs = self._run([{"only": lane, "record": True, "words": True} for lane in lanes])
        events = Events(marks={test: raw for run in runs for test, raw in run.events.marks.items()})
        words = (run.events.other.get("library_words", ()) for run in runs)
        events.other["library_words"] = set().union(*words)
        return PytestRun(joined(runs), events)

    def outdated(self, old: TestMap, reached: set[str], run: PytestRun) -> set[str]:
        """The tests to record again after a change whose reach is unsure, by a run of them all.

        If those out of reach do nothing new, they are as they were, unless a cache serves them
        what a test that does do something new has made.
        """
        seen = {test: self._marks(raw, set()) for test, raw in run.events.marks.items()}
        ran = {test: {m for m in marks if m.startswith("fn:")} for test, marks in seen.items()}
        known = {test: old.tests[test] for test in seen if test in old.tests}
        new = {test for test in seen if test not in known or _gains(old, known[test], seen[test])}
        new.update(test for test in known if known[test].status != run.results.status(test))
        if run.results.problem or (new & known.keys()) - reached - old.rough:
            return set(self.tests)
        made = {mark for test in new for mark in ran[test]}
        served = {test for test in known if not made.isdisjoint(known[test].marks - ran[test])}
        return reached | new | served | (set(self.tests) - seen.keys())

    def sketch(
        self, expected: Results, old: TestMap | None, run: PytestRun, stale: set[str]
    ) -> TestMap:
        """The older map brought to this tree. The `stale` tests are rough, as the run saw them."""
        known, opened = old.tests if old else {}, self._opened_by_run
        tests = {test: known[test] for test in self.tests if test in known}
        stale, shared = stale & set(self.tests), set(self._marks((), opened))
        for test in stale:
            raw = run.events.marks.get(test, [BLIND])
            marks = self._marks(raw, opened if "spawn" in raw else set())
            shared.update(mark for mark in self._marks(raw, set()) if mark.startswith(_CACHEABLE))
            got, wanted = run.results.tests.get(test), expected.tests.get(test)
            was = known.get(test) or Footprint("", 0.0, frozenset())
            marks |= was.marks | (
                {BLIND} if not got or got.status != (wanted or got).status else set()
            )
            result = wanted or got or TestResult("failed")
            tests[test] = replace(was, status=result.status, seconds=result.seconds, marks=marks)
        for test in (run.events.marks.keys() & tests.keys()) - stale:
            if more := self._marks(run.events.marks[test], set()) - tests[test].marks:
                more -= old.in_suite if old else set()
                tests[test] = replace(tests[test], marks=tests[test].marks | more)
        still = (old.rough if old else frozenset()) & tests.keys() - stale
        old = old or TestMap(self.tree, self.environment)
        return replace(
            old,
            tree=self.tree,
            tests={test: tests[test] for test in self.tests},
            at_import=self._at_import | self._at_collection,
            at_collection=self._at_collection,
            digests=self.state["digests"],
            units=self.state["units"],
            set_ups=self.set_ups,
            modules=self.state["modules"],
            imported=list(dict.fromkeys([*self.runner.preloaded, *self._first.facts["imported"]])),
            patterns=self._patterns or old.patterns,
            sees_children=self.runner.opened.watching,
            rough=still | stale,
            rough_marks=frozenset(shared.union(old.rough_marks if still else ())),
            ending=self.runner.ending or old.ending,
            library_words=old.library_words.union(run.events.other.get("library_words", ())),
            preloads=self.preload,
            finished=False,
        )

    def footprints(
        self, expected: Results, rough: dict[str, Footprint]
    ) -> Iterator[tuple[str, Footprint]]:
        left = {test: number for number, test in enumerate(self.tests) if test in rough}
        # Files and processes are watched from outside, where it cannot be told whose they are.
        outside = {mark for one in rough.values() for mark in one.marks if mark.startswith("file:")}
        outside = {mark for mark in outside if self.tree.read(mark[5:])} | {"spawn", BLIND}
        plain = [test for test in left if outside.isdisjoint(rough[test].marks)]
        for test, footprint in self._shared(plain, expected):
            # An id that holds the time of day can bring all the rows of its function along.
            if left.pop(test, None) is not None:
                yield test, footprint
        for test, number in left.items():
            yield test, self._footprint(number, expected)

    def _shared(self, tests: list[str], expected: Results) -> Iterator[tuple[str, Footprint]]:
        """Last test first: whatever an unseen cache hides then shows in the run in order."""
        count = max(min(order.cores(), len(tests) // _LEAST_FOR_A_CORE), 1)
        lanes = [tests[::-1][n::count] for n in range(count)]
        patterns = self._patterns
        while lanes := [lane for lane in lanes if lane]:
            job: ForkJob = {"reordered": True, "record": True, "state": True, "apart": True}
            job["patterns"], patterns = patterns, []  # the collector keeps them
            runs = self._run([job | {"only": lane[:_MOST_AT_A_TIME]} for lane in lanes])
            for lane, run in zip(lanes, runs, strict=True):
                del lane[: len(run.events.left) or 1]
            if self._marks((), self._opened_by_run) or self.runner.working_copy.disturbed():
                continue
            for run in (run for run in runs if not run.results.problem):
                yield from self._apart(run, expected)

    def _apart(self, run: PytestRun, expected: Results) -> Iterator[tuple[str, Footprint]]:
        once: set[str] = set()
        for test, left in run.events.left.items():
            marks = self._marks(run.events.marks[test], set())
            once.update(mark for mark in marks if mark.startswith(_MADE_ONCE))
            got, wanted = run.results.tests.get(test), expected.tests.get(test)
            if got and wanted and got.status == wanted.status and "spawn" not in marks:
                yield test, Footprint(got.status, wanted.seconds, marks | once, (), tuple(left))

    def with_order(self, testmap: TestMap, run: PytestRun) -> TestMap:
        """Add what tests do only when others have run before them."""
        in_suite: set[str] = set()
        for test, raw in run.events.marks.items():
            footprint = testmap.tests.get(test)
            if footprint and BLIND not in footprint.marks:
                in_suite |= self._marks(raw, set()) - footprint.marks
        # A finder lists its folder again whenever that has changed, which says nothing of a test.
        in_suite = {mark for mark in in_suite if mark.startswith(("fn:", "file:"))}
        tidiers = frozenset(test for test, raw in run.events.marks.items() if _TIDIES in raw)
        return replace(
            testmap,
            in_suite=frozenset(in_suite),
            tidiers=tidiers,
            patterns=self._patterns or testmap.patterns,
            watching=run.events.other.get("watching", 0) / (len(run.events.marks) or 1),
            mingled=bool(testmap.unexplained(run.events.other.get("state", ()), testmap.tests)),
        )

    def _footprint(self, number: int, expected: Results) -> Footprint:
        test = self.tests[number]
        wanted = expected.tests.get(test)
        for needs in self._companies(number):
            job = {"only": [*needs, test], "record": True, "state": True}
            (run,) = self._run([job])
            opened, got = self._opened_by_run, run.results.tests.get(test)
            if got and not run.results.problem and (not wanted or got.status == wanted.status):
                raw = [mark for marks in run.events.marks.values() for mark in marks]
                copy = self.runner.working_copy
                writes = {
                    f"{'touch' if copy.is_right(p) else 'write'}:{p}" for p in copy.disturbed()
                }
                marks = self._marks(raw, opened) | writes
                state = tuple(run.events.other.get("state", ()))
                return Footprint(got.status, (wanted or got).seconds, marks, (*needs,), state)
            if wanted and not needs and self._status_unrecorded(test) == wanted.status:
                # Such as a test with a time limit, which the profiler makes it miss.
                return Footprint(wanted.status, wanted.seconds, frozenset([BLIND]), (), ())
        status, seconds = (wanted.status, wanted.seconds) if wanted else ("failed", 0.0)
        return Footprint(status, seconds, frozenset([BLIND]), (*self.tests[:number],), ())

    def _status_unrecorded(self, test: str) -> str:
        (run,) = self._run([{"only": [test]}])
        return "" if run.results.problem else run.results.status(test)

    def _run(self, jobs: list[ForkJob]) -> list[PytestRun]:
        if any(job["only"] is None for job in jobs):
            collector = self._collector(self.tests if self.checked else None)
        else:
            collector = self._collector([test for job in jobs for test in job["only"]])
        self._opened()
        runs = self.runner.run(collector, self.tree, jobs, self._slower)
        self._opened_by_run = self._opened()
        return runs

    def _companies(self, number: int) -> Iterator[list[str]]:
        """Alone; else after the tests before it in its file; else after all before it."""
        yield []
        before, file = self.tests[:number], file_of(self.tests[number])
        if neighbours := [test for test in before if file_of(test) == file]:
            yield neighbours
        if before != neighbours:
            yield before

    @property
    def _slower(self) -> Limits:
        return replace(self.limits, seconds=self.limits.seconds * 3)

    def _opened(self) -> set[str] | None:
        """The paths that any process has opened since the last call, if that can be known."""
        return self.runner.opened.take()

    def _marks(self, raw: Iterable[str], opened: set[str] | None) -> frozenset[str]:
        marks = {name for mark in raw if (name := self._name(mark))}
        if opened is None:
            unseen = "spawn" in marks or self.runner.opened.watching
            return frozenset(marks | {BLIND} if unseen else marks)
        for path in opened:
            source = _BYTECODE.sub(r"\1.py", path)
            # In this process, the profiler knows more of Python files and the audit of folders.
            if "spawn" in marks or (not source.endswith(".py") and self.tree.read(source)):
                marks.add(f"file:{source or '.'}")
        return frozenset(marks)

    def _name(self, mark: str) -> str | None:
        """Functions are known by name, which lasts when lines move."""
        if mark not in self._names:
            self._names[mark] = None if "__pycache__" in mark or mark == _TIDIES else mark
            if mark.startswith("call:"):
                path, _, line = mark[5:].rpartition(":")
                parsed = (file := self.tree.read(path)) and outline(file.data)
                function = parsed.at(int(line)) if parsed else None
                self._names[mark] = f"fn:{path}:{function.name}" if function else f"top:{path}"
        return self._names[mark]


def _gains(old: TestMap, was: Footprint, marks: frozenset[str]) -> bool:
    return any(
        m.startswith(("fn:", "file:", "spawn", BLIND)) for m in marks - was.marks - old.in_suite
    )


def differing(first: Results, second: Results) -> list[str]:
    """The tests of the first whose status in the second is another, or none."""
    return [
        test
        for test, result in first.tests.items()
        if test not in second.tests or second.tests[test].status != result.status
    ]
