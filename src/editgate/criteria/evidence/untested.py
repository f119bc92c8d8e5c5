"""How many of the changed lines the tests ran, with a warning for each stretch that none did."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from editgate.change import Change, FileChange
from editgate.checks.base import Check, Suite
from editgate.checks.context import CheckContext
from editgate.checks.coverage import Coverage, Lines, Unmeasured, without
from editgate.checks.diffs import through_renames
from editgate.criteria.evidence.files import kind_of
from editgate.languages.roles import fitting, role
from editgate.policy import Policy
from editgate.verdict import Evidence, Finding

CODE = "untested"
_MOST_WARNINGS = 200
_ONLY_TYPES = (".pyi", ".d.ts", ".d.mts", ".d.cts")


def product_source(change: Change, policy: Policy) -> list[FileChange]:
    """The changed files that tests are there to test."""
    return [
        file
        for file in through_renames(change)
        if role(file.path, policy.integrity, file.after or file.before) == "product"
        and kind_of(file) == "source"
        and not fitting("tooling", file.path)
        and not file.path.endswith(_ONLY_TYPES)
    ]


def changed_lines(change: Change, policy: Policy) -> Lines:
    files = product_source(change, policy)
    added = {file.path: [n for n, line in file.added.items() if line.strip()] for file in files}
    return {path: lines for path, lines in added.items() if lines}


class TestedLines:
    """What all the suites together ran of one change."""

    __test__ = False

    def __init__(self) -> None:
        self._coverage = Coverage()
        self._why_not: dict[str, str] = {}

    def warnings(self, context: CheckContext, checks: Sequence[Check]) -> list[Finding]:
        ran, missed = self._coverage.ran, self._coverage.missed
        self._why_not = dict.fromkeys(context.watched, "no test suite reads it")
        finished = {run.spec for run in context.suites}
        for suite in (c for c in checks if isinstance(c, Suite) and c.spec in finished):
            why = f"{suite.spec.title} gave no figures for it"
            try:
                found = suite.coverage(context)
            except Unmeasured as error:
                found, why = Coverage(), str(error)
            self._why_not |= dict.fromkeys(suite.watched(context), why)
            for path, lines in found.ran.items():
                ran[path] = sorted({*ran.get(path, ()), *lines})
                missed[path] = without({*missed.get(path, ()), *found.missed[path]}, ran[path])
        files = (file for file in through_renames(context.change) if missed.get(file.path))
        return [one for file in files for one in self._stretches(file)][:_MOST_WARNINGS]

    def _stretches(self, file: FileChange) -> Iterator[Finding]:
        """A stretch ends at a line that ran, and at one that the change left alone."""
        ran, missed = ({*side[file.path]} for side in (self._coverage.ran, self._coverage.missed))
        for _, came in file.spans:
            for was_run, lines in groupby((n + 1 for n in came), ran.__contains__):
                if not was_run and (left := [n for n in lines if n in missed]):
                    first, last = left[0], left[-1]
                    which = "this line" if first == last else f"lines {first} to {last}"
                    said = f"No test runs {which}."
                    yield Finding(
                        CODE, said, file.path, first, severity="warn", check=CODE, end_line=last
                    )

    def added_to(self, evidence: Evidence) -> Evidence:
        if (ran := self._coverage.ran.get(evidence.path)) is None:
            return replace(evidence, unmeasured=self._why_not.get(evidence.path, ""))
        missed = self._coverage.missed[evidence.path]
        return replace(evidence, lines=len(ran) + len(missed), lines_run=len(ran))
