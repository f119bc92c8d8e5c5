"""A test that passes without the change shows nothing about it."""

from collections.abc import Iterator

from editgate.change import Change
from editgate.checks.context import CheckContext
from editgate.checks.ids import file_of
from editgate.languages.catalogue import build_suite
from editgate.languages.lookup import is_source
from editgate.languages.roles import split
from editgate.policy.criteria import Criterion
from editgate.verdict import Finding
from editgate.wording import listed


def check(_criterion: Criterion, change: Change, context: CheckContext) -> Iterator[Finding]:
    settings = context.policy.integrity
    if not any(is_source(file.path) for file in split(change, settings).product):
        return  # tests for behaviour that is already there
    setup = split(context.change, settings).test_setup
    old_product = context.base.with_files({file.path: file.after for file in setup})
    touched = {file.path for file in setup}
    idle: list[str] = []
    for run in context.suites:
        new = [test for test in run.after.having("passed") if test not in run.before.tests]
        if not new or len(new) <= len(run.lost):
            continue  # none, or moved ones
        # Whole files: a row added in front takes an old id, and an edited test counts too.
        files = sorted(
            {file_of(test) for test in new} | touched & set(map(file_of, run.after.tests))
        )
        results = build_suite(run.spec).run(
            context, old_product, [f for f in files if old_product.read(f)] or None
        )
        passing = set(results.having("passed"))
        failing = set(results.having("failed")) & set(run.after.having("passed"))
        if failing - set(run.before.having("failed")) or not passing.issuperset(new):
            return
        idle += new
    if idle:
        yield Finding(
            "new-tests-pass-on-base",
            f"The new tests ({listed(idle)}) pass without the change too."
            " Add one that fails without it.",
            test=idle[0],
        )
