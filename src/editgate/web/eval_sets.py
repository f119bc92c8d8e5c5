"""The eval sets that the dashboard shows. A request picks one by name, and never gives a path."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from editgate.cases import Case, read_set
from editgate.cases.jsonl import MAX_LINE
from editgate.cases.record import lesson_of
from editgate.errors import PolicyError, UsageError
from editgate.loop.record.learning import inbox
from editgate.web.request import DashboardSite
from editgate.workspace.git import split

LEARNED = "learned automatically"

_OPENING = 16_384


def find_sets(site: DashboardSite) -> dict[str, Path]:
    """Sets by name: those given by --set, the learned one, the policy's, then any others."""
    repo = site.gate.repo
    listed = repo.git("ls-files", "-z", "-co", "--exclude-standard", "--", "*.jsonl")
    named: list[str] = []
    with suppress(PolicyError):
        named = [rule.cases for rule in site.gate.policy.criteria if rule.cases]
    found = [repo.root / name for name in (*named, *sorted(split(listed)))]
    # A link that an agent wrote must not lead to a file outside.
    inside = [p for p in found if Path(os.path.realpath(p)).is_relative_to(repo.root)]

    def by_name(paths: Iterable[Path]) -> dict[str, Path]:
        return {str(p).removeprefix(f"{repo.root}/"): p for p in map(Path.resolve, paths)}

    learned = {LEARNED: inbox(repo)} if _holds_cases(inbox(repo)) else {}
    return by_name(site.sets) | learned | by_name(filter(_holds_cases, inside))


def cases_of(path: Path) -> list[Case]:
    status = path.stat()
    return _read(path, (status.st_ino, status.st_ctime_ns, status.st_size))


def taken_over(known: Mapping[str, Path]) -> dict[str, tuple[str, Case]]:
    """The learned cases that a working set has, by id, each with that set's name.

    The set's copy is the one that counts, so it is the one to show and to change.
    """
    found: dict[str, tuple[str, Case]] = {}
    for name, path in reversed([item for item in known.items() if item[0] != LEARNED]):
        with suppress(UsageError, OSError):
            found |= {c.id: (name, c) for c in cases_of(path) if not c.frozen and lesson_of(c)}
    return found


def locate(site: DashboardSite, case: str, digest: str) -> tuple[str, Case] | None:
    """The set that has this very case, and the case."""
    for name, path in find_sets(site).items():
        with suppress(UsageError, OSError):
            for found in cases_of(path):
                if found.id == case and found.digest == digest:
                    return name, found
    return None


@lru_cache(maxsize=8)
def _read(path: Path, _version: tuple[int, ...]) -> list[Case]:
    return read_set(path)


def _holds_cases(path: Path) -> bool:
    if not path.is_file():
        return False
    with suppress(OSError), path.open("rb") as file:
        opening = file.read(_OPENING) + file.readline(MAX_LINE)  # at least one whole case
        return b'"id"' in opening and b'"instruction"' in opening
    return False
