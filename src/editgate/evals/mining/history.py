"""The commits and merged branches that cases are mined from."""

import re
from dataclasses import dataclass
from datetime import datetime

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
    """Merges into the main line that brought several of `commits`, with all they brought."""
    if not commits:
        return []
    walked, oldest = {c.id for c in commits}, min(c.date for c in commits).isoformat()
    found = _list(repo, "--merges", "--first-parent", f"--since={oldest}", rev)
    branches = [(m, _list(repo, "--no-merges", f"{m.parents[0]}..{m.id}")) for m in found]
    return [(m, branch) for m, branch in branches if sum(c.id in walked for c in branch) > 1]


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
