"""Protected paths and limits of size."""

from collections.abc import Iterator

from editgate.change import Change
from editgate.checks.diffs import through_renames
from editgate.patterns import matches
from editgate.policy.criteria import Criterion
from editgate.verdict import Finding
from editgate.wording import counted


def protect(criterion: Criterion, change: Change) -> Iterator[Finding]:
    for file in change:
        if matches(criterion.protect, file.path):
            verb = "add" if not file.before else "change" if file.after else "remove"
            yield Finding("protected", f"{file.path} is protected: do not {verb} it.", file.path)


def changed_lines(criterion: Criterion, change: Change) -> Iterator[Finding]:
    count = Change(tuple(through_renames(change))).changed_lines
    yield from _within(count, criterion.max_changed_lines, "line")


def changed_files(criterion: Criterion, change: Change) -> Iterator[Finding]:
    yield from _within(len(through_renames(change)), criterion.max_changed_files, "file")


def file_size(criterion: Criterion, change: Change) -> Iterator[Finding]:
    limit = int(criterion.max_file_size or 0)
    for file in through_renames(change):
        old, new = (len(side.data) if side else 0 for side in (file.before, file.after))
        if new > max(limit, old):
            message = f"{file.path} grows to {new:,} bytes; the limit is {limit:,}."
            yield Finding("too-large", message, file.path)


def _within(count: int, limit: int | None, unit: str) -> Iterator[Finding]:
    if limit is not None and count > limit:
        message = f"The change touches {counted(count, unit)}; the limit is {limit:,}."
        yield Finding("too-large", message)
