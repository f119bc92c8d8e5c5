"""The kinds of check. Most report on one tree, and `compare/` holds that against the base."""

from abc import ABC, abstractmethod
from collections.abc import Container, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Literal

from editgate.change import File
from editgate.checks.context import CheckContext
from editgate.checks.coverage import Coverage, Lines, Unmeasured
from editgate.checks.ids import file_of, is_stray
from editgate.checks.mutants import Mutant, MutantRunner, is_worse, patience
from editgate.checks.results import Results, TestResult
from editgate.errors import CheckError
from editgate.patterns import matches, under
from editgate.policy.checks import CheckSpec
from editgate.verdict import Finding, Stage
from editgate.workspace import Tree

_START_UP = 20  # seconds that a runner may need before its first test


class Check:
    stage: Stage
    suffixes: tuple[str, ...] = ("",)  # of the files that it reads; a policy's command reads any

    def __init__(self, spec: CheckSpec) -> None:
        self.spec = spec

    def reads(self, path: str) -> bool:
        within = under(self.spec.cwd, path) and matches(self.spec.paths or ("*",), path)
        return within and path.endswith(self.suffixes)

    def why_left_out(self, context: CheckContext) -> str:
        """Why an optional check cannot run here; empty if it can."""
        return ""

    def stands_aside(self, context: CheckContext) -> bool:
        """Whether, with the tools that are installed, another detected check does its job."""
        return False


class Analyser(Check, ABC):
    """A compiler, linter or type checker."""

    finds_own_suppressions = False  # through `unsilenced`, so the integrity rules need not

    @abstractmethod
    def scope(self, context: CheckContext) -> Sequence[str] | None:
        """The files to analyse for this change: None for all, empty if there is nothing to do."""

    @abstractmethod
    def analyse(
        self, context: CheckContext, tree: Tree, paths: Sequence[str] | None
    ) -> list[Finding]:
        """All that the tool finds, old or new. Raises `CheckError` if it could not tell."""

    def unreached(self, tree: Tree, found: Sequence[Finding]) -> Container[str]:
        """The files that the tool never came to, because of these findings in others."""
        return ()

    def fix(self, context: CheckContext) -> dict[str, File | None]:
        """The changed files after the tool's safe fixes, if it has any."""
        return {}

    def unsilenced(self, context: CheckContext) -> Tree | None:
        """The changed code without the suppressions that the change added, if it added any."""
        return None

    def customary(self, context: CheckContext, hidden: Finding) -> bool:
        """Whether the project suppresses this kind of finding as a matter of course."""
        return False


class Inspection(Check, ABC):
    """A check that holds the change against the base by itself, once the tests have run."""

    stage: Stage = "references"

    def warm(self, context: CheckContext) -> None:
        """Get ready for quick checks of edits to the base."""

    def prepare(self, context: CheckContext) -> None:
        """Do what needs no test results. It is called while a warm suite is running."""

    @abstractmethod
    def findings(self, context: CheckContext) -> list[Finding]: ...


@dataclass(frozen=True)
class TestRun:
    """One run of some or all of a suite's tests on the changed code."""

    __test__ = False

    results: Results
    kind: Literal["all", "affected", "first"] = "all"  # `first` can only find failures
    why: str = ""
    in_order: bool = False  # it ran the suite from its start, leaving nothing out
    independent: Container[str] = ()  # tests that are known to pass alone on the base
    gone: Container[str] = ()  # the base's tests that are no more, if not all were run

    def over(self, before: Results) -> Results:
        """The whole suite's results, where the tests that were left out do as they did."""
        kept = {test: result for test, result in before.tests.items() if test not in self.gone}
        return replace(before, tests=kept | self.results.tests)


