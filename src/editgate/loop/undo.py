"""Taking a task's changes out of the working tree, and putting them back."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

from editgate.change import Change
from editgate.errors import ConflictError, UsageError
from editgate.loop.record.changes import base_of, keep, original
from editgate.loop.record.task_record import TaskRecord
from editgate.store import Mistake, Outcome
from editgate.wording import listed
from editgate.workspace import Repository

if TYPE_CHECKING:
    from editgate.store.store import Store


def undo(record: TaskRecord, person: str = "") -> Change:
    """Returns what was written. A file that has been edited since stops the whole undo.

    What it takes out is copied to a folder, which the task's message then names.
    """
    repo, task = record.repo, record.outcome
    require_home(repo, task)
    if task.undone_at:
        raise UsageError(f"The task {task.id} is already undone.")
    if task.writer == "agent" and not task.end_tree:
        # On record before anything is touched, so that `redo` can bring it all back.
        base, now = base_of(repo, task), repo.snapshot()
        change = repo.diff(base, now)
        record.end(
            status="rejected",
            reason="undone",
            message="The task was undone before its finish check.",
            applied=bool(change),
            end_tree=now.id,
            kept=keep(base, change),
        )
    if not record.outcome.applied:
        return Change()
    if not (written := _lacking(repo, _written(repo, record.outcome).reversed())):
        return written  # the change may be on another branch, and can still be undone there
    kept = repo.take_out(written)
    said = record.outcome.message + f" What undo took out is in {kept}." * bool(kept)
    record.update(applied=False, undone_at=time.time(), message=said.strip())
    if record.store and task.reason == "passed":
        record.store.add_mistake(Mistake(task.id, "revert", len(task.attempts), person))
    return written


def redo(record: TaskRecord) -> Change:
    repo, task = record.repo, record.outcome
    require_home(repo, task)
    if not task.undone_at:
        raise UsageError(f"The task {task.id} has not been undone.")
    repo.write(written := _lacking(repo, _written(repo, task)))
    record.update(applied=True, undone_at=None)
    if record.store:
        record.store.withdraw_mistake(task.id, "revert")
    return written


def latest(repo: Repository, store: "Store", undone: bool = False) -> Outcome:
    """This working tree's newest task that can be undone or, with `undone`, redone."""
    if outcome := store.latest(str(repo.root), undone):
        return outcome
    raise UsageError(f"There is no task to {'redo' if undone else 'undo'}.")


def require_home(repo: Repository, task: Outcome) -> None:
    """Worktrees and teams share a store. A repository that has merely been moved is at home."""
    if task.repo != str(repo.root) and Path(task.repo, ".git").exists():
        raise UsageError(f"The task {task.id} belongs to {task.repo}: name that with --repo.")


def _written(repo: Repository, task: Outcome) -> Change:
    change = original(repo, task.kept)
    passed = task.accepted or task.reason in ("shadow", "unchecked")
    if task.writer == "editgate" or passed or (task.kept and task.kept.new_tree == task.end_tree):
        return change
    # The task's change ends with an edit that the agent was not allowed to write.
    return repo.diff(base_of(repo, task), repo.tree(task.end_tree))


def _lacking(repo: Repository, change: Change) -> Change:
    """The part of a change that the working tree does not have yet."""
    now = repo.snapshot()
    ignored = repo.ignored(change.paths)
    rest = Change(tuple(f for f in change if f.path in ignored or now.read(f.path) != f.after))
    if moved := [f.path for f in rest if f.path not in ignored and now.read(f.path) != f.before]:
        raise ConflictError(f"{listed(moved)} changed since. Nothing was written.")
    return rest
