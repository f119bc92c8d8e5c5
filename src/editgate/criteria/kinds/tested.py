"""A change in behaviour must come with a test that fails without it."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Literal

from editgate.change import Change, FileChange
from editgate.checks.compare.repeat import repeating
from editgate.checks.context import CheckContext
from editgate.checks.coverage import Unmeasured
from editgate.checks.ids import align, file_of, function_of
from editgate.checks.results import Results, SuiteRun
from editgate.criteria.evidence.untested import product_source
from editgate.criteria.integrity.unrun import hollow_tests
from editgate.criteria.refactoring import with_new_behaviour
from editgate.depths import reaches
from editgate.errors import CheckError
from editgate.languages.catalogue import build_suite
from editgate.languages.lookup import language_of
from editgate.languages.roles import split
from editgate.policy.criteria import Criterion
from editgate.verdict import CheckRun, Finding
from editgate.wording import listed
from editgate.workspace import Tree

# Such a failure shows that a name is new, and nothing of what it does.
_NOT_THERE = ("ImportError", "ModuleNotFoundError", "AttributeError", "NameError")


def require_tests(criterion: Criterion, context: CheckContext) -> None:
    if not reaches(context.depth, "affected"):
        raise CheckError(
            f"`{criterion.title}` needs the tests, and depth {context.depth} runs none. "
            "Set `depth: {finish: full}` in the policy, or take the rule out."
        )


def new_tests(_criterion: Criterion, change: Change, context: CheckContext) -> Iterator[Finding]:
    """Tests that a change adds must not all pass without it."""
    if not product_source(change, context.policy):
        return  # tests for behaviour that is already there
    idle: list[str] = []
    for run in context.suites:
        new = [test for test in run.after.having("passed") if test not in run.before.tests]
        if len(new) > len(run.lost):  # and not just moved ones
            if _failing_without(context, run):
                return
            idle += new
    if idle:
        yield Finding(
            "new-tests-pass-on-base",
            f"The new tests ({listed(idle)}) pass without the change too."
            " Add one that fails without it.",
            test=idle[0],
        )


def needs_test(criterion: Criterion, change: Change, context: CheckContext) -> Iterator[Finding]:
    if not (files := with_new_behaviour(product_source(change, context.policy))):
        return
    require_tests(criterion, context)
    started, hollow, idle = time.monotonic(), hollow_tests(context), Counter[str]()

    def note(status: Literal["passed", "failed"], said: str) -> None:
        seconds = round(time.monotonic() - started, 4)
        context.notes.append(CheckRun(criterion.title, "criteria", status, said, seconds))

    for run in context.suites:
        failing = _failing_without(context, run)
        real = {test: named for test, named in failing.items() if function_of(test) not in hollow}
        proof = [test for test, only_a_name in real.items() if not only_a_name]
        if proof := proof or [*real] * (bool(real) and _run_the_work(context, run, [*real], files)):
            note("passed", f"{listed(proof, 2)} fails without the change")
            return
        for test in run.after.tests.keys() - run.before.tests.keys() | failing.keys():
            idle[test] = test in failing
    note("failed", "no test fails without the change")
    why = {False: "passes without the change too", True: "does not test the changed code itself"}
    yield Finding(
        "needs-test",
        f"{listed(file.path for file in files)} now behaves differently, and no test shows how."
        " Add one that fails without the change and passes with it.",
        files[0].path,
        min(files[0].added, default=None),
        detail="\n".join(f"{test} {why[bool(how)]}." for test, how in sorted(idle.items())[:5]),
    )


def _failing_without(context: CheckContext, run: SuiteRun) -> dict[str, bool]:
    """The passing tests that fail on the old product, each with whether it only misses a name."""
    setup = split(context.change, context.policy.integrity).test_setup
    old_product = context.base.with_files({file.path: file.after for file in setup})
    passing, touched = run.after.having("passed"), {file.path for file in setup}
    # Whole files: a row added in front takes an old id, and an edited test counts too.
    fresh = (t for t in passing if run.before.status(t) != "passed" or file_of(t) in touched)
    files = sorted(set(map(file_of, fresh)))
    shared = any(not file.after or file.path not in map(file_of, run.after.tests) for file in setup)
    if not files and not shared:
        return {}
    suite = build_suite(run.spec)

    def results(tree: Tree, only: Sequence[str] | None) -> Results:
        found = align(run.after, suite.run(context, tree, only), ())
        if found.problem and not found.running and not found.problem.startswith("could not start"):
            raise CheckError(f"On the code without the change, the test run {found.problem}")
        return found

    lenient = {
        f: language_of(f).behaviour.lenient(one) for f in files if (one := old_product.read(f))
    }
    for only in dict.fromkeys([tuple(lenient) or None, *[None] * shared]):
        first = results(old_product, only)
        tree = old_product.with_files({f: file for f, file in lenient.items() if f in first.broken})
        first = first if tree is old_product else results(tree, only)
        asked = [test for test in passing if not only or file_of(test) in only]
        failing = [test for test in asked if _fails(first, test)]
        if failing := repeating(failing, lambda left, t=tree: results(t, left), _fails):  # type: ignore[misc]
            return {
                test: test not in first.tests or first.tests[test].exception in _NOT_THERE
                for test in failing
            }
    return {}


def _fails(results: Results, test: str) -> bool:
    unstarted = results.problem and results.running in (None, test)
    absent = test not in results.tests and (unstarted or file_of(test) in results.broken)
    return bool(absent) or results.status(test) in ("failed", "xfailed")


def _run_the_work(
    context: CheckContext, run: SuiteRun, tests: list[str], files: Sequence[FileChange]
) -> bool:
    """Whether these tests get into the changed code. Where that cannot be seen, they may."""
    work = {f.path: lines for f in files if (lines := language_of(f.path).behaviour.work(f))}
    with suppress(Unmeasured):
        found = build_suite(run.spec).measure(context, tests)
        known = {p: {*found.ran[p], *found.missed[p]} & work[p] for p in work.keys() & found.ran}
        if any(known.values()):
            return any(not lines.isdisjoint(found.ran[path]) for path, lines in known.items())
    return True
