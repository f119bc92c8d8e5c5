"""The commits and merged branches that cases are mined from."""

import re
from dataclasses import dataclass
from datetime import datetime

from editgate.change import Change
from editgate.errors import UsageError
from editgate.workspace import Repository

_AGO = re.compile(r"\d+[ .](hour|day|week|month|year)s?([ .]ago)?")
_REVERTS = re.compile(r"This reverts commit ([0-9a-f]{7,})")


@dataclass(frozen=True)
class Commit:
    id: str
    parents: tuple[str, ...]
    date: datetime
    message: str

    @property
    def subject(self) -> str:
        return self.message.strip().partition("\n")[0]

    @property
    def reverts(self) -> list[str]:
        return _REVERTS.findall(self.message)

    @property
    def is_revert(self) -> bool:
        return bool(self.reverts or re.match(r"revert\b", self.subject, re.I))


def commits(repo: Repository, rev: str, most: int | None, since: str | None) -> list[Commit]:
    """Commits that are not merges, newest first, those of merged branches included."""
    repo.tree(rev)
    limits = [f"--max-count={most}"] if most else []
    limits += [f"--since={_date(since)}"] if since else []
    return _list(repo, "--no-merges", *limits, "--end-of-options", rev)


def main_line(repo: Repository, rev: str, most: int | None = None) -> list[Commit]:
    """Along first parents, newest first."""
    repo.tree(rev)  # says so if there is no such commit
    limits = [f"--max-count={most}"] if most else []
    return _list(repo, "--first-parent", *limits, "--end-of-options", rev)


def between(repo: Repository, span: str) -> list[Commit]:
    return _list(repo, "--no-merges", "--end-of-options", span)


def merges(repo: Repository, rev: str, commits: list[Commit]) -> list[tuple[Commit, list[Commit]]]:
    """Merges into the main line that brought any of `commits`, with all they brought."""
    if not commits:
        return []
    walked, oldest = {c.id for c in commits}, min(c.date for c in commits).isoformat()
    found = _list(repo, "--merges", "--first-parent", f"--since={oldest}", rev)
    branches = [(m, _list(repo, "--no-merges", f"{m.parents[0]}..{m.id}")) for m in found]
    return [(m, branch) for m, branch in branches if any(c.id in walked for c in branch)]


def named(repo: Repository, name: str) -> Commit | None:
    """None if the repository does not have it."""
    return next(iter(_list(repo, "-1", "--ignore-missing", "--end-of-options", name)), None)


def only_undoes(repo: Repository, commit: Commit, solution: Change) -> bool:
    """Whether a commit is a revert. A squash merge may list one, and do much else."""
    if re.match(r"""revert(:|\(| ["'#]| commit| [0-9a-f]{7})""", commit.subject, re.I):
        return True
    undone = filter(None, (named(repo, name) for name in commit.reverts))
    changes = [repo.diff(repo.tree(c.id), repo.tree(c.parents[0])) for c in undone if c.parents]

    def lines(change: Change) -> set[tuple[str, str, str]]:
        sides = (
            (f.path, sign, side)
            for f in change
            for sign, side in (("+", f.added), ("-", f.removed))
        )
        return {(path, sign, line) for path, sign, side in sides for line in side.values()}

    return bool(changes) and lines(solution) <= {line for one in changes for line in lines(one)}


def _list(repo: Repository, *args: str) -> list[Commit]:
    shape = ("--no-commit-header", "--encoding=UTF-8", "--format=%H%x00%P%x00%cI%x00%B%x00")
    listing = repo.git("rev-list", *shape, *args, "--")
    fields = iter(listing.decode(errors="replace").split("\0"))
    return [
        Commit(name.strip(), tuple(parents.split()), datetime.fromisoformat(date), message)
        for name, parents, date, message in zip(fields, fields, fields, fields, strict=False)
    ]


def _date(text: str) -> str:
    """Git reads any nonsense as some date, and a bare day as that day at this hour."""
    if _AGO.fullmatch(text.strip()):
        return text
    try:
        return datetime.fromisoformat(text.strip()).astimezone().isoformat()
    except ValueError:
        raise UsageError(f"Write the date {text!r} as 2026-03-01, or as '6 months ago'.") from None
