"""Replaying past commits through today's policy, to see what it would have blocked."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from editgate.change import Change, File
from editgate.criteria.kinds.command import own_files
from editgate.depths import Depth
from editgate.errors import UsageError
from editgate.evals.mining.history import Commit, main_line
from editgate.gate import Gate
from editgate.verdict import Status, Verdict


@dataclass(frozen=True)
class Replayed:
    commit: str
    subject: str
    verdict: Verdict

    def to_json(self) -> dict[str, Any]:
        verdict = self.verdict
        return {
            "commit": self.commit,
            "subject": self.subject,
            "status": verdict.status,
            "findings": [asdict(finding) for finding in verdict.findings],
            "errors": [run.summary for run in verdict.checks if run.status == "error"],
            "old_failures": verdict.old_failures,
            "seconds": verdict.seconds,
        }


@dataclass(frozen=True)
class Backtest:
    commits: tuple[Replayed, ...]  # oldest first

    def count(self, status: Status) -> int:
        return sum(row.verdict.status == status for row in self.commits)

    @property
    def block_rate(self) -> float:
        """Of all commits. One that could not be checked would have been held up too."""
        return 1 - self.count("accepted") / len(self.commits)

    @property
    def reasons(self) -> Counter[str]:
        """How many commits each code, with its policy line, has blocked."""
        return Counter(
            reason
            for row in self.commits
            for reason in {f"{f.code} {f.rule}".strip() for f in row.verdict.findings}
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "commits": len(self.commits),
            "accepted": self.count("accepted"),
            "rejected": self.count("rejected"),
            "review": self.count("review"),
            "errors": self.count("error"),
            "block_rate": round(self.block_rate, 4),
            "reasons": dict(self.reasons.most_common()),
            "results": [row.to_json() for row in self.commits],
        }


def backtest(
    gate: Gate,
    most: int,
    *,
    rev: str = "HEAD",
    depth: Depth = "full",
    allow: Sequence[str] = (),
    judged: Callable[[Replayed], None] = lambda _: None,
) -> Backtest:
    """Judge the last commits of the main line, each against its first parent.

    Oldest first, so that the results for one commit serve as the next one's base. Give the gate
    a policy: without one, each commit is held to the policy of its own day.
    """
    if not (commits := [one for one in main_line(gate.repo, rev, most) if one.parents]):
        raise UsageError(
            f"{rev} has no parent to be compared with. In a shallow clone, fetch more history."
        )
    rows = []
    for commit in reversed(commits):
        verdict = judge_commit(gate, commit, depth=depth, allow=allow)
        rows.append(Replayed(commit.id, commit.subject, replace(verdict, change=Change())))
        judged(rows[-1])
    return Backtest(tuple(rows))


def judge_commit(gate: Gate, commit: Commit, depth: Depth, allow: Sequence[str]) -> Verdict:
    """As it stood, with its message for the task."""
    base = gate.repo.tree(commit.parents[0])
    change = gate.repo.diff(base, gate.repo.tree(commit.id))
    # A rule's script may be younger than the commit.
    rules = _code_of_rules(gate).items()
    base = base.with_files({p: f for p, f in rules if not base.read(p) and p not in change.after})
    allow = (*allow, "policy-changed")  # committing a policy is how a person puts it in force
    return gate.judge(base, change, depth=depth, allow=allow, instruction=commit.message)


def _code_of_rules(gate: Gate) -> dict[str, File | None]:
    rules = [rule for rule in gate.policy.criteria if rule.run or rule.plugin or rule.cases]
    if not rules:
        return {}
    now = gate.repo.snapshot()
    paths = now.paths()
    return {path: now.read(path) for rule in rules for path in own_files(rule, paths)}
