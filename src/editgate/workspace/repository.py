"""The user's repository, with its working tree."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from editgate.change import Change
from editgate.patterns import matches
from editgate.workspace import disk
from editgate.workspace.git import join, split
from editgate.workspace.git_directory import GitDirectory
from editgate.workspace.ignored import Ignored
from editgate.workspace.landing import Landing
from editgate.workspace.snapshot import ALWAYS_IGNORED, Snapshots
from editgate.workspace.tree import Tree


class Repository(GitDirectory):
    def __init__(self, path: str | Path = ".") -> None:
        super().__init__(path)
        self._snapshots = Snapshots(self)
        self._landing = Landing(self)
        self._landing.recover()
        self.objects.prune()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._snapshots.close()
        self.objects.close()

    def tree(self, rev: str) -> Tree:
        """The tree of a commit, or the tree with this id."""
        return Tree.at(self, rev)

    def snapshot(self) -> Tree:
        """The working tree now, with its untracked files."""
        self._landing.recover()
        return self._snapshots.take().tree

    def staged(self, index: str | None = None) -> Tree:
        """What `git commit` would record, from the index or from the one that a hook is given."""
        with tempfile.TemporaryDirectory(dir=self.state) as folder:
            copy = Path(folder, "index")
            copy.write_bytes(Path(index or self.git_dir / "index").read_bytes())
            return Tree(self, self.git.with_env(GIT_INDEX_FILE=str(copy)).line("write-tree"))

    def diff(self, old: Tree, new: Tree) -> Change:
        paths = old.differences(new)
        self.conversions.learn(paths)
        return Change.between({p: old.read(p) for p in paths}, {p: new.read(p) for p in paths})

    def missing(self, now: Tree, change: Change, base: str) -> Change:
        """The part of a change, made against the tree `base`, that the working tree lacks."""
        known = self.tree(base)
        # No tree has a git-ignored file, so only the change knows what one held.
        there = {
            f.path: now.read(f.path) if known.read(f.path) else now.read(f.path) or f.before
            for f in change
        }
        return Change.between(there, change.after)

    def write(self, change: Change) -> None:
        """Write a change whole, or raise and write nothing. A judged one goes by `Gate.land`."""
        self._landing.land(change)

    def take_out(self, change: Change) -> Path | None:
        """Write a change that takes work away. Returns the folder in which that work is kept."""
        kept = self._landing.keep(change.before)
        self.write(change)
        return kept

    def outside(self) -> tuple[str, ...]:
        """The entries on disk that the last snapshot left out."""
        return (self._snapshots.last or self._snapshots.take()).outside

    def carried(self, allowed: tuple[str, ...] = ()) -> Ignored:
        """The git-ignored files that copies need, as of the last snapshot."""
        return (self._snapshots.last or self._snapshots.take()).ignored(allowed)

    def ignored(self, paths: Iterable[str]) -> set[str]:
        """Those of `paths` that a snapshot would leave out if they existed."""
        if not (asked := set(paths)):
            return set()
        outside = set(self.outside())
        found = {path for path in asked if outside.intersection([path, *disk.parents(path)])}
        # Git refuses to answer for a path behind a symlink, which a change may be replacing.
        rest = [
            f"./{path}"  # or a leading colon would be read as magic
            for path in asked - found
            if not any((self.root / parent).is_symlink() for parent in disk.parents(path))
        ]
        listed = split(self.git("check-ignore", "-z", "--stdin", stdin=join(rest), ok=(0, 1)))
        found.update(os.path.normpath(path) for path in listed)
        if always := [path for path in asked - found if matches(ALWAYS_IGNORED, path)]:
            head = self.tree("HEAD")
            found.update(path for path in always if not head.read(path))
        return found
