"""Rules about the change itself: that it weakens no test or check, and the team's own."""

from dataclasses import replace

from editgate.checks.context import CheckContext
from editgate.criteria import integrity, kinds
from editgate.criteria.examples import try_examples
from editgate.criteria.kinds import dependencies
from editgate.verdict import Finding

__all__ = ["after_tests", "before_tests", "try_examples"]


def before_tests(context: CheckContext) -> list[Finding]:
    """What the diff alone shows."""
    found = integrity.before_tests(context) + kinds.before_tests(context)
    if not any(rule.no_new_dependencies for rule in context.policy.criteria):
        found += [replace(f, severity="warn") for f in dependencies.check(None, context.change)]
    return _allowing(context, found)


def after_tests(context: CheckContext) -> list[Finding]:
    """What takes the suites' results, or more runs."""
    found = _allowing(context, integrity.after_tests(context))
    if any(finding.severity == "reject" for finding in found):
        return found  # the rest may be slow, or cost money
    return found + _allowing(context, kinds.after_tests(context))


def _allowing(context: CheckContext, findings: list[Finding]) -> list[Finding]:
    """A task may waive integrity rules and reviews, but no rule that the team set to reject."""
    settings = context.policy.integrity

    def allowed(finding: Finding) -> Finding:
        built_in = finding.check == integrity.NAME
        if built_in and finding.code in settings.allow:
            return replace(finding, severity="warn", rule=settings.source)
        waived = finding.code in context.allow and (built_in or finding.severity == "review")
        if waived or kinds.is_refactoring(context, finding):
            return replace(finding, severity="warn")
        return finding

    return [allowed(finding) for finding in findings]
