"""Maintains a set: verifies and proves cases, archives stale ones, finds the hardest."""

import re
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import TypeVar

from editgate.cases import Case, sets
from editgate.checks.ids import file_of
from editgate.errors import CheckError, UsageError
from editgate.evals.mining import fairness, history
from editgate.evals.mining.instruction import answer_lines, describe, holds_answer, task_of
from editgate.evals.mining.prove import Unproven, prove
from editgate.evals.mining.pull_requests import PullRequests
from editgate.evals.parallel import in_threads
from editgate.evals.replay import Replay, Replayer
from editgate.evals.running.grade import grade, new_findings, not_green
from editgate.evals.runs import Run
from editgate.languages.python.nodes import parse
from editgate.languages.python.symbols import definitions
from editgate.workspace import Tree
from editgate.workspace.git import split

T = TypeVar("T")
Progress = Callable[[str], None]

_BRANCH_AGE = timedelta(days=60)


@dataclass(frozen=True)
class Verified:
    case: str
    problems: tuple[str, ...] = ()
    error: str = ""  # why it could not be checked
    unfair: bool = False  # some of the problems are that it cannot be solved from its prompt
    mended: bool = False


@dataclass(frozen=True)
class CasePassRate:
    case: Case
    pass_rate: float
    answers: int


def verify(
    replayer: Replayer,
    path: Path,
    cases: Sequence[Case],
    *,
    mend: PullRequests | None = None,
    jobs: int | None,
    progress: Progress,
) -> list[Verified]:
    """For each case: the reference passes, doing nothing fails, and the prompt is fair.

    An unfair case is marked in the set, unless that is frozen. With `mend`, it is first mended.
    """

    def check(case: Case) -> tuple[Verified, Case]:
        try:
            replay = replayer.replay(case)
            unfair = fairness.unfairness(replay)
            if unfair and mend:
                with suppress(Unproven):
                    more = _from_pull_request(replay, mend) if fairness.VAGUE in unfair else ""
                    replay = replayer.replay(fairness.mended(replayer, replay, more))
                    unfair = fairness.unfairness(replay)
            problems = (*_problems(replay), *unfair)
        except CheckError as error:
            return Verified(case.id, error=str(error)), case
        mended = replay.case.digest != case.digest
        return Verified(case.id, problems, "", bool(unfair), mended), fairness.marked(
            replay.case, bool(unfair)
        )

    if mend:
        sets.read_open_set(path)  # a frozen set is refused before the work, not after it
    found = _for_each(check, cases, jobs, progress)
    changed = [(case, found[case.id][1]) for case in cases if found[case.id][1] != case]
    if changed and not cases[0].frozen:
        with sets.editing(path) as stored:
            stored.update({old.id: new for old, new in changed if stored.get(old.id) == old})
    return [found[case.id][0] for case in cases]


def _from_pull_request(replay: Replay, pull_requests: PullRequests) -> str:
    repo, name = replay.gate.repo, replay.case.metadata.commit
    if not (commit := name and history.named(repo, name)):
        return ""
    merges = [m for m, branch in history.merges(repo, "HEAD", [commit]) if commit in branch]
    return describe([], replay.reference, pull_requests.about([commit, *merges]))


def _for_each(
    work: Callable[[Case], T], cases: Sequence[Case], jobs: int | None, progress: Progress
) -> dict[str, T]:
    """The result of the work on each case, by its id."""
    found = {}
    for case, result in in_threads(work, cases, jobs):
        found[case.id] = result
        progress(f"{len(found)} of {len(cases)} cases")
    return found


def _problems(replay: Replay) -> Iterable[str]:
    case = replay.case
    if leaks(replay):
        yield "the prompt holds the answer"
    if case.ground_truth and not replay.reference:
        yield "the reference changes nothing"
    if case.tested:
        files = sorted({file_of(test) for test in case.fail_to_pass})
        focus = files if all(map(replay.before.read, files)) else None
        if not not_green(case.fail_to_pass, replay.test(replay.before, focus)):
            yield "doing nothing passes"
    if not replay.reference:
        return
    red = []
    if case.tested:
        results = replay.test(replay.after(replay.reference))
        red = not_green([*case.fail_to_pass, *case.pass_to_pass], results)
    if red:
        yield f"the reference fails {', '.join(red[:3])}"
    elif not (result := grade(replay, replay.reference)).passed:
        yield f"the reference fails: {result.detail}"
    elif case.form != "snippet" and (findings := new_findings(replay, replay.reference)):
        yield f"the reference adds a finding: {findings[0].message}"


