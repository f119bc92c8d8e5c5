"""The repository in which a set is run and its runs are kept, also outside any project."""

import os
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock

from editgate.cases import Case
from editgate.errors import UsageError
from editgate.evals.runs import Runs
from editgate.workspace import Repository
from editgate.workspace.git import Git


def home_for(repo: Path, cases: Iterable[Case] = ()) -> Path:
    """`repo`; or, outside any repository, a blank one in which cases with no commit can run."""
    try:
        Repository(repo).close()
    except UsageError:
        if not repo.is_dir() or any(case.base.commit for case in cases):
            raise
        state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
        return blank_repository(state / "editgate/blank")
    return repo


def runs_of(repo: Path) -> Runs:
    with Repository(home_for(repo)) as repository:
        return Runs(repository.state, repository.root)


def blank_repository(path: Path, object_format: str = "sha1") -> Path:
    path.mkdir(parents=True, exist_ok=True)
    git = Git(path)
    with FileLock(path.with_name(f"{path.name}.lock"), timeout=60):
        git("init", "--quiet", "--template=", f"--object-format={object_format}")
        if not git("rev-parse", "--quiet", "--verify", "HEAD", ok=(0, 1)):
            identity = ("-c", "user.name=editgate", "-c", "user.email=editgate@example.invalid")
            empty = git.line("mktree")
            commit = git.line(*identity, "commit-tree", "--no-gpg-sign", "-mBlank", empty)
            git("update-ref", "HEAD", commit)
    return path
