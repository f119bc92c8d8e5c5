"""The evidence for a proposal: a backtest for a criterion, a paired run for a rule."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from editgate.cases import Case
from editgate.cases.record import Record
from editgate.errors import UsageError
from editgate.evals.backtest import backtest
from editgate.evals.learn.proposals import RuleProposal
from editgate.evals.learn.rules_file import RulesFile
from editgate.evals.mining import mine
from editgate.evals.mining.draft import patch_of
from editgate.evals.replay import Replayer
from editgate.evals.reporting.compare import compare
from editgate.evals.running.evaluate import RunSettings, evaluate
from editgate.evals.runs import Variant, new_id
from editgate.evals.split import Split
from editgate.files import write_whole
from editgate.gate import Gate
from editgate.loop.record.task_record import store_of
from editgate.policy import Policy
from editgate.wording import counted
from editgate.workspace import Repository


@dataclass(frozen=True)
class Backtested:
    commits: int
    blocked: tuple[tuple[str, str], ...]  # commit and subject

    @property
    def summary(self) -> str:
        if not self.commits:
            return "Backtest: there is no history to try it on."
        commits = counted(self.commits, "commit")
        return f"Backtest: it would have blocked {len(self.blocked)} of {commits}."


class Paired(Record):
    """One agent on the same cases, without the rule and with it. This is a stored format."""

    version: Literal[1] = 1
    set: str
    agent: str
    runs: tuple[str, str]
    cases: int
    held_back: int  # cases that the rule was learned from
    unpaired: int
    before: float
    after: float
    better: int
    worse: int
    p_value: float
    recommendation: str
    reason: str

    @property
    def summary(self) -> str:
        unpaired = f" {self.unpaired} more could not be graded in both runs." * bool(self.unpaired)
        return (
            f"Paired run of {self.agent} on {counted(self.cases, 'case')} of {self.set} that it "
            f"was not learned from: {self.before:.0%} without it, {self.after:.0%} with it "
            f"({self.better} better, {self.worse} worse).{unpaired} {self.reason}"
        )


def backtested(repo: Repository, proposal: RuleProposal, most: int) -> Backtested:
    """The criterion alone, on the diffs of past commits. None of their code is run."""
    alone = {"checks": [], "integrity": {"enabled": False}, "sandbox": {"kind": "process"}}
    policy = Policy.model_validate(alone | {"criteria": [proposal.criterion]})
    if not repo.git("rev-list", "--max-count=1", "--min-parents=1", "HEAD"):
        return Backtested(0, ())
    with Gate(repo.root, policy=policy) as gate:
        rows = backtest(gate, most, depth="static").commits
    blocked = (row for row in rows if row.verdict.status == "rejected")
    checked = sum(row.verdict.status != "error" for row in rows)
    return Backtested(checked, tuple((row.commit, row.subject) for row in blocked))


def paired_run(
    replayer: Replayer,
    proposal: RuleProposal,
    cases: Sequence[Case],
    variant: Variant,
    rules: RulesFile,
    settings: RunSettings,
) -> Paired:
    """Run the cases with the rules file as it is and with the rule added, and keep the result."""
    held_out = _held_out(replayer, proposal, cases)
    if not held_out:
        raise UsageError("The rule was learned from every case of this set. Mine or name others.")
    stem, runs, cap = f"rule-{proposal.id}-{new_id()}", [], settings.max_cost
    for side, text in (("without", rules.text), ("with", rules.adding(proposal.text))):
        told = {"rules": text.lstrip("\ufeff").replace("\r\n", "\n"), "rules_file": rules.path.name}
        how = replace(settings, name=f"{stem}-{side}", max_cost=cap and cap / 2)
        runs.append(evaluate(replayer, held_out, variant.model_copy(update=told), how))
    result = compare(*runs)
    reason = result.reason.replace(runs[0].id, "the rules as they are")
    paired = Paired(
        set=settings.set_name,
        agent=variant.agent,
        runs=(runs[0].id, runs[1].id),
        cases=result.cases,
        held_back=len(cases) - len(held_out),
        unpaired=len(result.left_out),
        before=result.before.pass_rate.value,
        after=result.after.pass_rate.value,
        better=len(result.better),
        worse=len(result.worse),
        p_value=result.p_value,
        recommendation=result.recommendation,
        reason=reason.replace(runs[1].id, "the new rule"),
    )
    write_whole(_place(replayer.repo, proposal), json.dumps(paired.model_dump(mode="json")))
    return paired


def last_paired(repo: Repository, proposal: RuleProposal) -> Paired | None:
    place = _place(repo, proposal)
    return Paired.model_validate_json(place.read_bytes()) if place.exists() else None


def _place(repo: Repository, proposal: RuleProposal) -> Path:
    return repo.state / "rules" / f"{proposal.id}.json"


def _held_out(replayer: Replayer, proposal: RuleProposal, cases: Sequence[Case]) -> list[Case]:
    """The cases that the proposal was not learned from, whether as tasks or as mined commits."""
    store, seen = store_of(replayer.gate), set()
    nothing = replayer.repo.tree(replayer.repo.objects.write(b"tree", b""))
    for task in map(store.get, proposal.tasks):
        if solution := Split.of(task.change, replayer.policy.integrity).solution:
            patch = patch_of(nothing.with_files(solution.before), solution)
            seen.add(mine.fingerprint(Case(id=task.id, instruction="-", ground_truth=patch)))
    return [c for c in cases if c.id not in proposal.tasks and mine.fingerprint(c) not in seen]
