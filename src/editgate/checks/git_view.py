"""A git folder for the copy, for tests that ask git about their own repository."""

import re
from functools import lru_cache
from pathlib import Path

from editgate.change import File
from editgate.patterns import matches
from editgate.sandbox.base import Places, View
from editgate.workspace import Repository, Tree, disk
from editgate.workspace.git import Git
from editgate.workspace.git_directory import GitDirectory

_ASKS_GIT = (
    r"""(\(|\[)["']git( |["'](\)|\s*,|\]\s*\+|$))|^\s*["']git["'],"""
    r"|setuptools_scm|^\s*(import|from) (git|dulwich|pygit2)\b"
)
_WHERE = ("*test*", "*spec*", "setup.py", "*/_version.py", "*.config.*", "build.rs")


def is_wanted(tree: Tree) -> bool:
    """Making the index takes time in proportion to the repository, so most go without."""
    edited = (file for path, file in tree.overlay.items() if file and matches(_WHERE, path))
    return any(re.search(_ASKS_GIT, f.text, re.M) for f in edited) or _asks(tree.repo, tree.ground)


@lru_cache(maxsize=16)
def _asks(repo: GitDirectory, tree: str) -> bool:
    return bool(repo.git("grep", "-lIE", _ASKS_GIT, tree, "--", *_WHERE, ok=(0, 1)))


def stores(repo: Repository) -> tuple[Path, ...]:
    """Where the objects are. The sandbox shows them read-only, and none of the user's settings."""
    return repo.state.parent / "objects", repo.state / "objects"


def pointer(places: Places) -> dict[str, File | None]:
    """The file by which git finds that folder from the copy."""
    return {".git": File(f"gitdir: {places.scratch}/git\n".encode())}


def show(repo: Repository, tree: Tree, view: View, objects: list[Path]) -> None:
    """HEAD and the tags are the user's, and the index is `tree`. Writes to it are thrown away."""
    folder = view.scratch / "git"
    disk.remove(folder)
    branch = f"refs/heads/{repo.branch() or 'main'}"
    tags = repo.git("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
    algorithm = repo.git.line("rev-parse", "--show-object-format")
    files = {
        "HEAD": f"ref: {branch}\n",
        branch: f"{repo.head()}\n",
        "config": f"[core]\nrepositoryformatversion=1\n[extensions]\nobjectformat={algorithm}\n",
        "objects/info/alternates": "".join(f"{path}\n" for path in objects),
        "packed-refs": tags.decode(errors="replace"),
    }
    if (shallow := repo.state.parent / "shallow").exists():
        files["shallow"] = shallow.read_text()
    for name, content in files.items():
        disk.publish(folder / name, content.encode())
    index = Git(repo.root, repo.git.env).with_env(GIT_INDEX_FILE=str(folder / "index"))
    index("-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false", "read-tree", tree.id)
