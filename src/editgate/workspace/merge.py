"""Carrying a change over to a file that has been edited since, by a three-way merge."""

import re
from collections import Counter

from editgate.change import SYMLINK, File, FileChange


class Unmergeable(Exception):
    """The two sides differ in the same place, or it is not certain where the change belongs."""


def carried(file: FileChange, then: File | None, now: File | None) -> FileChange:
    """Both sides of a change, with the edits that the file has had between `then` and `now`."""
    if now in (file.before, file.after, then):
        return file
    if then != file.before and has_none_of(file, now):
        then = file.before  # it was on disk, and has been taken out again
    after = merged(FileChange(file.path, then, file.after), now)
    try:
        return FileChange(file.path, merged(FileChange(file.path, then, file.before), now), after)
    except Unmergeable:  # the change's own lines were edited, on disk
        return FileChange(file.path, file.before, after)


def merged(file: FileChange, now: File | None) -> File | None:
    """`now`, which descends from the change's old side, with the change made to it."""
    old, new = file.before, file.after
    if old == new or now == new:
        return now
    if now == old:
        return new
    if not (old and new and now) or any(f.binary or f.mode == SYMLINK for f in (old, new, now)):
        raise Unmergeable
    by_hand, lines = FileChange(file.path, old, now).spans, list(now.lines)
    for gone, came in reversed(file.spans):
        put = new.lines[came.start : came.stop]
        if touching := [span for span in by_hand if _collide(gone, span[0])]:
            if [(was, now.lines[at.start : at.stop]) for was, at in touching] != [(gone, put)]:
                raise Unmergeable
            continue  # made by hand already
        start = gone.start + sum(
            len(at) - len(was) for was, at in by_hand if was.stop <= gone.start
        )
        # A diff can pair a function's lines with those of its copy.
        depth = min(
            (_indent(x) for x in (*put, *old.lines[gone.start : gone.stop]) if x.strip()), default=0
        )
        if _headings(old.lines[: gone.start], depth) != _headings(now.lines[:start], depth):
            raise Unmergeable
        lines[start : start + len(gone)] = put
    if any(not line.endswith(b"\n") for line in lines[:-1]):
        raise Unmergeable
    return File(b"".join(lines), now.mode if old.mode == new.mode else new.mode)


def _collide(one: range, other: range) -> bool:
    """Neighbouring lines may both change. Where lines are only added, the order is in doubt."""
    if one and other:
        return one.start < other.stop and other.start < one.stop
    return one.start <= other.stop and other.start <= one.stop


def _headings(above: list[bytes], depth: int) -> list[bytes]:
    """The names of what holds a line: its functions and blocks, and its section of the file."""
    found = []
    for line in filter(bytes.strip, reversed(above)):
        if _indent(line) < depth and re.match(rb"\s*[\w\"'\[<-]", line):
            depth = _indent(line)
            found.append(re.split(rb"[(=]", line.strip())[0])
        elif not depth and not found and re.match(rb"\[+[^\]]*\]+\s*$|##+ ", line):
            return [line.strip()]
    return found


def _indent(line: bytes) -> int:
    return len(line) - len(line.lstrip(b" \t"))


def has_none_of(file: FileChange, now: File | None) -> bool:
    old, new, there = (
        Counter(filter(bytes.strip, side.lines if side else ()))
        for side in (file.before, file.after, now)
    )
    return old != new and not ((new - old) & (there - old) or (old - new) & (old - there))
