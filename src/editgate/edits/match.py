"""Finds where an edit's lines belong in a file, or refuses the edit."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from editgate.edits import refusals
from editgate.edits.indent import refit
from editgate.edits.placeholders import refuse_placeholder
from editgate.edits.steps import ADD, KEEP, Hunk, Row
from editgate.edits.text import BLANKS, BOM, INDENT, LEVELS, Splice, Text, indent_of
from editgate.errors import EditError

_ENOUGH = refusals.PLACES_SHOWN + 1


def apply_hunks(text: Text, hunks: list[Hunk]) -> None:
    """Match hunks against the original file or, failing that, after the earlier hunks."""
    batch = _PlacedHunks(text)
    for hunk in hunks:
        hunk.rows = [(mark, line.removesuffix("\r")) for mark, line in hunk.rows]
        if text.bom:
            hunk.rows = [(mark, line.removeprefix(BOM)) for mark, line in hunk.rows]
        try:
            batch.add(hunk)
        except EditError as error:
            if error.code != "no-match" or not batch.splices or not hunk.old:
                raise
            text.splice(batch.splices)
            batch = _PlacedHunks(text, numbered=False)
            try:
                batch.add(hunk)
            except EditError:
                raise error from None  # its line numbers are those that the model has seen
    text.splice(batch.splices)
    for hunk in hunks:
        if hunk.final_newline is not None:
            text.final_newline = hunk.final_newline


def splices_for(text: Text, start: int, rows: list[Row], level: int) -> list[Splice]:
    """What `rows` change when they stand at `start`. Kept lines keep the file's bytes."""
    old = [line for mark, line in rows if mark != ADD]
    refuse_placeholder(text.path, old, (line for mark, line in rows if mark in (ADD, KEEP)))
    if level == INDENT:
        fitted = refit(rows, text.lines[start : start + len(old)])
        if fitted is None:
            raise refusals.misindented(text, start, len(old))
        rows = fitted
    splices: list[Splice] = []
    for mark, line in rows:
        if mark != KEEP and not (splices and splices[-1].stop == start):
            splices.append(Splice(start, start, []))
        if mark == ADD:
            splices[-1].lines.append(line)
        else:
            start += 1
            if mark != KEEP:
                splices[-1].stop = start
    return splices


class _PlacedHunks:
    """Hunks that have been placed in one state of a file."""

    def __init__(self, text: Text, numbered: bool = True) -> None:
        self.text = text
        self.numbered = numbered  # whether the diff's line numbers still hold
        self.splices: list[Splice] = []
        self._removed: set[int] = set()
        self._end = 0  # of the last hunk

    def add(self, hunk: Hunk) -> None:
        old = hunk.old
        start, level = self._place(hunk, old) if old else (self._place_addition(hunk), 0)
        self._end = start + len(old)
        if 0 < hunk.missing <= len(self.text.lines) - self._end:
            due = self.text.lines[self._end : self._end + hunk.missing]
            if any(line.strip() for line in due):  # blank ones go when a reply is trimmed
                raise refusals.truncated("the last hunk is short of its counts", self.text.path)
        for splice in splices_for(self.text, start, hunk.rows, level):
            self.splices.append(splice)
            self._removed.update(range(splice.start, splice.stop))

    def _free(self, places: Iterable[int], size: int) -> Iterator[int]:
        return (at for at in places if self._removed.isdisjoint(range(at, at + size)))

    def _place(self, hunk: Hunk, old: list[str]) -> tuple[int, int]:
        text = self.text
        if hunk.anchors and not hunk.at_end:
            found = {self._after(anchor, old) for anchor in self._anchors(hunk.anchors)}
            places = sorted(place for place in found if place)
            if len(places) > 1:
                advice = "The @@ line fits several places too: put another @@ line above it."
                raise refusals.ambiguous(text, [at for at, _ in places], advice)
            if not places:
                raise refusals.no_match(text, old, "The lines to replace after the @@ line")
            return places[0]
        claimed = hunk.line if self.numbered else None
        claimed = len(text.lines) - len(old) if hunk.at_end else claimed
        for level in LEVELS:
            there = [claimed] if claimed is not None and text.has(old, level, claimed) else []
            others = () if hunk.at_end else text.find(old, level)
            starts = list(self._free(there, len(old))) or list(
                islice(self._free(others, len(old)), _ENOUGH)
            )
            if len(starts) == 1:
                return starts[0], level
            if starts:
                headings = self._lines_like(hunk.heading, None) if hunk.heading else []
                if len(headings) == 1 and (place := self._after(headings[0], old)):
                    return place
                raise refusals.ambiguous(text, starts)
        raise refusals.no_match(
            text, old, "The last lines" if hunk.at_end else "The lines to replace"
        )

    def _place_addition(self, hunk: Hunk) -> int:
        text, size = self.text, len(self.text.lines)
        if hunk.anchors and not hunk.at_end:
            places = sorted(set(self._anchors(hunk.anchors)))
            if len(places) > 1:
                raise refusals.ambiguous(text, places, "Put another @@ line above that one.")
            return places[0] + 1
        if hunk.line is not None and self.numbered:
            if hunk.line > size:
                raise EditError("no-match", f"{text.path} has only {size} lines.", text.path)
            return hunk.line
        if hunk.at_end or not size:
            return size
        if hunk.heading:
            return self._place_addition(Hunk(anchors=[hunk.heading]))
        message = f"Nothing says where in {text.path} the new lines go. Add lines of context."
        raise EditError("ambiguous", message, text.path)

    def _anchors(self, anchors: list[str]) -> list[int]:
        """The line of the last anchor, for each line that the first one may mean."""
        places = self._lines_like(anchors[0], None)
        places = [at for at in places if at >= self._end] or places
        for index, anchor in enumerate(anchors):
            if index:
                places = [at for start in places for at in self._lines_like(anchor, start + 1)]
            if not places:
                raise refusals.no_match(self.text, [anchor], f"The line `@@ {anchor[:80]}`")
        return places

    def _lines_like(self, anchor: str, start: int | None) -> list[int]:
        """Lines that are the anchor, or else begin with it; from `start`, only the first."""
        most = 100 if start is None else 1
        if whole := sorted(islice(self.text.find([anchor], INDENT, start), most)):
            return whole
        begins = re.compile(re.escape(anchor.strip(BLANKS).removesuffix(":")) + r"(?!(?<=\w)\w)")
        keys = self.text.keys(INDENT)
        return list(
            islice((n for n in range(start or 0, len(keys)) if begins.match(keys[n])), most)
        )

    def _after(self, anchor: int, old: list[str]) -> tuple[int, int] | None:
        """The first match from an anchor on. A loose one in its block beats an exact one beyond."""
        beyond = None
        for level in LEVELS:
            at = next(self._free(self.text.find(old, level, anchor), len(old)), None)
            if at is not None and self._within(anchor, at):
                return at, level
            beyond = beyond or (None if at is None else (at, level))
        return beyond

    def _within(self, anchor: int, at: int) -> bool:
        depth = len(indent_of(self.text.lines[anchor]))
        between = self.text.lines[anchor + 1 : at]
        return not any(len(indent_of(x)) <= depth and x.strip()[:1] not in "){" for x in between)
