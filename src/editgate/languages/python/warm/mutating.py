"""Trying mutants in forks of a process that has collected the changed code's tests."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from editgate.checks.context import CheckContext
from editgate.checks.coverage import Coverage
from editgate.checks.ids import align, file_of
from editgate.checks.mutants import Mutant, is_worse, patience
from editgate.checks.results import Results
from editgate.languages.python.cold import run_cold
from editgate.languages.python.warm.collector import Limits
from editgate.languages.python.warm.difference import compare
from editgate.languages.python.warm.order import OVERHEAD
from editgate.languages.python.warm.pipe import GaveUp, Unavailable, Unstarted
from editgate.languages.python.warm.runner import Runner
from editgate.workspace import Tree

_LEADERS = 20
_IMPORT_SECONDS = 30


@dataclass
class ForkedMutants:
    runner: Runner
    context: CheckContext
    sound: Results  # of the change as it is
    coverage: Coverage
    _caught: Counter[str] = field(default_factory=Counter)
    _needy: set[str] = field(default_factory=set)  # they fail without the tests before them

    def noticed_quickly(self, mutant: Mutant) -> bool:
        """Swaps the mutant in, and runs the tests that ran its line."""
        head, tests = self.context.head, self._reaching(mutant)
        original = head.read(mutant.path)
        assert original
        swap = compare(original.data, mutant.file.data).swap
        try:
            if swap and tests and mutant.path not in self._rigid:
                return self._caught_by(tests, {mutant.path: swap})
        except Unavailable:
            pass
        return self._imported(mutant, tests or self.sound.having("passed"))

    def noticed(self, mutant: Mutant, seconds: float) -> bool:
        """A cache may have kept a test from the line, so the others get their turn."""
        tests = self.sound.having("passed")
        if self._seconds(tests) > seconds:
            files = set(map(file_of, self._reaching(mutant)))
            tests = [test for test in tests if file_of(test) in files] or tests
        return self._imported(mutant, tests)

    @property
    def _rigid(self) -> Sequence[str]:
        collector = self.runner.collect(self.context.head, self._limits(self.context.limit))
        return list(collector.facts["rigid"])

    def _reaching(self, mutant: Mutant) -> list[str]:
        """None for a line that the import runs, since then any test may depend on it."""
        tests = dict.fromkeys(self.coverage.tests.get(f"{mutant.path}:{mutant.line}", ()))
        return [] if "" in tests else [t for t in tests if self.sound.status(t) == "passed"]

    def _caught_by(self, tests: list[str], swaps: dict[str, Any]) -> bool:
        while tests := [test for test in tests if test not in self._needy]:
            quickest = sorted(tests, key=lambda t: (-self._caught[t], self.sound.tests[t].seconds))
            order = list(dict.fromkeys([*quickest[:_LEADERS], *tests]))
            results = self._run(self.context.head, order, reordered=True, swaps=swaps)
            if not (failed := results.having("failed")):
                return bool(results.problem)
            if self._caught[failed[0]] or self._run(self.context.head, failed[:1]).having("passed"):
                self._caught[failed[0]] += 1
                return True
            self._needy.add(failed[0])
            tests = [test for test in tests if test != failed[0]] if failed[0] in tests else []
        return False

    def _imported(self, mutant: Mutant, tests: list[str]) -> bool:
        tree = self.context.head.with_files({mutant.path: mutant.file})
        try:
            return is_worse(self.sound, self._run(tree, [t for t in tests if t not in self._needy]))
        except (Unstarted, GaveUp):
            return True  # it cannot even be imported
        except Unavailable:
            context = replace(self.context, timeout=patience(self.sound.seconds) + _IMPORT_SECONDS)
            return is_worse(self.sound, run_cold(context, self.runner.spec, tree).results)

    def _run(self, tree: Tree, tests: list[str], **job: Any) -> Results:
        collector = self.runner.collect(tree, self._limits(_IMPORT_SECONDS))
        limits = self._limits(patience(self._seconds(tests)))
        (run,) = self.runner.run(collector, tree, [{"only": tests, "stop_on": tests} | job], limits)
        return align(self.sound, run.results, ())

    def _seconds(self, tests: Sequence[str]) -> float:
        return sum(self.sound.result(test).seconds + OVERHEAD for test in tests)

    def _limits(self, seconds: float) -> Limits:
        return Limits(seconds, self.context.cancel)
