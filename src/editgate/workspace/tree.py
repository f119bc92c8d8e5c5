"""A tree: a git tree with files laid over it in memory, so that trying an edit writes nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from editgate.change import Change, File
from editgate.errors import ConflictError, UsageError
from editgate.wording import listed
from editgate.workspace.disk import parents
from editgate.workspace.git_directory import GitDirectory
from editgate.workspace.objects import FOLDER, SUBMODULE


@dataclass(frozen=True, eq=False)
class Tree:
    repo: GitDirectory
    ground: str  # the git tree beneath
    overlay: Mapping[str, File | None] = field(default_factory=dict)
    _read: dict[str, File | None] = field(default_factory=dict, repr=False)

    @classmethod
    def at(cls, repo: GitDirectory, rev: str) -> "Tree":
        try:
            return cls(repo, repo.objects.read(f"{rev}^{{tree}}")[0])
        except KeyError:
            raise UsageError(f"This repository has no revision {rev!r}.") from None

    @property
    def root(self) -> Path:
        return self.repo.root

    @cached_property
    def id(self) -> str:
        """The git tree with exactly this content. `Repository.tree` takes it back."""
        if not self.overlay:
            return self.ground
        conversions = self.repo.conversions
        conversions.learn(self.overlay)
        entries = {p: conversions.store(p, f) if f else None for p, f in self.overlay.items()}
        return self.repo.objects.edit(self.ground, entries)

    def with_files(self, files: Mapping[str, File | None]) -> "Tree":
        """This tree with these files set, or removed where None."""
        if not files:
            return self
        return Tree(self.repo, self.ground, {**self.overlay, **files}, self._read)

    def read(self, path: str) -> File | None:
        if path in self.overlay:
            return self.overlay[path]
        if path not in self._read:
            entry = self.repo.objects.find(self.ground, path)
            if entry is None or entry.mode == FOLDER:
                return None
            self._read[path] = self.repo.conversions.load(path, entry)
        return self._read[path]

    def names(self, folder: str) -> set[str]:
        """The files and folders directly in a folder."""
        entry = self.repo.objects.find(self.ground, folder)
        listing = self.repo.objects.listing(entry.oid) if entry and entry.mode == FOLDER else {}
        names = set(listing)
        for name in self._touched.get(folder, ()):
            path = f"{folder}/{name}" if folder else name
            untouched_file = path not in self.overlay and name in listing
            if self.overlay.get(path) or self.names(path):
                names.add(name)
            elif not (untouched_file and listing[name].mode != FOLDER):
                names.discard(name)
        return names

    @cached_property
    def _touched(self) -> dict[str, set[str]]:
        touched: dict[str, set[str]] = {}
        for path in self.overlay:
            for step in (*parents(path), path):
                folder, _, name = step.rpartition("/")
                touched.setdefault(folder, set()).add(name)
        return touched

    def is_dir(self, path: str) -> bool:
        if path in self._touched:
            return not path or bool(self.names(path))
        entry = self.repo.objects.find(self.ground, path)
        return entry is not None and entry.mode == FOLDER

    def paths(self, only: int | None = None) -> list[str]:
        """Every file, or those of one mode. This costs time in proportion to the repository."""
        modes = self.repo.objects.modes(self.ground)
        hidden = None if only == SUBMODULE else SUBMODULE
        modes = {p: mode for p, mode in modes.items() if mode != hidden and p not in self.overlay}
        modes |= {path: file.mode for path, file in self.overlay.items() if file}
        return sorted(path for path, mode in modes.items() if only in (None, mode))

    def differences(self, other: "Tree") -> list[str]:
        """The paths at which two trees differ."""
        stored = set(self.repo.objects.differences(self.ground, other.ground))
        laid_over = self.overlay.keys() | other.overlay.keys()
        return sorted(stored - laid_over | {p for p in laid_over if self.read(p) != other.read(p)})

    def patch_to(self, other: "Tree") -> bytes:
        """A patch that loses nothing, for `git apply`."""
        return self.repo.git("diff-tree", "-r", "--patch", "--binary", self.id, other.id)

    def unmoved(self, earlier: "Tree", change: Change) -> Change:
        """A change that was made on an earlier tree, if its own files are here as they were."""
        if moved := sorted(set(earlier.differences(self)) & set(change.paths)):
            raise ConflictError(
                f"{listed(moved, 5)} changed after the check began. Nothing was written."
            )
        return change
