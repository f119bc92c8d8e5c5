"""Learns cases from the store's tasks. Each task gives a case, or a reason why it does not."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import sqlalchemy as sa

from editgate.cases import Case, sets
from editgate.errors import CheckError, ConflictError, UsageError
from editgate.evals.learn.draft import draft, proven
from editgate.evals.learn.handover import carry_over
from editgate.evals.learn.reverts import notice_reverts
from editgate.evals.mining import mine
from editgate.evals.mining.prove import Unproven
from editgate.evals.parallel import in_threads
from editgate.evals.replay import Replayer
from editgate.loop.record.learning import inbox, lesson_in
from editgate.loop.record.task_record import store_of
from editgate.store import Mistake
from editgate.store.schema import attempts, tasks

_AS_IN_MINING = (
    *("no-code", "duplicate", "fails-after", "hangs-before", "does-not-compile", "adds-lint"),
    *("breaks-tests", "flaky", "error"),
)
REASONS = {
    "reverted": "was reverted later",
    "no-instruction": "has no instruction",
    "no-base": "has a base that is not in this repository",
    "too-large": "has more than 8 MB of uncommitted or changed files",
    **{reason: mine.REASONS[reason] for reason in _AS_IN_MINING},
}


@dataclass(frozen=True)
class DroppedTask:
    task: str
    reason: str
    detail: str = ""


@dataclass
class Learned:
    cases: list[Case] = field(default_factory=list)  # new ones, oldest first
    known: list[str] = field(default_factory=list)  # tasks that the set had already
    drops: list[DroppedTask] = field(default_factory=list)
    reverted: list[Case] = field(default_factory=list)  # of the set, and reverted since
    mistakes: list[Mistake] = field(default_factory=list)  # all that are on record

    @property
    def reasons(self) -> dict[str, int]:
        return dict(Counter(drop.reason for drop in self.drops))


def learn(
    replayer: Replayer,
    out: Path,
    *,
    since: float = 0,
    repo: str = "",
    tried: Mapping[str, float] | None = None,
    jobs: int | None = 1,
    progress: Callable[[str], None] = lambda _: None,
) -> Learned:
    """Merge candidates into `out`, each as soon as it is proven, so that a kill loses nothing.

    `repo` limits it to one working tree's tasks. `tried` says when tasks were given up on.
    """
    sets.read_open_set(out)  # a frozen or broken set is refused before any work
    store, learned = store_of(replayer.gate), Learned()
    notice_reverts(replayer.repo, store, repo)
    learned.mistakes = store.mistakes()
    reverted = {mistake.task for mistake in learned.mistakes if mistake.kind == "revert"}
    overridden = {mistake.task for mistake in learned.mistakes if mistake.kind == "override"}
    with sets.editing(out) as cases:
        learned.reverted = _retire(cases, reverted)
    ready = {case.id: case for case in sets.read_open_set(inbox(replayer.repo))}
    carry_over(replayer.repo, ready, out)

    blocked = sa.select(attempts.c.task).where(attempts.c.status.in_(("rejected", "review")))
    where = (tasks.c.id.in_(blocked), *([tasks.c.repo == repo] if repo else []))
    found = [
        (outcome.id, how)
        for outcome in store.outcomes(*where, since=since, with_changes=False)
        if (how := lesson_in(outcome))
        and (outcome.ended_at or 0) > (tried or {}).get(outcome.id, 0)
    ]
    # Oldest first, so that of two like changes the original is kept.
    wanted = dict(reversed(found))
    solved = {name for name, how in wanted.items() if how != "open"}
    names = [*(name for name in ready if name not in wanted and not since), *wanted]
    learned.known = [n for n in names if n in cases and (cases[n].ground_truth or n not in solved)]
    known = set(learned.known)
    fresh = [name for name in names if name not in known]
    seen = _Duplicates(list(cases.values()))

    def attempt(name: str) -> Case | DroppedTask:
        if name in reverted:
            return DroppedTask(name, "reverted")
        if name in ready and (ready[name].ground_truth or name not in solved):
            return ready[name]
        try:
            outcome = store.get(name)
            case = draft(replayer, outcome, wanted[name])
            if name in overridden:
                case = case.tagged("override")
            return seen.duplicate(case) or proven(replayer, case, outcome)
        except Unproven as error:
            return DroppedTask(name, error.reason, error.detail)
        except ConflictError:
            return DroppedTask(name, "no-base")
        except (CheckError, UsageError) as error:
            return DroppedTask(name, "error", str(error))

    # Open ones last: a later task may have solved them.
    for wave in ([n for n in fresh if n in solved], [n for n in fresh if n not in solved]):
        for _, result in in_threads(attempt, wave, jobs):
            result = (isinstance(result, Case) and seen.duplicate(result)) or result
            if isinstance(result, DroppedTask):
                learned.drops.append(result)
            else:
                seen.add(result)
                _put(out, result)
                learned.cases.append(result)
            done = len(learned.cases) + len(learned.drops)
            progress(f"{done} of {len(fresh)} tasks, {len(learned.cases)} cases")
    return learned


class _Duplicates:
    """Finds duplicates: solved cases by their change, and unsolved ones by their instruction."""

    def __init__(self, cases: list[Case]) -> None:
        self._first: dict[str, str] = {}
        for case in cases:
            self.add(case)

    def add(self, case: Case) -> None:
        if "reverted" not in case.metadata.tags:
            self._first.setdefault(_wording(case), case.id)
        if case.ground_truth:
            self._first.setdefault(mine.fingerprint(case), case.id)

    def duplicate(self, case: Case) -> DroppedTask | None:
        key = mine.fingerprint(case) if case.ground_truth else _wording(case)
        first = self._first.get(key, case.id)
        return DroppedTask(case.id, "duplicate", first) if first != case.id else None


def _wording(case: Case) -> str:
    """A key for the instruction. It has the main file, since "fix the test" is common."""
    opening = " ".join(case.instruction.partition("\n\n")[0].lower().split())
    return repr((opening, case.metadata.file, case.must_pass))


def _put(out: Path, case: Case) -> None:
    """Add a case. It replaces only an unsolved case of the same id, and only if it is solved."""
    with sets.editing(out) as cases:
        if case.id not in cases or (case.ground_truth and not cases[case.id].ground_truth):
            cases[case.id] = case


def _retire(cases: dict[str, Case], reverted: Collection[str]) -> list[Case]:
    """A candidate is archived. An approved case is only tagged: a person has vouched for it."""
    changed = []
    for case in [cases[name] for name in reverted if name in cases]:
        if "reverted" not in case.metadata.tags:
            status = "archived" if case.status == "candidate" else case.status
            cases[case.id] = case.tagged("reverted").model_copy(update={"status": status})
            changed.append(cases[case.id])
    return changed
