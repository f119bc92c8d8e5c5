"""Files in a folder, handled without ever following a symlink."""

import os
import shutil
import stat
from pathlib import Path, PurePosixPath

from editgate.change import EXECUTABLE, REGULAR, SYMLINK, File


def parents(path: str) -> list[str]:
    """The folders above a relative path, outermost first."""
    return [str(parent) for parent in reversed(PurePosixPath(path).parents)][1:]


def mode_at(path: Path) -> int:
    """The `st_mode` of the entry itself, or 0 if there is none."""
    try:
        return path.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return 0


def git_mode(path: Path) -> int:
    """The mode that git would give the entry, or 0 if it is no file or symlink."""
    mode = mode_at(path)
    if stat.S_ISREG(mode):
        return EXECUTABLE if mode & stat.S_IXUSR else REGULAR
    return SYMLINK if stat.S_ISLNK(mode) else 0


def read(root: Path, path: str) -> File | None:
    mode = git_mode(target := root / path)
    if not mode or any((root / parent).is_symlink() for parent in parents(path)):
        return None
    return File(os.fsencode(os.readlink(target)) if mode == SYMLINK else target.read_bytes(), mode)


def create(target: Path, file: File, *, durable: bool = False) -> None:
    """Write a new file, with the permissions that git would give it."""
    if file.mode == SYMLINK:
        target.symlink_to(os.fsdecode(file.data))
        return
    permissions = 0o777 if file.mode == EXECUTABLE else 0o666
    with open(target, "xb", opener=lambda name, flags: os.open(name, flags, permissions)) as out:
        out.write(file.data)
        if durable:
            out.flush()
            os.fsync(out.fileno())


def publish(target: Path, data: bytes, *, durable: bool = False) -> None:
    """Write one of editgate's own files so that a reader sees all of it or none."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f"tmp_{os.urandom(8).hex()}")
    try:
        create(draft, File(data), durable=durable)
        draft.replace(target)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def remove(target: Path) -> None:
    """Remove whatever is there, also a folder that a test left read-only."""
    if not stat.S_ISDIR(mode_at(target)):
        target.unlink(missing_ok=True)
        return
    target.chmod(0o700)
    for folder, names, _ in os.walk(target):
        for name in names:
            if not (inner := Path(folder, name)).is_symlink():
                inner.chmod(0o700)
    shutil.rmtree(target)
