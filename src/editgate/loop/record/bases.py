"""Keeps the files of a task's commit, which git forgets once it is amended or rebased away.

They go into packs under editgate's own folder, since a ref would show among the user's. Each pack
holds only what neither the published branch nor an earlier pack of its period has. So no period
needs another, and an old one can be dropped whole.
"""

import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from editgate.errors import ConflictError, EditgateError, UsageError
from editgate.store import Outcome
from editgate.workspace import Repository, Tree, disk
from editgate.workspace.git import Git

if TYPE_CHECKING:
    from editgate.store.store import Store

PERIOD = 30 * 86400
_PUBLISHED = [
    f"refs/remotes/{remote}/{branch}"
    for remote in ("origin", "upstream")
    for branch in ("HEAD", "main", "master")
]
_PACK = ("pack-objects", "--quiet", "--revs", "--missing=allow-any")


def published(repo: Repository) -> str | None:
    """The tip of the remote's main branch: the one history that nobody rewrites."""
    for name in _PUBLISHED:
        with suppress(KeyError):
            return repo.objects.read(f"{name}^{{commit}}")[0]
    return None


def preserve(repo: Repository, commit: str) -> None:
    """Returns at once: git does the work beside the agent's next attempt."""
    folder = repo.state / "bases"
    with suppress(EditgateError, OSError):  # a verdict is not lost over this
        tree, tip = repo.tree(commit).id, published(repo)
        safe = tip and repo.tree(tip).id
        period = int(time.time() // PERIOD)
        stem = f"{period}-{tree}"
        packs = [f"{index.stem}.pack" for index in folder.glob(f"pack/{period}-*.idx")]
        if tree == safe or any(name.startswith(stem) for name in packs):
            return
        (folder / "pack").mkdir(parents=True, exist_ok=True)
        disk.publish(folder / "info/alternates", b"../../objects\n")
        earlier = [f"--keep-pack={name}" for name in packs]
        process = _git(repo).start(*_PACK, *earlier, str(folder / "pack" / stem))
        assert process.stdin
        with process.stdin:
            process.stdin.write((f"{tree}\n^{safe}\n" if safe else f"{tree}\n").encode())
        process.stdin = None
        threading.Thread(target=process.communicate, name="editgate-base", daemon=True).start()


def trim(state: Path, store: "Store") -> None:
    """Drop the periods that ended before the store's oldest task began."""
    if not (files := list(state.glob("bases/pack/*"))):
        return
    with suppress(EditgateError, OSError):  # the next task tries again
        needed_from = (store.oldest() or time.time()) // PERIOD * PERIOD
        for path in files:
            if path.stat().st_mtime < needed_from:
                path.unlink()


def commit_tree(repo: Repository, outcome: Outcome) -> Tree:
    """The tree of the commit beneath a stored task's base, brought back if git has dropped it."""
    with suppress(UsageError):
        return repo.tree(outcome.head)
    if outcome.base:
        tree = outcome.base.old_tree
        with suppress(EditgateError):
            if (repo.state / "bases").exists():
                wanted = f"{tree}\n^{repo.tree('HEAD').id}\n".encode()
                repo.git("unpack-objects", "-q", stdin=_git(repo)(*_PACK, "--stdout", stdin=wanted))
            repo.git("rev-list", "--quiet", "--objects", tree)  # fails unless it is whole
            return repo.tree(tree)
    raise ConflictError(f"The base of task {outcome.id} is gone.")


def _git(repo: Repository) -> Git:
    return repo.git.with_env(GIT_OBJECT_DIRECTORY=str(repo.state / "bases"))
