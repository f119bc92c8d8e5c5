"""A test suite that is a shell command."""

import copy
import os
import re
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import replace

from editgate.checks.base import Check, Suite, TestRun
from editgate.checks.command import OVER_A_LIMIT, CommandAnalyser, ShellCheck
from editgate.checks.context import CheckContext
from editgate.checks.coverage import Coverage, Measurement, Unmeasured
from editgate.checks.ids import file_of, is_stray, named
from editgate.checks.results import Results, TestResult
from editgate.checks.tool import Tool
from editgate.errors import CheckError
from editgate.policy.checks import CheckSpec
from editgate.sandbox.base import NOT_RUNNABLE
from editgate.workspace import Tree, disk


def command_check(spec: CheckSpec, tool: Tool) -> Check:
    return CommandSuite(spec, tool) if tool.stage == "test" else CommandAnalyser(spec, tool)


class CommandSuite(ShellCheck, Suite):
    def run(self, context: CheckContext, tree: Tree, only: Sequence[str] | None = None) -> Results:
        if not self._present(context, tree):
            return Results()
        run = self._execute(context, tree, self.selection(tree, only or ()))
        if run.done.code in NOT_RUNNABLE and not run.done.stopped:
            if tree.id == context.base.id:
                raise CheckError(run.explain(run.fault))
            self.results(context, context.base)  # raises unless the change removed the program
        if run.fault:
            return run.unfinished(run.fault)
        whole = TestResult("passed", seconds=run.done.seconds)
        if run.done.code:
            whole = TestResult("failed", f"exited with {run.done.code}", run.tail)
        if not self.tool.results:
            return Results({self.spec.title: whole})
        try:
            results = self.tool.results(run.output)
        except ValueError as error:
            return run.unfinished(str(error))
        if not run.done.code or results.having("failed") or results.broken or results.problem:
            return results
        if self.tool.harmless and re.search(self.tool.harmless, run.done.output):
            return results
        if not results.tests:
            return run.unfinished(f"exited with {run.done.code} and ran no test")
        # Such as an unhandled rejection, which fails the run and no test in it.
        return replace(results, tests=results.tests | {self.spec.title: whole})

    def related(self, context: CheckContext) -> tuple["CommandSuite", list[str]] | None:
        """A suite, and what to give it, that runs all the tests that the change can reach."""
        return None

    def baseline(self, context: CheckContext) -> Results:
        """At `affected`, what a narrowed run of the base left is good enough."""
        known = context.resources.recall(self.spec, context.base)
        if known is None and context.depth == "affected":
            known = context.resources.cache.find(
                self._key(context, context.base), Results.from_json
            )
        return super().baseline(context) if known is None else known

    def _key(self, context: CheckContext, tree: Tree) -> str:
        return context.resources.key(tree, ("carried results", self.spec.model_dump_json()))

    def test_runs(self, context: CheckContext, before: Results) -> Generator[TestRun]:
        resources, head = context.resources, context.head
        if (results := resources.recall(self.spec, head)) is not None:
            yield TestRun(results, why="this tree was tested before")
            return
        related = self.related(context) if context.depth == "affected" else None
        suite, only = related or (self, None)
        results, coverage = suite._while_measuring(context, only)
        # Measuring alters the build, and narrowing the order, so neither can blame the change.
        stands = _as_good_as(before, results) or (only is None and coverage is None)
        if related and stands and _accounts_for(before, results, context):
            carried = replace(before, tests=before.tests | results.tests)
            resources.cache.put(self._key(context, head), carried.to_json())
            final = TestRun(results, "affected", "the others cannot reach the change")
        elif not related and (stands or results.problem.startswith(OVER_A_LIMIT)):
            resources.keep(self.spec, head, results)
            final = TestRun(results)
        else:
            yield TestRun(Results(results.tests), "first")
            yield from super().test_runs(context, before)
            return
        if coverage:
            self.keep_coverage(context, coverage)
        yield final

    def _while_measuring(
        self, context: CheckContext, only: Sequence[str] | None
    ) -> tuple[Results, Coverage | None]:
        """A run on the changed code, with coverage if that can be had along with it."""
        if only == []:
            return Results(), None
        meter, site = self.tool.meter, self._site(context, context.head)
        if meter and self.watched(context) and not meter.is_taken(site, self.spec.args):
            with suppress(Unmeasured):
                return self._measured(context, only)
        return self.run(context, context.head, only), None

    def measure(self, context: CheckContext, only: Sequence[str] | None = None) -> Coverage:
        if not self.tool.meter:
            return super().measure(context)
        suite, files = (not only and self.related(context)) or (self, None)
        return suite._measured(context, only or files)[1]

    def _measured(
        self, context: CheckContext, only: Sequence[str] | None
    ) -> tuple[Results, Coverage]:
        assert self.tool.meter
        name, site = f"coverage-{os.urandom(6).hex()}", self._site(context, context.head)
        places = context.places.scratch / name, context.scratch / name
        run, twin = Measurement(self.watched(context), site, *places), copy.copy(self)
        args, env = self.tool.meter.start(run)
        twin.spec = self.spec.model_copy(update={"args": (*self.spec.args, *args)})
        twin.tool = replace(self.tool, env={**self.tool.env, **env})
        try:
            results = twin.run(context, context.head, only)
            with suppress(Unmeasured, ValueError):
                return results, self.tool.meter.read(run)
            return results, Coverage()
        finally:
            disk.remove(run.on_host)

    def selection(self, tree: Tree, only: Sequence[str]) -> Sequence[str]:
        """The arguments, for `{files}`, that make the tool run at least these tests or files."""
        files = sorted({file_of(test) for test in only})
        return [*map(self._argument, files)] if all(map(tree.read, files)) else []

    def reproduce(self, test: str) -> str:
        if not self.tool.reproduce:
            return self._in_folder(self._filled(self.tool.command, None, "report", ""))
        file, _, name = ("" if is_stray(test, self.spec.title) else test).partition("::")
        name = re.sub(r" #\d+$", "", name)
        return self._in_folder(self.tool.reproduce(self._argument(file) if file else "", name))


def _accounts_for(before: Results, narrowed: Results, context: CheckContext) -> bool:
    """Whether no test of the files that ran, or that have changed, is gone or newly skipped."""
    files = {*map(file_of, narrowed.tests), *context.change.paths}
    known = (test for test in before.tests if file_of(test) in files)
    kept = all(narrowed.status(test) in ("passed", before.status(test)) for test in known)
    return kept and all(named(narrowed.tests, name) for name in context.must_pass)


def _as_good_as(before: Results, after: Results) -> bool:
    """Whether nothing goes wrong that did not before."""
    failing = {*after.having("failed")} - {*before.having("failed")}
    return not (failing or after.problem or after.broken.keys() - before.broken.keys())
