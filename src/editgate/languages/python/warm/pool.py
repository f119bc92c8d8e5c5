"""Warm runners without a map, for work that tests many trees once each, as an eval run does."""

from collections.abc import Sequence
from typing import Any

from editgate.checks.context import CheckContext
from editgate.checks.ids import align
from editgate.checks.results import Results
from editgate.languages.python.cold import require_the_copy, run_cold
from editgate.languages.python.coverage import Probes
from editgate.languages.python.events import PytestRun
from editgate.languages.python.interpreter import interpreter
from editgate.languages.python.warm.collector import Limits
from editgate.languages.python.warm.pipe import GaveUp, Unavailable
from editgate.languages.python.warm.recording import differing
from editgate.languages.python.warm.runner import Runner
from editgate.policy.checks import CheckSpec
from editgate.workspace import Tree

_GRACE = 1.0  # seconds to go on after a new failure, as a cold run does


class Pool:
    """Saves each run the import of pytest and of third-party modules."""

    def __init__(self, spec: CheckSpec) -> None:
        self._spec = spec
        self._idle: list[Runner] = []
        self._imported: list[str] = []
        self._trusted: bool | None = None  # None until a fork has been held against a cold run

    def run(self, context: CheckContext, tree: Tree, only: Sequence[str] | None) -> Results:
        if self._trusted is not None or only is not None:
            return self.forked(context, tree, only=only and list(only)).results
        cold = run_cold(context, self._spec, tree).results
        if cold.having("passed") and not cold.problem:
            try:
                forked = align(cold, self._forked(context, tree, None, {}).results, ())
                self._trusted = not forked.problem and not differing(cold, forked)
            except Unavailable:
                self._trusted = False
        return cold

    def forked(
        self, context: CheckContext, tree: Tree, probes: Probes | None = None, **job: Any
    ) -> PytestRun:
        """What `run_cold` would give, or `Unavailable`."""
        if not self._trusted:
            raise Unavailable("forks are not known to suit this suite")
        return self._forked(context, tree, probes, job | {"grace": _GRACE})

    def follow(self, tree: Tree) -> None:
        """There is no map to keep up."""

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _forked(
        self, context: CheckContext, tree: Tree, probes: Probes | None, job: dict[str, Any]
    ) -> PytestRun:
        limits = Limits(context.limit, context.cancel)
        try:
            runner = self._idle.pop()
        except IndexError:
            runner = Runner(context.resources, self._spec)
        try:
            if runner.why_not(tree):
                self._start(runner, context, tree, limits)
            runner.ending = ""
            collector = runner.collect(tree, limits, probes)
            require_the_copy(context, self._spec, collector.facts["foreign"])
            if runner.spread:
                raise Unavailable("the project spreads its tests itself")
            (run,) = runner.run(collector, tree, [{"only": None} | job], limits, probes)
            if job.get("only") is None and runner.ending:
                raise Unavailable(runner.ending)
            return run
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
