"""A repository's git directory: its commits and objects, and editgate's own folder."""

import tempfile
from pathlib import Path

from editgate.errors import UsageError
from editgate.workspace import disk
from editgate.workspace.conversions import Conversions
from editgate.workspace.git import Git, GitError
from editgate.workspace.objects import Objects

_WHERE = (
    *("rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir"),
    *("--show-object-format", "--quiet", "--verify", "HEAD"),
)


class GitDirectory:
    def __init__(self, path: str | Path) -> None:
        start = Path(path).expanduser().absolute()
        if not start.is_dir():
            raise UsageError(f"{start} is not a folder.")
        try:
            where = Git(start).line(*_WHERE, ok=(0, 1))  # it is 1 where HEAD names no commit
            root, git_dir, common, algorithm, *head = where.split("\n")
        except GitError as error:
            if "not a git repository" in str(error) or "work tree" in str(error):
                raise UsageError(
                    f"{start} is not in a git repository's working tree. "
                    "Run `git init` and commit, or name one with --repo."
                ) from None
            raise
        self.root = Path(root)
        self.git_dir = Path(git_dir)
        self.state = Path(common, "editgate")
        self.main_checkout = Path(common).parent if Path(common).name == ".git" else self.root
        self.own_state = self.git_dir / "editgate"  # of this worktree alone
        # An empty repository is refused before anything is written to it.
        if not head:
            raise UsageError(f"{self.root} has no commits yet. Commit once, to give it a base.")
        objects = self.state / "objects"
        if not (alternates := objects / "info/alternates").exists():
            disk.publish(alternates, b"../../objects\n")
        self.git = Git(self.root, {"GIT_OBJECT_DIRECTORY": str(objects)})
        self.objects = Objects(self.git, objects, algorithm)
        self.conversions = Conversions(self.git, self.objects)

    def head(self) -> str:
        try:
            return self.objects.read("HEAD")[0]
        except KeyError:
            raise GitError("HEAD names no commit.") from None

    def branch(self) -> str:
        """Empty where HEAD is detached."""
        return self.git.line("branch", "--show-current")

    def export(self, tree: str, folder: Path) -> None:
        """Write all of a tree into an empty folder."""
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.state) as scratch:
            git = Git(folder, self.git.env).with_env(
                GIT_DIR=str(self.git_dir), GIT_WORK_TREE=str(folder), GIT_INDEX_FILE=f"{scratch}/i"
            )
            off = ("sparseCheckout", "splitIndex", "fsmonitor", "hooksPath")
            settings = [part for name in off for part in ("-c", f"core.{name}=false")]
            git(*settings, "read-tree", "--reset", "-u", "--no-recurse-submodules", tree)
