"""Where copies and caches are kept, and clearing them."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from editgate.workspace import disk
from editgate.workspace.repository import Repository

_CACHES = ("cache", "history.json", "mining", "learning")


def copies(state: Path, *, mounted: bool) -> Path:
    """Under the git directory, if a sandbox mounts them somewhere else.

    A copy that is used where it lies goes to the user's cache: some tools skip every path with
    `.git` in it, and many look for configuration and packages in the folders above.
    """
    if mounted:
        return state / "copies"
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "editgate"
    folder = cache / hashlib.sha256(os.fsencode(state)).hexdigest()[:16]
    if not (folder / "origin").exists():
        for origin in cache.glob("*/origin"):
            with suppress(OSError):  # another check may be removing it too
                if not os.path.exists(origin.read_bytes()):  # its repository is gone
                    disk.remove(origin.parent)
        state.mkdir(exist_ok=True)
        disk.publish(folder / "origin", os.fsencode(state))
    return folder


def packages(state: Path) -> Path:
    """Those that were fetched for one side of a change. A sandbox shows them at this very path."""
    (folder := copies(state, mounted=False) / "packages").mkdir(exist_ok=True)
    return folder


def clear(repo: Repository, *, snapshots: bool) -> tuple[int, int]:
    """Returns the bytes freed, and how many copies stayed because a check is using them."""
    freed = sum(_remove(repo.state / name) for name in _CACHES)
    if snapshots:
        freed += sum(map(_remove, (repo.state / "objects").glob("??")))
    freed += _remove(packages(repo.own_state))
    busy = 0
    for mounted in (True, False):
        for lock in copies(repo.own_state, mounted=mounted).glob("*.lock"):
            try:
                with FileLock(lock, timeout=0):
                    freed += _remove(lock.with_suffix(""))
            except Timeout:
                busy += 1
    return freed, busy


def _remove(path: Path) -> int:
    files = [Path(folder, name) for folder, _, names in os.walk(path) for name in names]
    size = sum(file.lstat().st_size for file in files or [path] if os.path.lexists(file))
    disk.remove(path)
    return size
