"""The project's tests, through pytest and editgate's plugin."""

import shlex
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from threading import Lock
from typing import TYPE_CHECKING, cast

from editgate.checks.base import Suite, TestRun
from editgate.checks.context import CheckContext
from editgate.checks.coverage import Coverage
from editgate.checks.ids import file_of, is_stray
from editgate.checks.mutants import MutantRunner
from editgate.checks.results import Results
from editgate.languages.python.cold import require_the_copy, run_cold
from editgate.languages.python.coverage import Probes
from editgate.languages.python.discovery import for_unittest, newly_defined_for, unittest_files
from editgate.languages.python.events import PytestRun
from editgate.languages.python.interpreter import interpreter
from editgate.languages.python.warm.pipe import GaveUp, Unavailable, Unstarted
from editgate.wording import listed
from editgate.workspace import Tree

if TYPE_CHECKING:
    from editgate.languages.python.warm.engine import MappedRunner
    from editgate.languages.python.warm.pool import Pool
    from editgate.languages.python.warm.runner import Runner

_STARTING = Lock()


class Pytest(Suite):
    def run(self, context: CheckContext, tree: Tree, only: Sequence[str] | None = None) -> Results:
        warm = context.resources.warm.get(self.spec)
        if warm and not context.cold:
            with suppress(Unavailable):
                return cast("MappedRunner | Pool", warm).run(context, tree, only)
        return run_cold(context, self.spec, tree, only=only).results

    def reaching(self, context: CheckContext, tree: Tree) -> list[str] | None:
        with suppress(Unavailable):
            return warm.reaching(context, tree) if (warm := self._mapped(context)) else None
        return None

    def narrowed(self, tree: Tree, only: Sequence[str]) -> Suite:
        inside = f"{self.spec.cwd}/" if self.spec.cwd else ""
        files = sorted({file for file in map(file_of, only) if file.startswith(inside)})
        if not all(file.endswith(".py") and tree.read(file) for file in files):
            return self
        args = (*self.spec.args, *(f"./{file.removeprefix(inside)}" for file in files))
        return Pytest(self.spec.model_copy(update={"args": args}))

    def baseline(self, context: CheckContext) -> Results:
        base, resources = context.base, context.resources
        if not (warm := self._mapped(context)):
            results = self.results(context, base)
            if resources.keep_warm and not context.cold:
                self.warm(context, wait=False, mapped=True)
            return results
        if (known := resources.recall(self.spec, base) or warm.baseline(context)) is None:
            known = self.run(context, base)
            warm.updater.audit.check(base, known, lambda: self.run(context, base))
            resources.keep(self.spec, base, known)
        warm.follow(base)
        return known

    def test_runs(self, context: CheckContext, before: Results) -> Generator[TestRun]:
        resources, head, spec = context.resources, context.head, self.spec
        why = "no warm runner knows which it reaches" if context.depth == "affected" else ""
        known = self.known_coverage(context)
        probes = None if known else Probes.wanted(context, self.watched(context))

        def measured(logs: Sequence[bytes]) -> None:
            if probes:
                self.keep_coverage(context, probes.coverage(head, logs))

        if warm := self._mapped(context):
            try:
                for collector in warm.runner.collectors[-1:]:
                    require_the_copy(context, spec, collector.facts.get("foreign", {}))
                with warm.updater.stepping_aside():
                    yield from warm.test_runs(context, before, probes, measured)
                return
            except Unstarted as failure:
                yield TestRun(failure.results)
                return
            except Unavailable as reason:
                why = f"run cold, since {reason}"
        if not probes and (results := resources.recall(spec, head)) is not None:
            yield TestRun(results, why="this tree was tested before")
            return
        run = self._whole(context, probes, stop_on=before.having("passed"))
        if run.events.stopped:
            yield TestRun(run.results, "first", "stopped at a failure", in_order=True)
            run = self._whole(context, probes)
        if warm:
            warm.updater.audit.check(
                head, run.results, lambda: run_cold(context, spec, head).results
            )
        if not run.results.problem:
            measured(run.events.probed)
        resources.keep(spec, head, run.results)
        yield TestRun(run.results, why=why)

    def _whole(
        self, context: CheckContext, probes: Probes | None, stop_on: Sequence[str] = ()
    ) -> PytestRun:
        """Every test on the change, where no map can help."""
        pool = context.resources.warm.get(self.spec)
        if pool and not (context.cold or self._mapped(context)):
            with suppress(Unavailable):
                return cast("Pool", pool).forked(context, context.head, probes, stop_on=stop_on)
        return run_cold(context, self.spec, context.head, probes, stop_on=stop_on)

    def measure(self, context: CheckContext, only: Sequence[str] | None = None) -> Coverage:
        if not (probes := Probes.wanted(context, self.watched(context))):
            return Coverage()
        run = run_cold(context, self.spec, context.head, probes, only=only)
        return probes.coverage(context.head, run.events.probed)

    @contextmanager
    def mutating(self, context: CheckContext, sound: Results) -> Iterator[MutantRunner]:
        from editgate.languages.python.warm.mutating import ForkedMutants

        with ExitStack() as stack:
            runner = None if context.policy.services else self._runner(context, stack)
            if runner:
                yield ForkedMutants(runner, context, sound, self.coverage(context))
            else:
                yield stack.enter_context(super().mutating(context, sound))

    def _runner(self, context: CheckContext, stack: ExitStack) -> "Runner | None":
        """One that has collected the changed code: the warm one, or one that is started for it."""
        from editgate.languages.python.warm.collector import Limits
        from editgate.languages.python.warm.runner import Runner

        head, limits, runner = context.head, Limits(context.limit, context.cancel), None
        with suppress(Unavailable):
            warm = self._mapped(context)
            runner = stack.enter_context(warm.forks(context, head)).runner if warm else None
        try:
            if not runner:
                runner = stack.enter_context(closing(Runner(context.resources, self.spec)))
                runner.start(head, interpreter(context).executable, limits)
            runner.home = head
            runner.collect(head, limits)
        except (Unavailable, GaveUp):
            return None
        return runner

    def warm(self, context: CheckContext, *, wait: bool, mapped: bool) -> str:
        from editgate.languages.python.warm.engine import MappedRunner
        from editgate.languages.python.warm.pool import Pool

        runners = context.resources.warm
        if "pytest" not in interpreter(context).modules:
            return "runs cold: pytest is not installed"
        if context.policy.services:
            return "runs cold: each run needs its own services"
        if not mapped:
            runners.setdefault(self.spec, Pool(self.spec))
            return ""
        with _STARTING:
            if not (warm := self._mapped(context)):
                if pool := runners.get(self.spec):
                    pool.close()
                runners[self.spec] = warm = MappedRunner(self.spec, context)
        warm.updater.progress = context.progress
        warm.follow(context.base)
        if wait:
            warm.updater.wait()
            context.resources.recall(self.spec, context.base)  # so that it is in memory
        warm.updater.progress = lambda _: None
        return warm.updater.problem and f"runs cold: {warm.updater.problem}"

    def reproduce(self, test: str) -> str:
        inside = f"{self.spec.cwd}/" if self.spec.cwd else ""
        named = [] if is_stray(test, self.spec.title) else [test.removeprefix(inside)]
        command = shlex.join(["pytest", *filter(None, named)])
        return f"cd {shlex.quote(self.spec.cwd)} && {command}" if inside else command

    def stands_aside(self, context: CheckContext) -> bool:
        installed = "pytest" in interpreter(context).modules
        return not installed and for_unittest(context.base, context.base.paths(), self.spec.cwd)

    def is_warm(self, context: CheckContext) -> bool:
        return self._mapped(context) is not None

    def awaits_the_change(self, context: CheckContext, test: str) -> bool:
        return newly_defined_for(context, test)

    def overlooked(self, tree: Tree) -> str:
        if not (unfound := unittest_files(tree, tree.paths(), self.spec.cwd)):
            return ""
        return (
            f"there are some in {listed(unfound)}. Name such files in its `python_files` setting, "
            "or give the project's own test command as a `run:` check in the policy."
        )

    def _mapped(self, context: CheckContext) -> "MappedRunner | None":
        if not context.resources.warm or context.cold:
            return None  # and a cold check need not import the warm runner
        from editgate.languages.python.warm.engine import MappedRunner

        warm = context.resources.warm.get(self.spec)
        return warm if isinstance(warm, MappedRunner) else None
