"""Recording the map: each test from a fresh start, so that no cache hides what it needs."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from editgate.checks.ids import align, file_of
from editgate.checks.results import Results, TestResult
from editgate.languages.python.events import PytestRun
from editgate.languages.python.outline import outline
from editgate.languages.python.warm.imported import compare_import
from editgate.languages.python.warm.pipe import Unavailable
from editgate.languages.python.warm.reach import reach
from editgate.languages.python.warm.runner import Limits, Runner
from editgate.languages.python.warm.testmap import BLIND, Footprint, TestMap
from editgate.workspace import Tree
from editgate.workspace.watch import Watcher

_BYTECODE = re.compile(r"__pycache__/([^/.]+)\.[^/]*$")
_MOST_FRAGILE = 0.2
_MOST_IN_A_FORK = 50
_MADE_ONCE = ("import:", "word:")  # Python remembers imports, and annotations that were text
_CACHEABLE = ("fn:", "top:", "file:", "load:", "import:", "name", "member", "word:", "reads:")


@dataclass
class Recording:
    """One pass over one tree."""

    runner: Runner
    tree: Tree
    limits: Limits
    environment: str
    watch_opens: bool  # not where bytecode is kept outside the copy: imports would go unseen
    progress: Callable[[str], None]
    _opens: Watcher | None = None
    _names: dict[str, str | None] = field(default_factory=dict)

    def __enter__(self) -> "Recording":
        while self.runner.collectors:
            self.runner.drop(self.runner.collectors[0])
        folder, self.runner.ending = self.runner.working_copy.show(self.tree), ""
        if self.watch_opens:
            self._opens = Watcher.start(folder, lambda _: False, opens=True)
        try:
            self._opened()
            self.collector = self.runner.collect(self.tree, self.limits, record=True)
            self._at_import = self._marks(self.collector.facts["marks"], self._opened())
            self.state = self.runner.state(self.collector, self.limits)
        except BaseException:
            self.__exit__()
            raise
        self.tests: list[str] = list(dict.fromkeys(self.collector.facts["tests"]))
        return self

    def __exit__(self, *_: object) -> None:
        if self._opens:
            self._opens.close()

    def stale(self, old: TestMap | None) -> set[str] | None:
        """The tests whose footprints in an older map no longer hold; None for all."""
        if old is None:
            return None
        found = reach(old, self.tree)
        if found.reimport and not found.unsure:
            compare_import(found, old, self.tree, self.state)
        if found.unsure:
            return None
        return (found.tests(old) & set(self.tests)) | set(self.tests) - old.tests.keys()

    def named(self, results: Results) -> Results:
        """Results of another process, under the ids that this one gave its tests."""
        ours = Results(dict.fromkeys(self.tests, next(iter(results.tests.values()), None)))  # type: ignore[arg-type]
        return align(ours, results, ())

    def in_order(self, *, record: bool = True) -> PytestRun:
        self.progress("running the suite in order")
        if record:
            return self._recorded({"only": None, "record": True, "words": True})
        return self.runner.run(self.collector, self.tree, [{"only": None}], self._slower)[0]

    def fragile(self, run: PytestRun, cold: Results) -> frozenset[str]:
        """The tests that a fork does not run as a new process does."""
        if run.results.problem or differing(cold, run.results):
            run = self.in_order(record=False)  # the profiler may be to blame
        tests = differing(cold, run.results)
        if run.results.problem or len(tests) > len(self.tests) * _MOST_FRAGILE:
            raise Unavailable("the suite cannot be forked: it gives other results")
        return frozenset(tests)

    def together(self, tests: set[str]) -> PytestRun:
        """One recorded run of these tests."""
        return self._recorded({"only": list(tests), "record": True, "words": True})

    def sketch(self, expected: Results, old: TestMap | None, run: PytestRun) -> TestMap:
        """The older map brought to this tree, with the tests of a recorded run as rough."""
        known, opened = old.tests if old else {}, self._opened_by_run
        tests = {test: known[test] for test in self.tests if test in known}
        shared = set(self._marks((), opened))
        for test, raw in run.events.marks.items():
            marks = self._marks(raw, opened if "spawn" in raw else set())
            shared.update(mark for mark in self._marks(raw, set()) if mark.startswith(_CACHEABLE))
            got, wanted = run.results.tests.get(test), expected.tests.get(test)
            was = known.get(test) or Footprint("", 0.0, frozenset())
            marks |= was.marks | (
                {BLIND} if not got or got.status != (wanted or got).status else set()
            )
            result = wanted or got or TestResult("failed")
            tests[test] = replace(was, status=result.status, seconds=result.seconds, marks=marks)
        still = (old.rough if old else frozenset()) & tests.keys() - run.events.marks.keys()
        unseen = set(self.tests) - run.events.marks.keys() if run.results.problem else set()
        tests |= dict.fromkeys(unseen, Footprint("failed", 0.0, frozenset([BLIND])))
        return TestMap(
            self.tree,
            self.environment,
            {test: tests[test] for test in self.tests},
            self._at_import,
            old.in_suite if old else frozenset(),
            old.fragile if old else frozenset(),
            self.state["digests"],
            old.noisy if old else frozenset(),
            list(dict.fromkeys([*self.runner.preloaded, *self.state["imported"]])),
            self._opens is not None,
            frozenset({*still, *run.events.marks, *unseen}),
            frozenset(shared.union(old.rough_marks if old and still else ())),
            self.runner.ending or (old.ending if old else ""),
            frozenset(run.events.other.get("library_words", ())).union(
                old.library_words if old else ()
            ),
            self.state["set_ups"],
            self.state["modules"],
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
            del left[test]
            yield test, footprint
        for test, number in left.items():
            yield test, self._footprint(number, expected)

    def _shared(self, tests: list[str], expected: Results) -> Iterator[tuple[str, Footprint]]:
        """Last test first: whatever an unseen cache hides then shows in the run in order."""
        while group := tests[::-1][:_MOST_IN_A_FORK]:
            job = {"only": group, "reordered": True, "record": True, "state": True, "apart": True}
            run = self._recorded(job)
            del tests[-(len(run.events.left) or 1) :]
            seen_outside = self._marks((), self._opened_by_run)
            if run.results.problem or seen_outside or self.runner.working_copy.disturbed():
                continue
            once: set[str] = set()
            for test in filter(run.events.left.__contains__, group):
                marks = self._marks(run.events.marks[test], set())
                once.update(mark for mark in marks if mark.startswith(_MADE_ONCE))
                got, wanted = run.results.tests.get(test), expected.tests.get(test)
                if got and wanted and got.status == wanted.status and "spawn" not in marks:
                    state = tuple(run.events.left[test])
                    yield test, Footprint(got.status, wanted.seconds, marks | once, (), state)

    def with_order(self, testmap: TestMap, run: PytestRun, fragile: frozenset[str]) -> TestMap:
        """Add what tests do only when others have run before them."""
        in_suite: set[str] = set()
        for test, raw in run.events.marks.items():
            footprint = testmap.tests.get(test)
            if footprint and BLIND not in footprint.marks:
                in_suite |= self._marks(raw, set()) - footprint.marks
        # A finder lists its folder again whenever that has changed, which says nothing of a test.
        in_suite = {mark for mark in in_suite if mark.startswith(("fn:", "file:"))}
        return replace(testmap, in_suite=frozenset(in_suite), fragile=fragile)

    def _footprint(self, number: int, expected: Results) -> Footprint:
        test = self.tests[number]
        wanted = expected.tests.get(test)
        for needs in self._companies(number):
            job = {"only": [*needs, test], "record": True, "state": True}
            run = self._recorded(job)
            opened, got = self._opened_by_run, run.results.tests.get(test)
            if got and not run.results.problem and (not wanted or got.status == wanted.status):
                raw = [mark for marks in run.events.marks.values() for mark in marks]
                writes = {f"write:{path}" for path in self.runner.working_copy.disturbed()}
                marks = self._marks(raw, opened) | writes
                state = tuple(run.events.other.get("state", ()))
                return Footprint(got.status, (wanted or got).seconds, marks, (*needs,), state)
        status, seconds = (wanted.status, wanted.seconds) if wanted else ("failed", 0.0)
        return Footprint(status, seconds, frozenset([BLIND]), (*self.tests[:number],))

    def _recorded(self, job: dict[str, object]) -> PytestRun:
        (run,) = self.runner.run(self.collector, self.tree, [job], self._slower, self._opened)
        self._opened_by_run = self._opened()
        return run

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
        opened = self._opens.changes() if self._opens else None
        if self._opens and opened is None:
            self._opens.close()
            folder = self.runner.working_copy.view.copy
            self._opens = Watcher.start(folder, lambda _: False, opens=True)
        return opened

    def _marks(self, raw: Iterable[str], opened: set[str] | None) -> frozenset[str]:
        marks = {name for mark in raw if (name := self._name(mark))}
        if opened is None:
            return frozenset(marks | {BLIND} if "spawn" in marks or self._opens else marks)
        for path in opened:
            source = _BYTECODE.sub(r"\1.py", path)
            # In this process, the profiler knows more of Python files and the audit of folders.
            if "spawn" in marks or (not source.endswith(".py") and self.tree.read(source)):
                marks.add(f"file:{source or '.'}")
        return frozenset(marks)

    def _name(self, mark: str) -> str | None:
        """Functions are known by name, which lasts when lines move."""
        if mark not in self._names:
            self._names[mark] = None if "__pycache__" in mark else mark
            if mark.startswith("call:"):
                path, _, line = mark[5:].rpartition(":")
                parsed = (file := self.tree.read(path)) and outline(file.data)
                function = parsed.at(int(line)) if parsed else None
                self._names[mark] = f"fn:{path}:{function.name}" if function else f"top:{path}"
        return self._names[mark]


def differing(first: Results, second: Results) -> list[str]:
    """The tests of the first whose status in the second is another, or none."""
    return [
        test
        for test, result in first.tests.items()
        if test not in second.tests or second.tests[test].status != result.status
    ]
