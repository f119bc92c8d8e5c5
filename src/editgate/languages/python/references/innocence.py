"""A line that a passing test ran is innocent, whatever a look at its objects says."""

import posixpath
from collections.abc import Sequence

from editgate.checks.context import CheckContext
from editgate.languages.python import nodes as py
from editgate.languages.python.cold import run_pytest
from editgate.languages.python.interpreter import interpreter
from editgate.languages.python.references.affected import spelling
from editgate.languages.references import Broken
from editgate.languages.roles import fitting
from editgate.patterns import under


def run_by_passing_tests(context: CheckContext, suspects: Sequence[Broken]) -> list[Broken]:
    """Tracing is slow, so only the test files that name something near a suspect are run."""
    if not suspects or "pytest" not in interpreter(context).modules:
        return []
    head = context.head
    words = {word for one in suspects for word in (one.name, *_surroundings(context, one))}
    files = {*spelling(head, words), *(one.path for one in suspects)}
    lines = [[one.path, one.line] for one in suspects]
    ran: set[tuple[str, int | None]] = set()
    for spec in (run.spec for run in context.suites):
        only = sorted(p for p in files if fitting("tests", p) and under(spec.cwd, p))
        if spec.use == "pytest" and only:
            events, _ = run_pytest(context, spec, head, only=only, watch=lines)
            ran |= {(path, line) for path, line in events.other.get("lines", ())}
    return [one for one in suspects if (one.path, one.line) in ran]


def _surroundings(context: CheckContext, suspect: Broken) -> list[str]:
    """The names of its function and class, or else of its module."""
    module = py.parse(suspect.path, context.head.read(suspect.path))
    functions = py.functions(module).items() if module else ()
    names = [
        n for name, node in functions if suspect.line in py.span(node) for n in name.split("::")
    ]
    stem = posixpath.basename(suspect.path.removesuffix(".py").removesuffix("/__init__"))
    return [name for name in (*names, stem) if not name.startswith("__")]
