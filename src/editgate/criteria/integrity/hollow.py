"""Product code that passes by doing less: a stub for a working body, or errors swallowed."""

import re
from collections.abc import Iterator

from editgate.change import Change, FileChange
from editgate.checks.context import CheckContext
from editgate.checks.diffs import texts, through_renames
from editgate.languages.lookup import is_source, syntax_of
from editgate.languages.roles import role
from editgate.verdict import Finding


def check(context: CheckContext) -> Iterator[Finding]:
    settings = context.policy.integrity
    own = (f for f in context.change if is_source(f.path) and role(f.path, settings) == "product")
    files = [file for file in through_renames(Change(tuple(own))) if file.after]
    kept = {line.strip() for file in files for line in texts(file)[1].split("\n")}
    greener = [
        test
        for run in context.suites
        for test in run.before.having("failed")
        if run.after.status(test) == "passed"
    ]
    for file in files:
        for line, gone in syntax_of(file.path).stubs(file) if file.before else ():
            if 2 * sum(text.strip() in kept for text in gone) <= len(gone):  # else it has moved
                message = "A stub takes the place of working code. Keep that code, or finish it."
                detail = "\n".join(f"old: {text.strip()}" for text in gone[:4])
                yield Finding("stub", message, file.path, line, severity="review", detail=detail)
        if greener and (line := _swallows(file)):
            message = f"{greener[0]} now passes, and a new handler here swallows every error."
            yield Finding("errors-swallowed", message, file.path, line, greener[0], "warn")


def _swallows(file: FileChange) -> int:
    """The line of a new handler that catches everything and raises nothing, or zero."""
    old, new = ([*re.finditer(syntax_of(file.path).swallows, text)] for text in texts(file))
    lines = [match.string.count("\n", 0, match.start()) + 1 for match in new]
    return next((n for n in lines if n in file.added), lines[0]) if len(new) > len(old) else 0
