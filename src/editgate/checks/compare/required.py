"""Whether the tests that a task or an eval case requires have passed."""

from collections.abc import Container, Mapping

from editgate.checks.base import Suite
from editgate.checks.context import CheckContext
from editgate.checks.ids import file_of, named
from editgate.checks.results import Results
from editgate.errors import UsageError
from editgate.policy.checks import CheckSpec
from editgate.verdict import Finding


def unmet(name: str, results: Results, may_skip: Container[str]) -> list[str]:
    """The tests under `name` that did not pass; `name` itself if it has none.

    Where a whole file or function is named and some of it passes, those in `may_skip` may skip.
    """
    statuses = {test: results.status(test) for test in named(results.tests, name) or [name]}
    some_pass = "passed" in statuses.values()
    return [
        test
        for test, status in statuses.items()
        if status != "passed" and not (some_pass and status != "failed" and test in may_skip)
    ]


def require(context: CheckContext, suites: Mapping[CheckSpec, Suite]) -> list[Finding]:
    """Findings for the required tests that did not pass, once every suite has run."""
    found = []
    for name in context.must_pass:
        runs = [run for run in context.suites if named(run.after.tests, name)]
        if not runs:
            found.append(_missing(context, suites, name))
        for run in runs:
            for test in unmet(name, run.after, set(run.before.having("skipped"))):
                result = run.after.tests[test]
                how = f"must pass, but {result.status}"
                found.append(suites[run.spec].finding("must-pass", test, result, how))
    return found


def _missing(context: CheckContext, suites: Mapping[CheckSpec, Suite], name: str) -> Finding:
    file = file_of(name)
    for run in context.suites:
        for path, result in run.after.broken.items():
            if f"{file}/".startswith(f"{path}/") or path == ".":
                how = "must pass, but cannot be collected"
                return suites[run.spec].finding("must-pass", name, result, how)
    known = [test for run in context.suites for test in (*run.before.tests, *run.after.tests)]
    unreadable = any(file in run.before.broken for run in context.suites)
    if not named(known, name) and not unreadable and (there := named(known, file)):
        from rapidfuzz.process import extractOne

        nearest = (extractOne(name, there) or there)[0]
        raise UsageError(f"There is no test {name}, before or after the change. Nearest: {nearest}")
    message = f"{name} must pass, but no such test runs."
    return Finding("must-pass", message, file, test=name, check="must-pass")
