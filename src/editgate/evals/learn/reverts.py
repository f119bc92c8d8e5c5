"""Finds the commits that took back an accepted change, and records them as the gate's mistakes."""

from collections import Counter
from datetime import UTC, datetime
from functools import cache

from editgate.change import Change, FileChange
from editgate.errors import CheckError
from editgate.evals.mining import history
from editgate.evals.mining.history import Commit
from editgate.redact import redact
from editgate.store import Mistake, Outcome
from editgate.store.store import Store
from editgate.workspace import Repository

MOST_TASKS = 2000
MOST_COMMITS = 2000


def notice_reverts(repo: Repository, store: Store, only: str = "") -> list[Mistake]:
    """Returns the new ones. A revert that has itself been reverted is withdrawn.

    `only` limits it to one working tree's tasks.
    """
    equal = {"reason": "passed", **({"repo": only} if only else {})}
    accepted = [task for task in store.outcomes(limit=MOST_TASKS, equal=equal) if task.kept]
    if not accepted:
        return []
    since = datetime.fromtimestamp(int(accepted[-1].started_at) - 1, UTC).isoformat()
    commits = [c for c in reversed(history.commits(repo, "HEAD", MOST_COMMITS, since)) if c.parents]
    trees = {c.id: (repo.tree(c.parents[0]), repo.tree(c.id)) for c in commits}
    paths = {name: set(old.differences(new)) for name, (old, new) in trees.items()}
    diff = cache(lambda name: repo.diff(*trees[name]))
    known = {mistake.task: mistake for mistake in store.mistakes() if mistake.kind == "revert"}
    new = []
    for task in accepted:
        revert, back, mine = None, False, set(task.change.paths)
        undone = task.change.reversed()
        for commit in commits:
            if commit.date.timestamp() < int(task.started_at) or not mine <= paths[commit.id]:
                continue
            if _makes(commit, diff(commit.id), undone) and _is_later(repo, commit, task):
                revert = commit
            elif revert and _makes(commit, diff(commit.id), task.change):
                revert, back = None, True
        if revert and task.id not in known:
            author = repo.git.line("rev-list", "-1", "--format=%an", revert.id).partition("\n")[2]
            about = (author, revert.subject, revert.id, revert.date.timestamp())
            store.add_mistake(mistake := Mistake(task.id, "revert", len(task.attempts), *about))
            new.append(mistake)
        elif back and not revert and task.id in known and known[task.id].commit:
            store.withdraw_mistake(task.id, "revert")
    return new


def _makes(commit: Commit, made: Change, wanted: Change) -> bool:
    """Whether a commit makes the wanted line changes. One marked as a revert may do more."""
    said = commit.is_revert
    files = {file.path: file for file in made}
    for file in wanted:
        theirs = files[file.path]
        if (theirs.before, theirs.after) == (file.before, file.after):
            continue
        ours, has = _lines(file), _lines(theirs)
        if not ours or not (ours <= has if said else ours == has):
            return False
    return said or len(made) == len(wanted)


def _lines(file: FileChange) -> Counter[tuple[str, str]]:
    """Net of lines that only move, since two diffs of the same texts may pair them otherwise."""
    came, gone = (
        Counter(filter(None, map(str.strip, redact("\n".join(side.values())).split("\n"))))
        for side in (file.added, file.removed)
    )
    signed = (("+", came - gone), ("-", gone - came))
    return Counter({(sign, line): n for sign, lines in signed for line, n in lines.items()})


def _is_later(repo: Repository, commit: Commit, task: Outcome) -> bool:
    """Whether the commit came after the task, by ancestry: dates are coarse and change."""
    try:
        return bool(repo.git("rev-list", "--max-count=1", commit.id, f"^{task.head}"))
    except CheckError:  # the task's commit is gone
        return True
