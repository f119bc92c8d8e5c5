"""Refusals that show the model the real lines."""

from collections import Counter

from editgate.edits.text import BLANKS, INDENT, Text, encode
from editgate.errors import EditError

PLACES_SHOWN = 6
_LINES_SHOWN = 12
_WIDTH = 160


def truncated(what: str, path: str | None = None) -> EditError:
    return EditError("truncated", f"The reply stops short: {what}. Send the whole edit.", path)


def missing_file(path: str) -> EditError:
    return EditError("no-match", f"{path} does not exist.", path)


def no_match(text: Text, wanted: list[str], what: str = "The lines to replace") -> EditError:
    message = f"{what} could not be found in {text.path}. Copy the text exactly as it is now."
    start = _closest(text, wanted)
    if start is None:
        return EditError("no-match", message, text.path, detail="Nothing there is like it.")
    keys = text.keys(INDENT)
    span = range(max(start, 0), min(start + len(wanted), len(keys)))
    odd = next((n for n in span if keys[n] != wanted[n - start].strip(BLANKS)), span.start)
    first = max(span.start - 1, odd - _LINES_SHOWN // 2, 0)
    shown = range(first, min(span.stop + 1, first + _LINES_SHOWN, len(keys)))
    detail = f"The closest lines are:\n{_numbered(text, shown)}"
    return EditError("no-match", message, text.path, odd + 1, detail)


def misindented(text: Text, start: int, count: int) -> EditError:
    shown = range(start, start + min(count, _LINES_SHOWN))
    message = f"The lines to replace are nested differently in {text.path}. Copy their indentation."
    return EditError("no-match", message, text.path, start + 1, _numbered(text, shown))


def ambiguous(text: Text, places: list[int], advice: str = "") -> EditError:
    shown = sorted(places)[:PLACES_SHOWN]
    numbers = ", ".join(str(place + 1) for place in shown)
    more = " and more" if len(places) > len(shown) else ""
    message = (
        f"The text to replace is in {text.path} more than once, at lines {numbers}{more}. "
        + (advice or "Add lines around it until only one place fits.")
    )
    around = (range(max(at - 1, 0), min(at + 2, len(text.lines))) for at in dict.fromkeys(shown))
    detail = "\n...\n".join(_numbered(text, lines) for lines in around)
    return EditError("ambiguous", message, text.path, shown[0] + 1, detail)


def _closest(text: Text, wanted: list[str]) -> int | None:
    """Where the most wanted lines match. Rare lines count for more."""
    keys = text.keys(INDENT)
    offsets = {line.strip(BLANKS): n for n, line in enumerate(wanted) if line.strip(BLANKS)}
    counts = Counter(keys)
    votes: dict[int, float] = {}
    for index, key in enumerate(keys):
        if key in offsets:
            start = index - offsets[key]
            votes[start] = votes.get(start, 0) + len(key) / counts[key]
    if offsets and max(votes.values(), default=0) < 4:  # no more than a bracket
        from rapidfuzz import fuzz, process

        longest = max(offsets, key=len)
        best = process.extractOne(longest[:_WIDTH], keys, scorer=fuzz.ratio, score_cutoff=40)
        if best:
            return int(best[2]) - offsets[longest]
    return max(votes, key=votes.__getitem__, default=None)


def _numbered(text: Text, lines: range) -> str:
    shown = "\n".join(f"{n + 1:>5} | {text.lines[n][:_WIDTH]}" for n in lines)
    return encode(shown).decode(errors="replace")