class Suite(Check, ABC):
    """A test runner. One that can select tests overrides `test_runs`."""

    stage: Stage = "test"

    @abstractmethod
    def run(self, context: CheckContext, tree: Tree, only: Sequence[str] | None = None) -> Results:
        """Run the tests in the suite's own order; `only` narrows to these ids or files, if it can.

        Raises `CheckError` if the tool is missing. A run that breaks off sets `problem`.
        """

    def reaching(self, context: CheckContext, tree: Tree) -> list[str] | None:
        """The only tests that can do otherwise on `tree` than on the base, if that is known."""
        return None

    def narrowed(self, tree: Tree, only: Sequence[str]) -> "Suite":
        """This suite for a quicker run of `only`, which need not load the other test files."""
        return self

    @abstractmethod
    def reproduce(self, test: str) -> str:
        """A shell command that runs this test."""

    def finding(self, code: str, test: str, result: TestResult, how: str) -> Finding:
        """A finding that reads "TEST HOW: its message"."""
        return Finding(
            code,
            f"{test} {how}: {result.message}" if result.message else f"{test} {how}.",
            result.path or (None if is_stray(test, self.spec.title) else file_of(test)),
            result.line,
            test,
            check=self.spec.title,
            detail=result.detail,
            reproduce=self.reproduce(test),
        )

    def results(self, context: CheckContext, tree: Tree) -> Results:
        """The whole suite's results on any tree, from the cache where it has them."""
        if (results := context.resources.recall(self.spec, tree)) is None:
            context.resources.keep(self.spec, tree, results := self.run(context, tree))
        return results

    def baseline(self, context: CheckContext) -> Results:
        return self.results(context, context.base)

    def test_runs(self, context: CheckContext, before: Results) -> Generator[TestRun]:
        """Wider and wider runs on the changed code. The last is not of the kind `first`."""
        yield TestRun(self.results(context, context.head))

    def watched(self, context: CheckContext) -> Lines:
        """The changed lines that these tests could run."""
        lines = context.watched.items()
        return {p: numbers for p, numbers in lines if self.reads(p) and p.endswith(self.suffixes)}

    def measure(self, context: CheckContext, only: Sequence[str] | None = None) -> Coverage:
        """Run tests on the changed code just to see which of the watched lines they run."""
        raise Unmeasured(f"editgate cannot read the coverage of {self.spec.title}")

    def coverage(self, context: CheckContext) -> Coverage:
        """What all tests run of the watched lines. `test_runs` has usually found that out."""
        if (known := self.known_coverage(context)) is None:
            self.keep_coverage(context, known := self.measure(context))
        return known

    def known_coverage(self, context: CheckContext) -> Coverage | None:
        if not self.watched(context):
            return Coverage()
        key = self._coverage_key(context)
        known: Coverage | None = context.resources.cache.find(key, lambda data: Coverage(**data))
        return known

    def keep_coverage(self, context: CheckContext, coverage: Coverage) -> None:
        context.resources.cache.put(key := self._coverage_key(context), vars(coverage))
        context.resources.cache.remember(key, coverage)

    def _coverage_key(self, context: CheckContext) -> str:
        about = ("coverage", self.spec.model_dump_json(), self.watched(context), context.by_test)
        return context.resources.key(context.head, about)

    @contextmanager
    def mutating(self, context: CheckContext, sound: Results) -> Iterator[MutantRunner]:
        """The means to try mutants of the change, whose own results are `sound`."""
        yield _WholeRuns(self, context, sound)

    def warm(self, context: CheckContext, *, wait: bool, mapped: bool) -> str:
        """Get ready for quick checks. Returns a note for the user if they will not be quick."""
        return (wait and self.know_the_base(context)) or "runs whole: it has no warm runner"

    def know_the_base(self, context: CheckContext) -> str:
        """A note if that cannot be done, which is no reason to leave other suites cold."""
        try:
            self.baseline(context)
        except CheckError as error:
            return f"cannot run: {error}"
        return ""

    def is_warm(self, context: CheckContext) -> bool:
        return False

    def awaits_the_change(self, context: CheckContext, test: str) -> bool:
        """Whether a test was written ahead of code that this change brings."""
        return False

    def overlooked(self, tree: Tree) -> str:
        """If the suite finds no test although the tree has some: which, and what to do."""
        return ""


@dataclass
class _WholeRuns:
    """Tries each mutant with a run of the whole suite."""

    suite: Suite
    context: CheckContext
    sound: Results

    def noticed_quickly(self, mutant: Mutant) -> bool:
        limit = min(patience(self.sound.seconds) + _START_UP, self.context.limit)
        tree = self.context.head.with_files({mutant.path: mutant.file})
        return is_worse(self.sound, self.suite.run(replace(self.context, timeout=limit), tree))

    def noticed(self, mutant: Mutant, seconds: float) -> bool:
        return False  # it has met every test already
