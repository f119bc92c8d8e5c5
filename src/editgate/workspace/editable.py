"""The files that an edit is read against."""

from dataclasses import dataclass
from pathlib import Path

from editgate.change import File
from editgate.errors import EditError
from editgate.patterns import matches
from editgate.workspace import disk
from editgate.workspace.ignored import SECRETS
from editgate.workspace.objects import SUBMODULE
from editgate.workspace.tree import Tree


@dataclass(frozen=True)
class Editable:
    """A tree with the git-ignored files beside it, so that an edit cannot create over one."""

    tree: Tree
    outside: tuple[str, ...]  # what the last snapshot left out

    @property
    def root(self) -> Path:
        return self.tree.root

    def read(self, path: str) -> File | None:
        file = self.tree.read(path)
        if file or path in self.tree.overlay:
            return None if file and file.mode == SUBMODULE else file
        if not self._outside(path) or not (file := disk.read(self.root, path)):
            return None
        if matches(SECRETS, path):  # a refusal would quote its lines
            raise EditError("unsafe-path", f"{path} is ignored by git and may hold secrets.", path)
        return file

    def is_dir(self, path: str) -> bool:
        folder = self.root / path
        on_disk = self._outside(path) and folder.is_dir() and not folder.is_symlink()
        return self.tree.is_dir(path) or on_disk

    def paths(self) -> list[str]:
        return self.tree.paths()

    def _outside(self, path: str) -> bool:
        return not set(self.outside).isdisjoint([path, *disk.parents(path)])
