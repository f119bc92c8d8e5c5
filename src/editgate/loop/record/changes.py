"""Changes on their way into the store, and back out of it exactly as they were."""

from contextlib import suppress

from editgate.change import Change
from editgate.errors import ConflictError, EditgateError
from editgate.loop.record.bases import commit_tree
from editgate.store import Outcome, StoredChange
from editgate.workspace import Repository, Tree

MOST_BASE_BYTES = 50_000_000


def keep(base: Tree, change: Change) -> StoredChange | None:
    if not change:
        return None
    # The base lacks a git-ignored file that the change edits.
    absent = {f.path: f.before for f in change if f.before != base.read(f.path)}
    return StoredChange(
        change, change.digest, base.with_files(absent).id, base.with_files(change.after).id
    )


def keep_base(repo: Repository, head: str, base: Tree) -> StoredChange | None:
    """What sets a base apart from its commit. It is there, though empty, for a clean tree."""
    commit = repo.tree(head)
    change = repo.diff(commit, base)
    size = sum(len(side.data) for f in change for side in (f.before, f.after) if side)
    return (
        StoredChange(change, change.digest, commit.id, base.id) if size <= MOST_BASE_BYTES else None
    )


def original(repo: Repository, kept: StoredChange | None) -> Change:
    """The change with any secrets that the store took out, so that it can be written."""
    if kept is None or not kept.redacted:
        return kept.change if kept else Change()
    try:
        old, new = repo.tree(kept.old_tree), repo.tree(kept.new_tree)
        change = repo.diff(old, new)
        if change.digest == kept.digest:
            return change
    except EditgateError:
        pass
    raise ConflictError(
        "This change held a secret, which the store does not keep, and this repository no longer "
        "has the original. Nothing was written."
    )


def base_of(repo: Repository, outcome: Outcome) -> Tree:
    """A stored task's base, rebuilt from its commit if the snapshot has been cleared away."""
    with suppress(ConflictError):
        commit_tree(repo, outcome)  # a snapshot shares its unchanged files with its commit
    try:
        return repo.tree(outcome.base_tree)
    except EditgateError:
        if outcome.base is None:
            raise ConflictError(f"The base of task {outcome.id} is gone.") from None
        return commit_tree(repo, outcome).with_files(original(repo, outcome.base).after)
