"""The team's own criteria. A new kind is a key of `Criterion`, a function and a row of `KINDS`."""

from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Literal

from editgate.change import Change
from editgate.checks.context import CheckContext
from editgate.criteria.evidence.untested import product_source
from editgate.criteria.kinds.command import own_files
from editgate.depths import reaches
from editgate.patterns import matches
from editgate.policy.criteria import Criterion
from editgate.verdict import Finding, Severity

When = Literal["edit", "finish", "tested"]


@dataclass(frozen=True)
class Kind:
    """A function from the criterion and the covered part of the change to findings."""

    function: str  # in this package, imported when a policy uses it
    when: When = "edit"  # at each edit; at the finish; at the finish, once the tests have passed
    needs_context: bool = False  # as a third argument
    severity: Severity = "reject"


KINDS = {
    "protect": Kind("limits:protect"),
    "max_changed_lines": Kind("limits:changed_lines"),
    "max_changed_files": Kind("limits:changed_files"),
    "max_file_size": Kind("limits:file_size"),
    "forbid": Kind("patterns:forbid"),
    "forbid_pattern": Kind("patterns:forbid"),
    "require": Kind("patterns:require", "finish"),
    "require_pattern": Kind("patterns:require", "finish"),
    "no_secrets": Kind("secrets:check"),
    "no_new_dependencies": Kind("dependencies:check", severity="review"),
    "plugin": Kind("plugin:check", "edit", needs_context=True),
    "run": Kind("command:check", "finish", needs_context=True),
    "new_tests_fail_on_base": Kind("tested:new_tests", "tested", needs_context=True),
    "needs_test": Kind("tested:needs_test", "tested", needs_context=True),
    "mutants": Kind("mutants:check", "tested", needs_context=True),
    "independent_test": Kind("independent:check", "tested", needs_context=True, severity="review"),
    "cases": Kind("cases:check", "tested", needs_context=True),
    "rubric": Kind("rubric:check", "tested", needs_context=True, severity="review"),
}
_COSTLY = ("mutants", "independent_test", "rubric")  # not spent on a change that is rejected


def before_tests(context: CheckContext) -> list[Finding]:
    if not context.policy.criteria:
        return []
    found = _changed_rules(context) + _due(context, "edit")
    if finishing(context):
        found += _due(context, "finish")
        if not reaches(context.depth, "affected") and not reaches(
            context.policy.depth.finish, "affected"
        ):
            found += _due(context, "tested")  # this policy never gets to the tests
    return found


def after_tests(context: CheckContext) -> list[Finding]:
    return _due(context, "tested") if finishing(context) else []


def finishing(context: CheckContext) -> bool:
    """Whether this judges finished work, rather than one edit that may be a halfway state."""
    depths = context.policy.depth
    return reaches(context.depth, depths.finish) or not reaches(depths.edit, context.depth)


def covered(criterion: Criterion, change: Change) -> Change:
    """The part of the change that is within the criterion's paths."""
    if not criterion.paths:
        return change
    return Change(tuple(file for file in change if matches(criterion.paths, file.path)))


def apply(criterion: Criterion, part: Change, context: CheckContext | None) -> list[Finding]:
    """One criterion's findings, with its message, severity and line."""
    if not part:
        return []
    kind = KINDS[criterion.kind]
    function = resolve_name(f"{__name__}.{kind.function}")
    found = function(criterion, part, context) if kind.needs_context else function(criterion, part)
    severity = criterion.severity or kind.severity
    return [
        replace(
            finding,
            message=f"{finding.message} {criterion.message or ''}".strip(),
            severity=severity if finding.severity == "reject" else finding.severity,
            check=criterion.title,
            rule=criterion.source,
        )
        for finding in found
    ]


def _due(context: CheckContext, when: When) -> list[Finding]:
    found: list[Finding] = []
    due = (rule for rule in context.policy.criteria if KINDS[rule.kind].when == when)
    for rule in sorted(due, key=lambda rule: rule.kind in _COSTLY):
        if rule.kind not in _COSTLY or not any(_stands(context, one) for one in found):
            found += apply(rule, covered(rule, context.change), context)
    return found


def _stands(context: CheckContext, finding: Finding) -> bool:
    return finding.severity == "reject" and not is_refactoring(context, finding)


def is_refactoring(context: CheckContext, finding: Finding) -> bool:
    """Whether the task, or a route that fits all changed source, says that no test is needed."""
    if finding.code != "needs-test":
        return False
    paths = [file.path for file in product_source(context.change, context.policy)]
    routes = (route for route in context.policy.routes if route.then == "refactoring")
    marked = any(all(matches(route.paths, path) for path in paths) for route in routes)
    return marked or finding.code in context.allow


def _changed_rules(context: CheckContext) -> list[Finding]:
    """A rule's code is part of the policy: once landed, it judges the next change."""
    return [
        Finding(
            "policy-changed",
            f"{path} is part of the rule `{rule.title}`. The base's version judged this change;"
            " the new one takes over once a person has accepted it.",
            path,
            severity="review",
            check=rule.title,
            rule=rule.source,
        )
        for rule in context.policy.criteria
        for path in own_files(rule, context.change.paths)
    ]
