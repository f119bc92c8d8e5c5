"""Which past failures an eval run may show: none that gives a graded answer away."""

from functools import lru_cache

from editgate.cases import Case, parse_set
from editgate.cases.sets import is_set
from editgate.evals.replay import Replayer
from editgate.loop.past_fixes import PastFixes
from editgate.loop.record.learning import own_tasks
from editgate.loop.record.task_record import store_of
from editgate.store import Outcome

_SHORTEST_LINE = 12


def allowed_examples(replayer: Replayer, case: Case) -> PastFixes | None:
    """None unless the policy opts in, and for a frozen case whose set cannot be looked into."""
    settings = replayer.policy.learn
    if not settings.examples_in_evals:
        return None
    frozen = _frozen(replayer)
    if case.frozen and all(other.frozen != case.frozen for other in frozen):
        return None
    guarded = [case, *frozen]
    names = {one.id for one in guarded}
    answers = {line for one in guarded for line in _answer(one)}

    def allowed(outcome: Outcome) -> bool:
        # Attempts too, and old lines too: a later task's diff quotes the answer as its context.
        changes = [outcome.change, *(attempt.change for attempt in outcome.attempts)]
        text = _squeezed("".join(change.diff() for change in changes))
        same_files = set(case.files).intersection(outcome.change.paths)
        return not (outcome.id in names or same_files or any(line in text for line in answers))

    only = own_tasks(replayer.repo, replayer.policy)
    return PastFixes(store_of(replayer.gate), settings.examples, only, allowed)


@lru_cache(maxsize=1)
def _frozen(replayer: Replayer) -> list[Case]:
    """The cases of every frozen set in the working tree."""
    tree = replayer.repo.snapshot()
    files = {path: tree.read(path) for path in tree.paths() if path.endswith(".jsonl")}
    found = [
        parse_set(file.text, path) for path, file in files.items() if file and is_set(path, file)
    ]
    return [case for cases in found for case in cases if case.frozen]


def _answer(case: Case) -> set[str]:
    lines = case.ground_truth.split("\n")
    if case.form == "patch":
        lines = [line[1:] for line in lines if line.startswith("+") and not line.startswith("+++")]
    squeezed = set(map(_squeezed, lines)) - {""}
    return {line for line in squeezed if len(line) >= _SHORTEST_LINE} or squeezed


def _squeezed(text: str) -> str:
    return "".join(text.split())
