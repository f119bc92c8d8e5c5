"""A folder for an agent to work in: one tree, in a repository of its own, with no history."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from editgate.change import Change
from editgate.errors import UsageError
from editgate.workspace.git import Git
from editgate.workspace.ignored import CACHES
from editgate.workspace.objects import SUBMODULE
from editgate.workspace.repository import Repository
from editgate.workspace.tree import Tree


@dataclass(frozen=True)
class Checkout:
    path: Path
    tree: Tree
    start: str  # its one commit, which the agent may go on to bury

    @classmethod
    def create(cls, tree: Tree, path: Path) -> "Checkout":
        export_whole(tree, path)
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
            done = repo.diff(repo.tree(self.start), repo.snapshot())
        # The tree does not have a submodule's files.
        return Change.between(
            {f.path: self.tree.read(f.path) or f.before for f in done}, done.after
        )


def export_whole(tree: Tree, folder: Path) -> None:
    """Write a tree into an empty folder, with its submodules as far as they have been fetched."""
    tree.repo.export(tree.id, folder)
    for path in tree.paths(SUBMODULE):
        link = tree.read(path)
        if not link or not (tree.root / path / ".git").exists():
            continue
        with Repository(tree.root / path) as inner, suppress(UsageError):  # no such commit
            export_whole(_inside(tree, inner, link.text), folder / path)


def _inside(outer: Tree, inner: Repository, state: str) -> Tree:
    """For a submodule with uncommitted work, a snapshot has a blob of its own, and no commit."""
    with suppress(KeyError):
        if outer.repo.objects.read(f"{state}^{{blob}}"):
            return inner.snapshot()
    return inner.tree(state)


@contextmanager
def temporary_checkout(tree: Tree) -> Iterator[Checkout]:
    with tempfile.TemporaryDirectory(prefix="editgate-") as folder:
        yield Checkout.create(tree, Path(folder).resolve() / tree.root.name)
