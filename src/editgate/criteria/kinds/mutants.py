"""Puts small faults into the changed lines, and reports those that no test notices."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Literal

from editgate.change import Change
from editgate.checks.context import CheckContext
from editgate.checks.coverage import Unmeasured
from editgate.checks.mutants import Mutant, MutantRunner
from editgate.criteria.evidence.untested import product_source
from editgate.criteria.kinds.tested import require_tests
from editgate.errors import CheckError
from editgate.languages.catalogue import build_suite
from editgate.languages.lookup import language_of
from editgate.policy.criteria import Criterion
from editgate.verdict import CheckRun, Finding
from editgate.wording import counted

_MOST_SHOWN = 3
_FOR_TRYING = 0.7  # of the time, once there is a survivor to make sure of


def check(criterion: Criterion, change: Change, context: CheckContext) -> Iterator[Finding]:
    require_tests(criterion, context)
    started, seconds = time.monotonic(), criterion.mutants or 0
    files = [file for file in product_source(change, context.policy) if file.after]
    made = _spread([one for f in files for one in language_of(f.path).behaviour.mutants(f)])
    with ExitStack() as stack:
        suites = _Suites(context, stack)
        tried, suspects = 0, list[Mutant]()
        for mutant in made:
            if time.monotonic() - started > seconds * (_FOR_TRYING if suspects else 1):
                break
            context.progress(f"{criterion.title}: {tried + 1} of {len(made)}")
            suspects += [] if suites.notice_quickly(mutant) else [mutant]
            tried += 1
        survivors: dict[tuple[str, int], Mutant] = {}
        for mutant in sorted(suspects, key=lambda one: (not suites.run_its_line(one), one.rank)):
            left = started + seconds - time.monotonic()
            if len(survivors) == _MOST_SHOWN or (survivors and left < 0):
                break
            if (mutant.path, mutant.line) in survivors:
                continue
            if suites.notice(mutant, left):
                suspects.remove(mutant)
            else:
                survivors[mutant.path, mutant.line] = mutant
    if made and not tried:
        raise CheckError(f"`{criterion.title}` had no time to try a mutant. Give it longer.")
    said = f"tried {tried} of {counted(len(made), 'mutant')}, and {len(suspects)} went unnoticed"
    status: Literal["passed", "failed"] = "failed" if survivors else "passed"
    context.notes.append(
        CheckRun(criterion.title, "criteria", status, said, time.monotonic() - started)
    )
    for mutant in survivors.values():
        message = f"Line {mutant.line} could be {mutant.could_be} and no test would notice."
        line = mutant.file.lines[mutant.line - 1].decode(errors="replace").strip()
        detail = f"Add a test that fails with: {line[:200]}\neditgate {said}."
        yield Finding("mutant", message, mutant.path, mutant.line, detail=detail)


def _spread(mutants: Sequence[Mutant]) -> list[Mutant]:
    """Each line's best one first, so that little time still reaches every line."""
    turns: Counter[tuple[str, int]] = Counter()

    def turn(mutant: Mutant) -> int:
        turns[mutant.path, mutant.line] += 1
        return turns[mutant.path, mutant.line]

    return sorted(sorted(mutants, key=lambda mutant: mutant.rank), key=turn)


@dataclass
class _Suites:
    context: CheckContext
    stack: ExitStack
    _runners: dict[int, MutantRunner] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._all = [(build_suite(run.spec), run.after) for run in self.context.suites]

    def run_its_line(self, mutant: Mutant) -> bool:
        return bool(self._reaching(mutant))

    def notice_quickly(self, mutant: Mutant) -> bool:
        return any(self._runner(n).noticed_quickly(mutant) for n in self._reaching(mutant))

    def notice(self, mutant: Mutant, seconds: float) -> bool:
        return any(self._runner(n).noticed(mutant, seconds) for n in self._reaching(mutant))

    def _reaching(self, mutant: Mutant) -> list[int]:
        """The numbers of the suites that may run its line."""
        found = []
        for number, (suite, _) in enumerate(self._all):
            if mutant.path in suite.watched(self.context):
                try:
                    missed = suite.coverage(self.context).missed.get(mutant.path, ())
                except Unmeasured:
                    missed = ()
                found += [] if mutant.line in missed else [number]
        return found

    def _runner(self, number: int) -> MutantRunner:
        if number not in self._runners:
            suite, sound = self._all[number]
            self._runners[number] = self.stack.enter_context(suite.mutating(self.context, sound))
        return self._runners[number]
