"""The working tree as a git tree, taken without touching the user's index."""

import os
import re
import threading
from dataclasses import dataclass, field, replace
from pathlib import Path

from editgate.change import File
from editgate.errors import UsageError
from editgate.patterns import matches
from editgate.workspace import disk
from editgate.workspace.git import Git, join, split
from editgate.workspace.git_directory import GitDirectory
from editgate.workspace.ignored import CACHES, CLUTTER, DOTENV, Ignored, is_environment
from editgate.workspace.landing import STAGING
from editgate.workspace.objects import SUBMODULE, TreeEntry
from editgate.workspace.tree import Tree
from editgate.workspace.watch import Watcher

# Left out of every snapshot, also by a project that forgot to ignore them.
ALWAYS_IGNORED = (*CACHES, *DOTENV)
MAX_UNCOMMITTED_BYTES = 512 * 2**20
_STATUS = (
    *("status", "--porcelain=v2", "-z", "--no-renames", "--branch", "--no-ahead-behind"),
    *("--untracked-files=all", "--ignored=matching", "--ignore-submodules=none"),
)
# Rows of `ls-files -sv` for submodules, and for files that `git status` is told not to look at.
_SPECIAL = re.compile(rb"\0(?:[a-zS] (\d+)|. (160000)) \w+ \d\t([^\0]+)")


@dataclass(frozen=True)
class Snapshot:
    tree: Tree
    outside: tuple[str, ...]  # ignored files and folders, submodules, nested repositories
    _sorted: dict[tuple[str, ...], Ignored] = field(default_factory=dict)

    def ignored(self, allowed: tuple[str, ...] = ()) -> Ignored:
        if allowed not in self._sorted:
            self._sorted[allowed] = Ignored.sort(self.tree.root, self.outside, allowed)
        return self._sorted[allowed]


class Snapshots:
    """Takes snapshots. From the second on it watches the folder, and repeats one that holds."""

    def __init__(self, repo: GitDirectory) -> None:
        self._repo = repo
        self._lock = threading.Lock()
        self._watcher: Watcher | None = None
        self._unwatched: set[str] = set()
        self._stamps: list[int] = []
        self.last: Snapshot | None = None

    def take(self) -> Snapshot:
        with self._lock:
            changes = self._watcher.changes() if self._watcher else None
            own = (self._repo.git_dir / "index", self._repo.state.parent / "info/exclude")
            stamps = [path.stat().st_ctime_ns for path in own if path.exists()]
            last, self.last = self.last, None
            if last and changes is not None and stamps == self._stamps:
                self.last = _amended(last, changes)
            if self.last:
                return self.last
            if last and (changes is None or self._unwatched != self._skipped(last)):
                self.close()
                self._unwatched = self._skipped(last)
                self._watcher = Watcher.start(self._repo.root, self._skips)
            if changes is None or any(path.endswith(".gitattributes") for path in changes):
                self._repo.conversions.forget()
            self.last, self._stamps = _take(self._repo), stamps
            if self._unwatched - self._skipped(self.last):
                self.close()  # a folder that it skips has come to count
            return self.last

    def _skipped(self, snapshot: Snapshot) -> set[str]:
        """Ignored entries whose content is of no interest: linked, or caches."""
        root = self._repo.root
        return {
            path
            for path in snapshot.outside
            if matches(CLUTTER, path)
            or is_environment(root / path)
            or os.path.exists(root / path / "CACHEDIR.TAG")
        }

    def _skips(self, path: str) -> bool:
        return path in self._unwatched or path in (".git", STAGING) or path.endswith("__pycache__")

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()
        self._watcher = None


def _amended(last: Snapshot, changes: set[str]) -> Snapshot | None:
    """The next snapshot without `git status`, if files were edited or added and that is all."""
    repo, ground = last.tree.repo, last.tree.ground
    modes, new, outside = {}, [], set(last.outside)
    for path in changes:
        if "/.git" in f"/{path}":
            return None
        entry, there = repo.objects.find(ground, path), disk.mode_at(repo.root / path)
        if top := next((p for p in disk.parents(path) if p in outside), None):
            if repo.objects.find(ground, top) or is_environment(repo.root / top):
                return None  # a submodule, or a folder that may have changed its kind
            last = replace(last, _sorted={})  # ignored, but copies carry it
            continue
        if not (entry or there or path in outside):
            continue  # it came and went, as an editor's temporary file does
        modes[path] = disk.git_mode(repo.root / path)
        if not modes[path] or (entry and entry.mode != modes[path]):
            return None
        new += [] if entry else [path]
    if new and not _plainly_untracked(last.tree, new):
        return None
    if not modes:
        return last
    return replace(last, tree=Tree(repo, repo.objects.edit(ground, _store(repo, modes))))


