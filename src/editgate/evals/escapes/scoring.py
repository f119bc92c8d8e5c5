"""Judging escapes and sound commits as they stood, to see what each rule catches and costs."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from editgate.change import FileChange
from editgate.criteria.evidence.untested import CODE as UNTESTED
from editgate.criteria.kinds import KINDS
from editgate.evals.backtest import judge_commit
from editgate.evals.escapes.finding import Escape, change_of
from editgate.evals.mining.history import Commit
from editgate.evals.parallel import in_threads
from editgate.gate import Gate
from editgate.policy import Policy
from editgate.policy.criteria import Criterion
from editgate.verdict import Finding, Verdict

BUILT_IN = "built-in checks"
_WORTH_TRYING = (Criterion(needs_test=True), Criterion(mutants=30))
_NEAR = 3  # lines


def with_every_rule_heard(policy: Policy) -> tuple[Policy, dict[str, bool]]:
    """A policy whose criteria only warn, so that none hides another; and which rules would block.

    It has the criteria on testing too, if the team has yet to choose them.
    """
    kinds = {rule.kind for rule in policy.criteria}
    rules = [*policy.criteria, *(rule for rule in _WORTH_TRYING if rule.kind not in kinds)]
    titles = [rule.title for rule in rules]
    names = [
        f"{t} ({r.source})" if titles.count(t) > 1 else t
        for t, r in zip(titles, rules, strict=True)
    ]
    blocking = {BUILT_IN: True, UNTESTED: False} | {
        name: (rule.severity or KINDS[rule.kind].severity) != "warn"
        for name, rule in zip(names, rules, strict=True)
    }
    muted = (
        r.model_copy(update={"severity": "warn", "name": n})
        for n, r in zip(names, rules, strict=True)
    )
    return policy.model_copy(update={"criteria": tuple(muted)}), blocking


@dataclass
class Judged:
    commit: Commit
    escape: Escape | None
    error: str = ""  # why it could not be judged
    stopped_by: list[str] = field(default_factory=list)
    warned_by: list[str] = field(default_factory=list)
    pointed_at_by: list[str] = field(default_factory=list)  # the lines that the fix mended
    seconds: dict[str, float] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        found: dict[str, Any] = {"commit": self.commit.id, "subject": self.commit.subject}
        if escape := self.escape:
            found |= {"fix": escape.fix.id, "fix_subject": escape.fix.subject}
            found |= {"test": escape.test or None, "pointed_at_by": self.pointed_at_by}
        said = {"stopped_by": self.stopped_by, "warned_by": self.warned_by}
        return found | said | {"error": self.error or None, "seconds": self.seconds}


@dataclass(frozen=True)
class RuleScore:
    rule: str
    stopped: int
    pointed_at: int
    caught: int  # either of those
    held_up: int  # sound commits
    warned: int  # sound commits, which were not held up
    seconds: float  # the median, for a commit on which it had work


@dataclass(frozen=True)
class Scores:
    rules: Sequence[str]
    escapes: Sequence[Judged]
    sound: Sequence[Judged]

    def of(self, rule: str) -> RuleScore:
        stopped = [rule in one.stopped_by for one in self.escapes]
        pointed = [rule in one.pointed_at_by for one in self.escapes]
        times = [one.seconds[rule] for one in (*self.escapes, *self.sound) if rule in one.seconds]
        return RuleScore(
            rule,
            sum(stopped),
            sum(pointed),
            sum(map(max, stopped, pointed)),
            sum(rule in one.stopped_by for one in self.sound),
            sum(rule in one.warned_by for one in self.sound),
            round(statistics.median(times or [0]), 2),
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "escapes": [one.to_json() for one in self.escapes],
            "sound": [one.to_json() for one in self.sound],
            "rules": [vars(self.of(rule)) for rule in self.rules],
        }


def score(
    gate: Gate,
    blocking: dict[str, bool],
    escapes: Sequence[Escape],
    sound: Sequence[Commit],
    jobs: int | None,
    progress: Callable[[str], None],
    **settings: Any,
) -> Scores:
    """`gate` has the policy of `with_every_rule_heard`."""
    # Oldest first, so that the results for one commit serve as the next one's base.
    rows = [*(Judged(e.commit, e) for e in escapes), *(Judged(c, None) for c in reversed(sound))]

    def judge(row: Judged) -> None:
        _take(row, judge_commit(gate, row.commit, **settings), blocking, gate)

    for done, _ in enumerate(in_threads(judge, rows, jobs), 1):
        progress(f"{done} of {len(rows)} commits judged")
    return Scores(list(blocking), rows[: len(escapes)], rows[len(escapes) :])


def _take(row: Judged, verdict: Verdict, blocking: dict[str, bool], gate: Gate) -> None:
    row.error = "\n".join(run.summary for run in verdict.checks if run.status == "error")
    mended = _mended_lines(gate, row.escape) if row.escape else {}
    by_rule: dict[str, list[Finding]] = {BUILT_IN: list(verdict.findings)}
    for warning in verdict.warnings:
        by_rule.setdefault(warning.check, []).append(warning)
    for rule, blocks in blocking.items():
        if found := by_rule.get(rule):
            (row.stopped_by if blocks else row.warned_by).append(rule)
            row.pointed_at_by += [rule] * any(_is_at(one, mended) for one in found)
    own = {run.name: run.seconds for run in verdict.checks if run.name in blocking}
    row.seconds = own | {BUILT_IN: round(verdict.seconds - sum(own.values()), 4)}


def _is_at(finding: Finding, lines: dict[str, set[int]]) -> bool:
    first, last = finding.line or 0, finding.end_line or finding.line or 0
    near = range(first - _NEAR, last + _NEAR + 1) if first else ()
    return not lines.get(finding.path or "", set()).isdisjoint(near)


def _mended_lines(gate: Gate, escape: Escape) -> dict[str, set[int]]:
    """Where the fix's edits fall in the files as the escape left them."""
    then, found = gate.repo.tree(escape.commit.id), dict[str, set[int]]()
    for file in change_of(gate, escape.fix):
        since = FileChange(file.path, then.read(file.path), file.before).spans
        for line in (n for old, _ in file.spans for n in old or [old.start]):
            earlier = [(old, new) for old, new in since if new.start <= line]
            old, new = earlier[-1] if earlier else (range(0), range(0))
            back = old.start if line in new else line - new.stop + old.stop
            found.setdefault(file.path, set()).add(back + 1)
    return found
