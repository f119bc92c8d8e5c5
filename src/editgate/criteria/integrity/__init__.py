"""Rules against a change that gets to green by weakening the tests or checks."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from editgate.change import Change
from editgate.checks.context import CheckContext
from editgate.checks.diffs import through_renames
from editgate.criteria.integrity import hollow, suppressions, unrun
from editgate.errors import CheckError
from editgate.languages.lookup import languages
from editgate.languages.roles import fitting, role, split
from editgate.verdict import Finding

NAME = "integrity"


def before_tests(context: CheckContext) -> list[Finding]:
    return _collected(context, _in_the_diff(context))


def after_tests(context: CheckContext) -> list[Finding]:
    return _collected(context, _in_the_results(context))


def _in_the_diff(context: CheckContext) -> Iterator[Finding]:
    yield from _suspected(_patterns(context))
    yield from suppressions.check(context, ("compile", "lint"))


def _in_the_results(context: CheckContext) -> Iterator[Finding]:
    from editgate.criteria.integrity.changed_tests import ChangedTests

    changed = ChangedTests(context)
    if changed.files.test_setup or changed.mixed or any(run.lost for run in context.suites):
        from editgate.criteria.integrity import expectations, weakened

        found = [finding for run in context.suites for finding in expectations.check(changed, run)]
        yield from expectations.few(found)
        yield from _suspected(weakened.check(changed, expectations.spoken_for(changed, found)))
    yield from unrun.check(context)
    yield from hollow.check(context)
    if context.depth == "full":
        yield from suppressions.check(context, ("types",))


def _patterns(context: CheckContext) -> Iterator[Finding]:
    settings = context.policy.integrity
    files = split(context.change, settings)
    product, tests = (through_renames(Change(tuple(f))) for f in (files.product, files.test_code))
    product = [file for file in product if not fitting("tooling", file.path)]
    for language in languages():
        own = ([f for f in part if f.path.endswith(language.suffixes)] for part in (product, tests))
        yield from language.syntax.tricks(
            context, next(own), next(own), lambda path: role(path, settings) == "tests"
        )


def _suspected(findings: Iterable[Finding]) -> Iterator[Finding]:
    """A pattern proves nothing, so a person decides."""
    return (replace(finding, severity="review") for finding in findings)


def _collected(context: CheckContext, findings: Iterator[Finding]) -> list[Finding]:
    if not context.policy.integrity.enabled:
        return []
    try:
        return [replace(finding, check=NAME) for finding in findings]
    except RecursionError:
        raise CheckError("The changed code is nested too deeply for the integrity rules.") from None
