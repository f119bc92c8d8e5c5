"""Writing a change to the working tree: whole or not at all, even across `kill -9`."""

import json
import os
import stat
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from editgate.change import EXECUTABLE, SYMLINK, Change, File, FileChange
from editgate.errors import ConflictError
from editgate.wording import listed
from editgate.workspace import disk
from editgate.workspace.git import split
from editgate.workspace.git_directory import GitDirectory
from editgate.workspace.objects import SUBMODULE
from editgate.workspace.tree import Tree

STAGING = ".editgate-landing"
_LOCK_SECONDS = 120


class Landing:
    """New files are staged first; a journal then covers the renames that put them in place.

    A rename keeps a file's inode and time. By those, recovery tells the landing's own files from
    any that have been written since, even with the same bytes.
    """

    def __init__(self, repo: GitDirectory) -> None:
        self._repo, self._root = repo, repo.root
        self._journal = repo.own_state / "landing.journal"
        self._lock = FileLock(repo.own_state / "landing.lock", timeout=_LOCK_SECONDS)
        # In the working tree, since a rename cannot leave its file system.
        self._staging = repo.root / STAGING

    def land(self, change: Change) -> None:
        files = [
            f for f in change if not any(s and s.mode == SUBMODULE for s in (f.before, f.after))
        ]
        if not files:
            return
        try:
            with self._lock:
                self.recover()
                try:
                    self._land(Change(tuple(self._beyond_sparse(files))))
                finally:
                    self._take_back(self._left())
        except Timeout:
            raise ConflictError("Another change is still landing. Nothing was written.") from None

    def recover(self) -> None:
        """Undo a landing that was cut short, or wait for one that is under way."""
        if not (self._journal.exists() or self._staging.exists()):
            return
        with self._lock:
            left = self._left()
            kept = self.keep(left.after)
            self._take_back(left)
        if left:
            from editgate.logs import logger

            said = f"A landing was cut short, so {listed(left.paths, 5)} went back to how it was."
            logger(__name__).warning(said + f" What it had written is in {kept}." * bool(kept))

    def keep(self, files: dict[str, File | None]) -> Path | None:
        """Copy files that are about to be taken out to a new folder, which is never cleared."""
        if not any(files.values()):
            return None
        (parent := self._repo.state / "kept").mkdir(exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%d-%H%M-"), dir=parent))
        for path, file in files.items():
            if file and file.mode != SUBMODULE:
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                disk.create(folder / path, file)
        return folder

    def _beyond_sparse(self, files: list[FileChange]) -> list[FileChange]:
        """A file that a sparse checkout leaves out is written as a new one. Git then sees it."""
        absent = {f.path for f in files if f.before and not os.path.lexists(self._root / f.path)}
        rows = split(self._repo.git("ls-files", "-tz")) if absent else []
        left_out = absent & {row[2:] for row in rows if row[0] == "S"}
        if removed := [f.path for f in files if f.path in left_out and not f.after]:
            raise ConflictError(
                f"{listed(removed, 5)} cannot be removed from outside the sparse checkout. "
                "Widen that with `git sparse-checkout add`. Nothing was written."
            )
        return [FileChange(f.path, None, f.after) if f.path in left_out else f for f in files]

    def _land(self, change: Change) -> None:
        removed = {file.path for file in change if file.after is None}
        for file in change:
            self._require_room(file, removed)
        self._stage(change)
        stamps = [_stamp(self._staging / str(number)) for number in range(len(change))]
        journal = {"change": change.to_json(), "stamps": stamps, "head": self._committed().id}
        disk.publish(self._journal, json.dumps(journal).encode(), durable=True)
        for file in change:
            self._require_unmoved(file)
        self._swap(change)
        self._journal.unlink()

    def _left(self) -> Change:
        """What an unfinished landing wrote, and nobody has touched or committed since."""
        if not self._journal.exists():
            return Change()
        journal, head = json.loads(self._journal.read_bytes()), self._committed()
        change, left = Change.from_json(journal["change"]), []
        done = [file for file in change if self._holds(file.path, file.after)]
        written = {file.path for file in done}
        for number, (file, stamp) in enumerate(zip(change, journal["stamps"], strict=True)):
            if file.after:
                ours = _stamp(self._root / file.path) == stamp
            else:
                ours = os.path.lexists(self._staging / f"removed-{number}")
            committed = head.id != journal["head"] and head.read(file.path) == file.after
            if ours and not committed and self._holds(file.path, file.after):
                with suppress(ConflictError):  # something of the user's is in its way
                    self._require_room(FileChange(file.path, file.after, file.before), written)
                    left.append(file)
        finished_by_hand = len(left) < len(done) == len(change)
        return Change() if finished_by_hand else Change(tuple(left))

    def _take_back(self, left: Change) -> None:
        if left:
            self._stage(left.reversed(), "back-")
            self._swap(left.reversed(), "back-")
        self._journal.unlink(missing_ok=True)
        disk.remove(self._staging)

    def _committed(self) -> Tree:
        return Tree.at(self._repo, "HEAD")

    def _require_unmoved(self, file: FileChange) -> None:
        if not self._holds(file.path, file.before):
            raise ConflictError(f"{file.path} changed after the check began. Nothing was written.")

    def _holds(self, path: str, expected: File | None) -> bool:
        found = disk.read(self._root, path)
        if found is None or expected is None:
            return found is expected
        # Not the execute bit, which some file systems do not keep.
        return found.data == expected.data and (found.mode == SYMLINK) == (expected.mode == SYMLINK)

    def _require_room(self, file: FileChange, removed: set[str]) -> None:
        parts = file.path.split("/")
        if {"", ".", "..", ".git"} & {part.lower() for part in parts}:
            raise ConflictError(f"{file.path} is not a path in the working tree.")
        if file.after is None:
            return
        for parent in disk.parents(file.path):
            mode = disk.mode_at(self._root / parent)
            if mode and not stat.S_ISDIR(mode) and parent not in removed:
                raise ConflictError(f"{parent} is not a folder. Nothing was written.")
        if stat.S_ISDIR(disk.mode_at(target := self._root / file.path)):
            inside = (p for p in target.rglob("*") if not stat.S_ISDIR(disk.mode_at(p)))
            if any(p.relative_to(self._root).as_posix() not in removed for p in inside):
                raise ConflictError(f"{file.path} is a folder. Nothing was written.")

    def _stage(self, change: Change, prefix: str = "") -> None:
        self._staging.mkdir(exist_ok=True)
        (self._staging / ".gitignore").write_text("*\n")
        for number, file in enumerate(change):
            if file.after is None:
                continue
            (staged := self._staging / f"{prefix}{number}").unlink(missing_ok=True)
            disk.create(staged, file.after, durable=True)
            old = disk.mode_at(self._root / file.path)
            if file.before and stat.S_ISREG(old) and file.after.mode != SYMLINK:
                staged.chmod(_permissions(stat.S_IMODE(old), file.before, file.after))
                with suppress(PermissionError):
                    status = (self._root / file.path).stat()
                    os.chown(staged, status.st_uid, status.st_gid)

    def _swap(self, change: Change, prefix: str = "") -> None:
        """Each file is looked at once more: a large change gives a person time to save one."""
        for number, file in enumerate(change):
            if file.after is None:
                self._require_unmoved(file)
                (self._root / file.path).replace(self._staging / f"{prefix}removed-{number}")
                for parent in reversed(disk.parents(file.path)):
                    with suppress(OSError):  # only empty folders go, as with git
                        (self._root / parent).rmdir()
        for number, file in enumerate(change):
            if file.after is not None:
                target = self._root / file.path
                target.parent.mkdir(parents=True, exist_ok=True)
                if stat.S_ISDIR(disk.mode_at(target)):
                    for folder, _, _ in os.walk(target, topdown=False):
                        os.rmdir(folder)
                self._require_unmoved(file)
                (self._staging / f"{prefix}{number}").replace(target)


def _stamp(path: Path) -> list[int] | None:
    if not os.path.lexists(path):
        return None
    status = path.lstat()
    return [status.st_ino, status.st_mtime_ns]


def _permissions(old: int, before: File, after: File) -> int:
    if before.mode == after.mode:
        return old
    return old | (old & 0o444) >> 2 if after.mode == EXECUTABLE else old & ~0o111
