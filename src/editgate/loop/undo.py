"""Taking a task's changes out of the working tree, and putting them back."""

import time
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from editgate.change import Change, FileChange
from editgate.errors import ConflictError, UsageError
from editgate.loop.record.changes import base_of, keep, original
from editgate.loop.record.task_record import TaskRecord
from editgate.store import Mistake, Outcome
from editgate.wording import listed
from editgate.workspace import Repository, Tree
from editgate.workspace.authorship import Ledger, records
from editgate.workspace.merge import Unmergeable, merged

if TYPE_CHECKING:
    from editgate.store.store import Store


def undo(
    record: TaskRecord, person: str = "", files: Collection[str] = (), *, dry_run: bool = False
) -> Change:
    """Take out the task's own lines, in all its files or in these. Returns what is written.

    If any of those lines has been edited since, nothing is. What is taken out is copied to a
    folder, which the task's message then names.
    """
    repo, task = record.repo, record.outcome
    require_home(repo, task)
    if task.undone_at:
        raise UsageError(f"The task {task.id} is already undone.")
    if task.writer == "agent" and not task.end_tree:
        base, now = _unfinished(repo, task)
        change = repo.diff(base, now)
        if dry_run:
            return _lacking(repo, change.reversed(), files)
        # On record before anything is touched, so that `redo` can bring it all back.
        record.rebase(base)
        record.end(
            status="rejected",
            reason="undone",
            message="The task was undone before its finish check.",
            applied=bool(change),
            end_tree=now.id,
            kept=keep(base, change),
        )
    whole = _written(repo, record.outcome).reversed() if record.outcome.applied else Change()
    if not (written := _lacking(repo, whole, files)) or dry_run:
        return written  # the change may be on another branch, and can still be undone there
    kept = repo.take_out(written)
    said = record.outcome.message + f" What undo took out is in {kept}." * bool(kept)
    record.update(message=said.strip())
    if files and not set(files) >= set(whole.paths):
        return written
    record.update(applied=False, undone_at=time.time())
    if record.store:
        for review in record.store.reviews(task=task.id):
            record.store.settle(review, "superseded")
        if task.reason == "passed":
            record.store.add_mistake(Mistake(task.id, "revert", len(task.attempts), person))
    return written


def redo(record: TaskRecord, files: Collection[str] = (), *, dry_run: bool = False) -> Change:
    repo, task = record.repo, record.outcome
    require_home(repo, task)
    if not (task.undone_at or (files and task.applied)):
        raise UsageError(f"The task {task.id} has not been undone.")
    written = _lacking(repo, _written(repo, task), files)
    if not dry_run:
        repo.write(written)
        record.update(applied=True, undone_at=None)
        if record.store:
            record.store.withdraw_mistake(task.id, "revert")
    return written


def _unfinished(repo: Repository, task: Outcome) -> tuple[Tree, Tree]:
    """The working tree without the agent's work, and with it."""
    if task.session not in [one.session for one in records(repo)]:
        return base_of(repo, task), repo.snapshot()
    with Ledger.open(repo, task.session or "") as ledger:
        now, record = ledger.observe(unsure=True), ledger.record
        return ledger.base.with_files(
            {p: now.read(p) for p in (*record.unsure, *record.mixed)}
        ), now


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


def _lacking(repo: Repository, change: Change, files: Collection[str]) -> Change:
    """The part of a change that the working tree does not have yet, merged with what it has."""
    if unknown := set(files) - set(change.paths):
        raise UsageError(f"The task did not change {listed(sorted(unknown))}.")
    now, ignored = repo.snapshot(), repo.ignored(change.paths)
    found, clashing = [], []
    for file in (file for file in change if not files or file.path in files):
        there = file.before if file.path in ignored else now.read(file.path)
        try:
            found.append(FileChange(file.path, there, merged(file, there)))
        except Unmergeable:
            clashing.append(file.path)
    if clashing:
        raise ConflictError(
            f"{listed(clashing)} changed since, in the same lines. Nothing was written. "
            "`--file` takes the other files alone."
        )
    return Change(tuple(file for file in found if file.before != file.after))