def prove_set(
    replayer: Replayer,
    path: Path,
    cases: Sequence[Case],
    repeats: int,
    *,
    jobs: int | None,
    progress: Progress,
) -> dict[str, str]:
    """Prove these cases and save their tests in the set. Returns the reason for each failure."""

    def attempt(case: Case) -> Case | str:
        try:
            return prove(replayer, case, repeats)
        except (Unproven, CheckError) as error:
            return str(error)

    sets.read_open_set(path)  # a frozen set is refused before the work, not after it
    found = _for_each(attempt, cases, jobs, progress)
    with sets.editing(path) as stored:
        for name, proof in found.items():
            if isinstance(proof, Case) and name in stored:
                tests = {
                    key: getattr(proof, key) for key in ("fail_to_pass", "pass_to_pass", "base")
                }
                stored[name] = stored[name].model_copy(update=tests)
    return {name: why for name, why in sorted(found.items()) if isinstance(why, str)}


def newest_date(cases: Iterable[Case]) -> str | None:
    """From when to look for new commits: earlier than the newest case, as branches merge late."""
    dates = [c.metadata.date.date() for c in cases if c.origin == "mined" and c.metadata.date]
    return (max(dates) - _BRANCH_AGE).isoformat() if dates else None


def leaks(replay: Replay) -> bool:
    """Whether the instruction or the context gives the reference away."""
    case, telling = replay.case, answer_lines(replay.reference)
    # The context may quote other files of the base, and a reference may copy from those.
    quoted = (replay.base.read(path) for path in re.findall(r"(?m)^(\S.*)\n```", case.context))
    old = " ".join(" ".join(file.text.split()) for file in quoted if file)
    return holds_answer(
        f"{task_of(case.instruction)}\n{case.context}", [n for n in telling if n not in old]
    )


def archive_gone(path: Path, tree: Tree) -> list[str]:
    """Archive the cases whose code is no longer in `tree`. Moved code is not gone."""
    gone = [c.id for c in sets.select(sets.read_open_set(path)) if _is_gone(c, tree)]
    return [case.id for case in sets.set_status(path, gone, "archived")] if gone else []


def _is_gone(case: Case, tree: Tree) -> bool:
    if not case.base.commit or not case.files or not case.metadata.commit:
        return False
    try:
        then = Tree.at(tree.repo, case.metadata.commit)
    except UsageError:
        return False
    # What the case itself removed does not count as lost.
    had = {path: _defined(then, path) for path in case.files if then.read(path)}
    moves = {}
    if not all(map(tree.read, had)):
        renames = ("diff-tree", "-r", "-z", "-M", "--name-status", "--diff-filter=R")
        listing = split(tree.repo.git(*renames, then.id, tree.id))
        moves = dict(zip(listing[1::3], listing[2::3], strict=True))
    parts = (symbol.rpartition("::") for symbol in case.metadata.symbols)
    if symbols := [(path, name) for path, _, name in parts if name in had.get(path, ())]:
        return not any(name in _defined(tree, moves.get(path, path)) for path, name in symbols)
    return bool(had) and not any(tree.read(moves.get(path, path)) for path in had)


def _defined(tree: Tree, path: str) -> set[str]:
    return set(definitions(parse(path, tree.read(path))))


def hardest(cases: Sequence[Case], runs: Iterable[Run], count: int) -> list[CasePassRate]:
    """The cases that agents passed least often. Controls and errors say nothing of that."""
    digests = {case.id: case.digest for case in cases}
    passes = defaultdict(list)
    for run in runs:
        for result in () if run.variant.is_control else run.results:
            if result.status in ("passed", "failed") and digests.get(result.case) == result.digest:
                passes[result.case].append(result.passed)
    tried = [
        CasePassRate(case, statistics.fmean(passes[case.id]), len(passes[case.id]))
        for case in cases
        if passes[case.id]
    ]
    return sorted(tried, key=lambda one: (one.pass_rate, -one.answers))[:count]
