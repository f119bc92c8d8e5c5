"""Turns a task's base into a case's: a lasting commit, plus other files without secrets."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from editgate.cases import Base
from editgate.cases.record import pack_files
from editgate.cases.sets import is_set
from editgate.change import File
from editgate.errors import CheckError
from editgate.evals.mining.prove import Unproven
from editgate.languages.lookup import is_source
from editgate.loop.record.bases import commit_tree, published
from editgate.patterns import matches
from editgate.redact import redact_file
from editgate.store import Outcome
from editgate.workspace import Repository, Tree
from editgate.workspace.ignored import SECRETS
from editgate.workspace.objects import SUBMODULE

MOST_STORED_BYTES = 8_000_000


def shareable(files: Mapping[str, File | None]) -> dict[str, File | None]:
    """The files without secrets, and without eval sets, which would nest all earlier cases."""
    return {
        path: redact_file(file)
        for path, file in files.items()
        if not (file and file.mode == SUBMODULE)
        and not is_set(path, file)
        and not (matches(SECRETS, path) and not is_source(path))
    }


def stored_base(repo: Repository, outcome: Outcome, touched: Iterable[str]) -> tuple[Base, Tree]:
    """The stored base, and the tree that it gives. `touched` are the files that a patch will quote.

    It starts from a published commit or, where there is none, from an empty tree. A base that
    is too large for that uses the task's own commit, and lasts only as long as that does.
    """
    if outcome.base is None:
        raise Unproven("too-large")
    whole = commit_tree(repo, outcome).with_files(outcome.base.change.after)
    quoted = {path: whole.read(path) for path in touched}
    nothing = repo.objects.write(b"tree", b"")
    for commit in (_published_ancestor(repo, outcome) or nothing, outcome.head):
        if commit == outcome.head and not _exists(repo, commit):
            break
        ground = repo.tree(commit)
        if (files := _within_limit(whole, ground.differences(whole))) is not None:
            files = shareable(quoted | files)
            files = {path: file for path, file in files.items() if file != ground.read(path)}
            return Base(commit=commit, files=pack_files(files)), ground.with_files(files)
    raise Unproven("too-large")


def _within_limit(tree: Tree, paths: list[str]) -> dict[str, File | None] | None:
    files: dict[str, File | None] = {}
    size = 0
    for path in paths:
        if not is_set(path, file := tree.read(path)):
            files[path] = file
            size += len(file.data) if file else 0
        if size > MOST_STORED_BYTES:
            return None
    return files


def _published_ancestor(repo: Repository, outcome: Outcome) -> str | None:
    """The published commit that is nearest to the task's."""
    if not (tip := published(repo)):
        return None
    with suppress(CheckError):
        return repo.git.line("merge-base", outcome.head, tip)
    then = f"--before=@{int(outcome.started_at)}"
    return repo.git.line("rev-list", "--first-parent", "--max-count=1", then, tip) or tip


def _exists(repo: Repository, commit: str) -> bool:
    with suppress(KeyError):
        return bool(repo.objects.read(commit))
    return False
