"""A copy of the repository for checks. It is kept between them, and only what differs is mended."""

import json
import os
import stat
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from editgate.change import SYMLINK, File
from editgate.errors import UsageError
from editgate.workspace import disk
from editgate.workspace.ignored import FOLDER, Ignored
from editgate.workspace.objects import SUBMODULE, MissingObject
from editgate.workspace.tree import Tree
from editgate.workspace.watch import Watcher

_BYTECODE = "__pycache__"


def _changed_at(path: Path) -> int:
    """The ctime of the entry itself, or 0 if it is out of reach."""
    try:
        return path.lstat().st_ctime_ns
    except OSError:
        return 0


class Copy:
    """The caller holds the lock on `folder` for as long as it has this object."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "tree"
        self._record = folder / "tree.json"
        self._watcher: Watcher | None = None
        self._tree: Tree | None = None
        self._stamp = 0  # whatever changed from this moment on is not known to be as `_tree` says
        self._disturbed: set[str] = set()
        self._left: dict[str, int] = {}  # what was mended, each with the ctime that it got
        self._carried_key = ""
        self._carried: dict[str, object] = {}  # ignored paths, each with what it was made from
        self._links: dict[str, str] = {}
        self._extra: dict[str, set[str]] = {}  # the names that ignored paths add to each folder

    def show(self, tree: Tree, ignored: Ignored, shared: Path, *, watch: bool = False) -> None:
        """Make the copy hold exactly `tree` and the ignored files, whatever has run in it."""
        try:
            self._show(tree, ignored, shared, watch)
        except MissingObject:
            self._show(tree, ignored, shared, watch)  # from nothing, this time

    def _show(self, tree: Tree, ignored: Ignored, shared: Path, watch: bool) -> None:
        try:
            stale = self._stale(tree, watch)
            stale |= self._carry(ignored, shared)
            self._tree = tree
            # An edit below a link would be written to the user's own folder.
            self._mend(p for p in stale if self._links.keys().isdisjoint(disk.parents(p)))
            if self._watcher is None or self._watcher.changes() is None:
                self._unwatch()
                self._save(tree)
        except BaseException:
            self._record.unlink(missing_ok=True)
            self._tree = None
            self._unwatch()
            raise

    def disturbed(self) -> set[str]:
        """The paths that commands have touched since `show`."""
        return {path for path in self._suspects() if not self._as_left(path)}

    def is_right(self, path: str) -> bool:
        """Whether a path holds what it should, whatever has happened to it meanwhile."""
        if self._is_folder(path):
            return os.access(self.path / path, os.R_OK) and not self._misplaced(path)
        return self._holds(path, self._wanted(path))

    def close(self) -> None:
        self._unwatch()

    def _suspects(self) -> set[str]:
        """These may include what `show` wrote.

        A child that another thread starts holds our open files until its exec, which delays their
        events. Without events, a write may share a tick of the clock with the stamp.
        """
        touched = self._watcher.changes() if self._watcher else None
        if touched is None:
            self._unwatch()
            touched = set(self._touched(""))
        self._disturbed |= touched
        return touched

    def _as_left(self, path: str) -> bool:
        # A command's write may share a tick of the clock with the mending.
        return self._left.get(path) == _changed_at(self.path / path) and self.is_right(path)

    def _unwatch(self) -> None:
        if self._watcher:
            self._watcher.close()
        self._watcher = None

    def _stale(self, tree: Tree, watch: bool) -> set[str]:
        stale: set[str] = set()
        if self._tree is None:
            self._tree, stale = self._open(tree)
        self._suspects()
        if watch and self._watcher is None:
            self._watcher = Watcher.start(self.path, lambda path: path.endswith(_BYTECODE))
        touched, self._disturbed = self._disturbed, set()
        return stale | touched | set(self._tree.differences(tree))

    def _open(self, tree: Tree) -> tuple[Tree, set[str]]:
        """What an earlier process left here, or else a new copy."""
        self._carried_key = ""
        try:
            record = json.loads(self._record.read_bytes())
            self._stamp, self._carried = self._record.stat().st_ctime_ns, record["carried"]
            if self.path.is_dir():
                return Tree.at(tree.repo, record["ground"]), set(record["overlay"])
        except (FileNotFoundError, ValueError, UsageError):
            pass
        self._record.unlink(missing_ok=True)
        disk.remove(self.path)
        ground = Tree(tree.repo, tree.ground)
        tree.repo.export(ground.id, self.path)
        self._carried = {}
        self._save(ground)
        return ground, set(ground.paths(SYMLINK))  # git has written them as they are

    def _save(self, tree: Tree) -> None:
        record = {"ground": tree.ground, "overlay": list(tree.overlay), "carried": self._carried}
        disk.publish(self._record, json.dumps(record).encode())
        self._stamp = self._record.stat().st_ctime_ns

    def _touched(self, folder: str) -> Iterator[str]:
        """Paths changed since the stamp. Unlike the modification time, ctime cannot be set."""
        status = (self.path / folder).lstat()
        if status.st_ctime_ns >= self._stamp:
            yield folder
        if ~status.st_mode & stat.S_IRWXU:
            (self.path / folder).chmod(status.st_mode | stat.S_IRWXU)
        with os.scandir(self.path / folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    if entry.name != _BYTECODE:
                        yield from self._touched(os.path.join(folder, entry.name))
                elif entry.stat(follow_symlinks=False).st_ctime_ns >= self._stamp:
                    yield os.path.join(folder, entry.name)

    def _carry(self, ignored: Ignored, shared: Path) -> set[str]:
        """Take on another set of ignored files; returns the paths that differ."""
        if (key := ignored.key) == self._carried_key:
            return set()
        self._links = ignored.links(shared)
        old, self._carried_key = self._carried, key
        self._carried = {path: list(stamp) for path, stamp in ignored.copied.items()}
        self._carried.update(self._links)
        self._extra = {path: set() for path, stamp in ignored.copied.items() if stamp == FOLDER}
        for path in self._carried:
            for step in (*disk.parents(path), path):
                self._extra.setdefault(os.path.dirname(step), set()).add(os.path.basename(step))
        return {p for p in old.keys() | self._carried.keys() if old.get(p) != self._carried.get(p)}

    def _mend(self, paths: Iterable[str]) -> None:
        assert self._tree
        done: set[str] = set()
        for path in sorted(paths):
            # Parents first: a test may have left a symlink in a folder's place.
            if all(self._mend_folder(parent, done) for parent in disk.parents(path)):
                self._mend_entry(path, done)
        for path in done | {os.path.dirname(path) for path in done}:
            if moment := _changed_at(self.path / path):
                self._left[path] = moment
            else:
                self._left.pop(path, None)

    def _mend_folder(self, path: str, done: set[str]) -> bool:
        """Whether `path` is rightly a folder. If it is not one on disk yet, it is made whole."""
        wanted = self._is_folder(path)
        if not wanted or ~disk.mode_at(self.path / path) & (stat.S_IFDIR | stat.S_IRWXU):
            self._mend_entry(path, done)
        return wanted

    def _is_folder(self, path: str) -> bool:
        assert self._tree
        if self._tree.is_dir(path):
            return True
        file = self._tree.read(path)
        if file and file.mode == SUBMODULE:
            return path not in self._links
        return file is None and path in self._extra

    def _mend_entry(self, path: str, done: set[str]) -> None:
        if path in done:
            return
        done.add(path)
        target = self.path / path
        if not self._is_folder(path):
            self._mend_file(path, self._wanted(path))
            return
        mode = disk.mode_at(target)
        if not stat.S_ISDIR(mode):
            disk.remove(target)
            target.mkdir()
        elif ~mode & stat.S_IRWXU:
            target.chmod(0o755)
        for name in self._misplaced(path):
            self._mend_entry(os.path.join(path, name), done)

    def _misplaced(self, folder: str) -> set[str]:
        """The names that a folder lacks, or has too many."""
        assert self._tree
        present = set(os.listdir(self.path / folder)) - {_BYTECODE}
        return present ^ (self._tree.names(folder) | self._extra.get(folder, set()))

    def _wanted(self, path: str) -> File | None:
        assert self._tree
        file = self._tree.read(path)
        if (file and file.mode != SUBMODULE) or (file is None and path in self._tree.overlay):
            return self._kept_inside(path, file)
        if path in self._links:
            return File(os.fsencode(self._links[path]), SYMLINK)
        if path in self._carried:
            return self._kept_inside(path, disk.read(self._tree.root, path))
        return None

    def _kept_inside(self, path: str, file: File | None) -> File | None:
        """An absolute link into the repository would read and write the user's own files."""
        assert self._tree
        if not file or file.mode != SYMLINK or not file.data.startswith(b"/"):
            return file
        root, target = self._tree.root, os.fsdecode(file.data)
        for place in (os.path.normpath(target), os.path.realpath(target)):
            if Path(place).is_relative_to(root):
                return File(os.fsencode(os.path.relpath(place, (root / path).parent)), SYMLINK)
        return file

    def _holds(self, path: str, file: File | None) -> bool:
        mode = disk.mode_at(target := self.path / path)
        if not (file and mode & stat.S_IRUSR and mode & stat.S_IWUSR):
            return False
        return target.lstat().st_size == len(file.data) and disk.read(self.path, path) == file

    def _mend_file(self, path: str, file: File | None) -> None:
        if self._holds(path, file):
            return
        target = self.path / path
        disk.remove(target)
        if file is None:
            return
        disk.create(target, file)
        if path.endswith(".py") and file.mode != SYMLINK:
            # Bytecode is matched by size and whole seconds, so let the time stand for the content.
            moment = 10**9 + zlib.crc32(file.data) % 2**29
            os.utime(target, (moment, moment))