def _plainly_untracked(tree: Tree, paths: list[str]) -> bool:
    """Whether new files lie in folders that the tree has, and nothing ignores or tracks them."""
    repo, head = tree.repo, Tree.at(tree.repo, "HEAD")
    for path in paths:
        folder = os.path.dirname(path)
        if matches(ALWAYS_IGNORED, path) or repo.objects.find(head.ground, path):
            return False
        if not tree.is_dir(folder) or is_environment(repo.root / folder):
            return False
    asked = join(f"./{path}" for path in paths)
    return not repo.git("check-ignore", "--no-index", "-z", "--stdin", stdin=asked, ok=(0, 1))


def _take(repo: GitDirectory) -> Snapshot:
    head = ""
    entries: dict[str, TreeEntry | None] = {}
    on_disk: dict[str, int] = {}  # the mode that git sees, or 0 to take the file's own
    outside: set[str] = set()
    untracked = []
    for row in split(repo.git(*_STATUS)):
        if row.startswith("# branch.oid "):
            head = Tree.at(repo, row.split()[2]).id
        elif row[0] == "1":
            _, state, _, _, staged_mode, mode, _, staged, path = row.split(" ", 8)
            if state[1] != ".":
                on_disk[path] = int(mode, 8)
            else:
                entries[path] = TreeEntry(int(staged_mode, 8), staged) if state[0] != "D" else None
        elif row[0] == "u":
            on_disk[row.split(" ", 10)[10]] = 0
        elif row[0] == "?" and not row.endswith("/"):
            untracked.append(row[2:])
        elif row[0] in "?!":
            outside.add(row[2:].rstrip("/"))

    for mode, submodule, name in _SPECIAL.findall(b"\0" + repo.git("ls-files", "-svz")):
        path = os.fsdecode(name)
        if int(mode or submodule, 8) == SUBMODULE:
            outside.add(path)
        elif os.path.lexists(repo.root / path):  # else it is outside a sparse checkout
            on_disk.setdefault(path, 0)

    # One that ignores itself from within, as uv's do, is listed part by part.
    environments = _environments(repo, head, [*untracked, *outside])
    outside |= environments
    for path in (p for p in untracked if environments.isdisjoint(disk.parents(p))):
        if matches(ALWAYS_IGNORED, path):
            outside.add(path)
        else:
            on_disk[path] = 0

    entries |= _store(repo, on_disk)
    tree = repo.objects.edit(head, entries) if entries else head
    tops = (path for path in outside if outside.isdisjoint(disk.parents(path)))
    return Snapshot(Tree(repo, tree), tuple(sorted(tops)))


def _environments(repo: GitDirectory, head: str, paths: list[str]) -> set[str]:
    folders = {folder for path in paths for folder in disk.parents(path)}
    return {f for f in folders if is_environment(repo.root / f) and not repo.objects.find(head, f)}


def _store(repo: GitDirectory, modes: dict[str, int]) -> dict[str, TreeEntry | None]:
    sizes = {p: (repo.root / p).lstat().st_size for p in modes if os.path.lexists(repo.root / p)}
    if sum(sizes.values()) > MAX_UNCOMMITTED_BYTES:
        raise UsageError(
            f"The uncommitted files hold more than {MAX_UNCOMMITTED_BYTES // 2**20} MiB; the "
            f"largest is {max(sizes, key=lambda path: sizes[path])}. Ignore or commit it."
        )
    repo.conversions.learn(modes)
    entries: dict[str, TreeEntry | None] = {}
    for path, mode in modes.items():
        if mode == SUBMODULE:
            entries[path] = TreeEntry(SUBMODULE, _submodule_state(repo, repo.root / path))
        elif file := disk.read(repo.root, path):
            entries[path] = repo.conversions.store(path, File(file.data, mode or file.mode))
        else:
            entries[path] = None
    return entries


def _submodule_state(repo: GitDirectory, folder: Path) -> str:
    """Its commit or, if it has uncommitted work, an id that stands for that work."""
    git = Git(folder)
    commit = git.line("rev-parse", "HEAD")
    work = git("status", "--porcelain", "-uall") + git("diff-index", "--binary", "HEAD")
    return repo.objects.write(b"blob", commit.encode() + work) if work else commit
