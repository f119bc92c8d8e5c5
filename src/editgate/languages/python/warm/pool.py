"""Warm runners without a map, for work that tests many trees once each, as an eval run does."""

from collections.abc import Sequence

from editgate.checks.context import CheckContext
from editgate.checks.ids import align
from editgate.checks.results import Results
from editgate.languages.python.cold import run_cold
from editgate.languages.python.interpreter import interpreter
from editgate.languages.python.warm.collector import Limits
from editgate.languages.python.warm.pipe import GaveUp, Unavailable
from editgate.languages.python.warm.recording import differing
from editgate.languages.python.warm.runner import Runner
from editgate.policy.checks import CheckSpec
from editgate.workspace import Tree


class Pool:
    """Saves each run the import of pytest and of third-party modules."""

    def __init__(self, spec: CheckSpec) -> None:
        self._spec = spec
        self._idle: list[Runner] = []
        self._imported: list[str] = []
        self._trusted: bool | None = None  # None until a fork has been held against a cold run

    def run(self, context: CheckContext, tree: Tree, only: Sequence[str] | None) -> Results:
        if self._trusted is False or (self._trusted is None and only is not None):
            raise Unavailable("forks are not known to suit this suite")
        if self._trusted:
            return self._forked(context, tree, only)
        cold = run_cold(context, self._spec, tree).results
        if cold.having("passed") and not cold.problem:
            try:
                forked = align(cold, self._forked(context, tree, None), ())
                self._trusted = not forked.problem and not differing(cold, forked)
            except Unavailable:
                self._trusted = False
        return cold

    def follow(self, tree: Tree) -> None:
        """There is no map to keep up."""

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _forked(self, context: CheckContext, tree: Tree, only: Sequence[str] | None) -> Results:
        limits = Limits(context.limit, context.cancel)
        try:
            runner = self._idle.pop()
        except IndexError:
            runner = Runner(context.resources, self._spec)
        try:
            if runner.why_not(tree):
                self._start(runner, context, tree, limits)
            collector = runner.collect(tree, limits)
            if runner.spread:
                raise Unavailable("the project spreads its tests itself")
            (run,) = runner.run(collector, tree, [{"only": only and list(only)}], limits)
            if only is None and runner.ending:
                raise Unavailable(runner.ending)
            return run.results
        except GaveUp:
            raise Unavailable("collecting the tests took too long") from None
        finally:
            self._idle.append(runner)

    def _start(self, runner: Runner, context: CheckContext, tree: Tree, limits: Limits) -> None:
        runner.start(tree, interpreter(context).executable, limits)
        if self._trusted is None:
            collector = runner.collect(tree, limits)
            self._imported = collector.facts["imported"]
            runner.drop(collector)
        runner.preload(self._imported, limits)
