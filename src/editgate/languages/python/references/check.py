"""The check: gathers suspects, has them settled in the sandbox, and words what is left."""

import re
from collections.abc import Iterator
from functools import cache, partial
from itertools import islice
from typing import Any

from editgate.checks.base import Inspection
from editgate.checks.context import CheckContext
from editgate.checks.diffs import through_renames
from editgate.languages.python.interpreter import interpreter
from editgate.languages.python.references import imports, in_text, questions, versions
from editgate.languages.python.references.affected import Affected
from editgate.languages.python.references.checker import read_ahead, wants_to_read_ahead
from editgate.languages.python.references.innocence import run_by_passing_tests
from editgate.languages.python.references.layout import is_shipped
from editgate.languages.python.references.questions import Question
from editgate.languages.python.references.sites import Source
from editgate.languages.python.references.weighing import Weighing
from editgate.languages.references import Broken, grouped
from editgate.verdict import Finding

_MOST_QUESTIONS = 500
_MOST_READ_AHEAD, _SMALL = 100, 4000  # files, and bytes of one
_ONLY_SAMPLES = (
    r"(^|/)(\w*fixtures?\w*|test_?data|_?vendor(ed)?)/|tests?/(.*/)?(data|typ\w+|samples?)/"
)


class References(Inspection):
    _found: tuple[list[Broken], list[Broken]] | None = None

    def warm(self, context: CheckContext) -> None:
        """ty remembers what it has found out about all that a file uses."""
        if not wants_to_read_ahead(context):
            return
        base = context.base
        paths = (path for path in base.paths() if path.endswith(".py") and self.reads(path))
        own = islice((path for path in paths if is_shipped(path)), _MOST_READ_AHEAD)
        if large := [path for path in own if (file := base.read(path)) and len(file.data) > _SMALL]:
            groups = versions.by_oldest(base, large, interpreter(context).version[:2])
            read_ahead(context, *max(groups.items(), key=lambda group: len(group[1])))

    def prepare(self, context: CheckContext) -> None:
        self._found = self._found or _search(context, self)

    def findings(self, context: CheckContext) -> list[Finding]:
        certain, unless_run = self._found or _search(context, self)
        innocent = run_by_passing_tests(context, unless_run)
        return grouped([*certain, *(one for one in unless_run if one not in innocent)])


def _search(context: CheckContext, check: References) -> tuple[list[Broken], list[Broken]]:
    """What is broken whatever the tests do, and what is broken unless a passing test runs it."""
    affected, source = Affected.by(context), cache(partial(Source, context.head))
    paths = sorted(filter(check.reads, {*affected.edited, *affected.users}))
    paths = [path for path in paths if not re.search(_ONLY_SAMPLES, path)]
    weighing = Weighing(context, affected)
    suspects, certain = versions.suspects(context, paths, source, affected.bodies)
    asked = [*filter(None, (questions.about(source(one.path), one, affected) for one in suspects))]
    seen = {(one.path, one.name) for one in asked}
    for path in paths if affected.lost_members or affected.reshaped_methods else ():
        for one in questions.by_name_alone(source(path), affected):
            one.modules += (makers := weighing.makers(one.name))
            if (path, one.name) not in seen and ("call" in one.ask or not makers):
                asked.append(one)
    asked += in_text.questions(context, affected)
    for path in sorted({*affected.edited} & {*paths} - affected.bodies.keys()):
        asked += [*imports.undeclared(context, source(path)), *imports.alone(context, source(path))]
    unless_run, cycles = [], []
    for question, answer in _new_doubts(context, asked[:_MOST_QUESTIONS]):
        if not (found := weighing.broken(question, answer)):
            continue
        if question.ask["kind"] == "alone":
            cycles.append(found)
        elif found.code == "reference" and not question.ask.get("in_text"):
            unless_run.append(found)
        else:
            certain.append(found)
    # A module that fails to import for one of the other faults is not told of twice.
    told = any(one.severity == "reject" for one in (*certain, *unless_run))
    return certain + ([] if told else cycles[:1]), unless_run


def _new_doubts(
    context: CheckContext, asked: list[Question]
) -> Iterator[tuple[Question, dict[str, Any]]]:
    pairs = zip(asked, questions.answers(context, context.head, asked), strict=True)
    doubts = [(one, answer) for one, answer in pairs if answer["verdict"] != "fine"]
    # The type checker's suspects have been held against the base already. The others have not.
    added = {file.path: file.added for file in through_renames(context.change)}
    unsaid = (one for one, _ in doubts if not one.said and context.base.read(one.path))
    unsaid = (one for one in unsaid if one.ask["kind"] != "anyones" or "call" in one.ask)
    again = [one for one in unsaid if one.line not in added.get(one.path, ())]
    before = zip(again, questions.answers(context, context.base, again), strict=True)
    old = [one for one, answer in before if answer["verdict"] in ("broken", "likely")]
    return ((one, answer) for one, answer in doubts if one not in old)
