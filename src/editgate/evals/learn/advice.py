"""The recurring findings of a repository, and its proposals that are still open."""

from dataclasses import dataclass
from pathlib import Path

from editgate.cases import jsonl
from editgate.errors import UsageError
from editgate.evals.learn.proposals import RuleProposal, patterns_from, rules_from
from editgate.evals.learn.recurring import Group, recurring
from editgate.evals.learn.rules_file import NAMES, RulesFile
from editgate.gate import Gate
from editgate.loop.record.learning import own_tasks
from editgate.loop.record.task_record import store_of
from editgate.workspace import Repository

MOST_TASKS = 2000
_SHORTEST_ID = 4


@dataclass(frozen=True)
class Advice:
    groups: list[Group]
    proposals: list[RuleProposal]

    def find(self, name: str) -> RuleProposal:
        fitting = [one for one in self.proposals if one.id.startswith(name.strip().lower())]
        if len(name.strip()) < _SHORTEST_ID or len(fitting) != 1:
            raise UsageError(f"There is no open proposal {name!r}. `editgate rules` lists them.")
        return fitting[0]


def advise(gate: Gate, *, since: float = 0, least: int = 2, rules: Path | None = None) -> Advice:
    """A finding recurs if it blocked `least` tasks. `rules` is an extra rules file."""
    store, repo, policy = store_of(gate), gate.repo, gate.policy
    only = own_tasks(repo, policy)
    groups = recurring(store, since=since, least=least, repo=only)
    equal = {"repo": only} if only else {}
    tasks = list(store.outcomes(limit=MOST_TASKS, since=since, equal=equal))
    files = [*(repo.root / name for name in NAMES), *filter(None, [rules])]
    written = "\n".join(RulesFile.at(path).text for path in files if path.is_file())
    in_force = {(rule.forbid_pattern, rule.protect) for rule in policy.criteria}
    dismissed = set(jsonl.read_journal(_dismissed(repo)))

    def is_open(one: RuleProposal) -> bool:
        if rule := one.criterion:
            return (rule.get("forbid_pattern"), tuple(rule.get("protect", ()))) not in in_force
        return one.text not in written

    proposals: dict[str, RuleProposal] = {}
    for one in (*patterns_from(tasks, least), *rules_from(groups)):
        if one.id not in dismissed and is_open(one):
            proposals.setdefault(one.id, one)
    return Advice(groups, sorted(proposals.values(), key=lambda one: -len(one.tasks)))


def dismiss(repo: Repository, proposal: RuleProposal) -> None:
    jsonl.append_line(_dismissed(repo), proposal.id)


def _dismissed(repo: Repository) -> Path:
    return repo.state / "rules" / "dismissed"
