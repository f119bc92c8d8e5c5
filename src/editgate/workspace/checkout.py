"""A folder for an agent to work in: one tree, in a repository of its own, with no history."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from editgate.change import Change
from editgate.workspace.git import Git
from editgate.workspace.ignored import CACHES
from editgate.workspace.repository import Repository
from editgate.workspace.tree import Tree


@dataclass(frozen=True)
class Checkout:
    path: Path
    tree: Tree
    start: str  # its one commit, which the agent may go on to bury

    @classmethod
    def create(cls, tree: Tree, path: Path) -> "Checkout":
        tree.repo.export(tree.id, path)
        git = Git(path)
        git("init", "--quiet", "--template=", "--initial-branch=main")
        (path / ".git/info").mkdir()
        (path / ".git/info/exclude").write_text("\n".join([*CACHES, ".aider*", ""]))
        for key, value in (("user.name", "editgate"), ("user.email", "editgate@example.invalid")):
            git("config", key, value)
        git("-c", "core.safecrlf=false", "add", "--all", "--force")
        start = git.line("commit-tree", "--no-gpg-sign", "-m", "Base", git.line("write-tree"))
        git("update-ref", "HEAD", start)
        return cls(path, tree, start)

    def change(self) -> Change:
        """What has been done here so far."""
        with Repository(self.path) as repo:
            after = repo.diff(repo.tree(self.start), repo.snapshot()).after
        return Change.between({path: self.tree.read(path) for path in after}, after)


@contextmanager
def temporary_checkout(tree: Tree) -> Iterator[Checkout]:
    with tempfile.TemporaryDirectory(prefix="editgate-") as folder:
        yield Checkout.create(tree, Path(folder).resolve() / tree.root.name)
