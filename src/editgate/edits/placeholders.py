"""Finds a "rest unchanged" comment that would take the place of real lines."""

import re
from collections import Counter
from collections.abc import Iterable

from editgate.errors import DamagingEdit

_LONGEST = 200
_OPENER = r"(?:\{?/\*+|//+|\#+|--|;+|%+|<!--|\{\#|\(\*|\"\"\"|'''|'|\*|REM\b)"
_COMMENT = re.compile(rf"{_OPENER}\s*(.*?)\s*(?:\*/\}}?|-->|\#\}}|\*\)|\"\"\"|''')?")
_INLINE = re.compile(r"(.*?)(?:/\*|\s//|\s\#|<!--)\s*(.*?)\s*(?:\*/|-->|$)")
# Code that has no body. On any other line, a comment at the end is about that line.
_STUB = re.compile(r"(?:\.\.\.|…|\bpass|[:{(\[>]|\{\s*(?:\.\.\.)?\s*\}|[\[(]\.\.\.[\])])[;,]?\s*$")
# In any language: words between two ellipses, or in brackets after one.
_GAP = re.compile(r"(?:\.\.\.|…)\s*(?:[^.]+(?:\.\.\.|…)|\(.+\)|\[.+\])")
_DOTS = re.compile(r"^[\[(<]?\s*(?:\.\.\.|…)|(?:\.\.\.|…)\s*[\])>]?$")
_THINGS = (
    r"(?:code|file|contents?|implementation|logic|body|lines|functions?|methods?|class(?:es)?|"
    r"module|imports|tests|script|component|config\w*|styles|rules|fields|routes|cases|document|"
    r"helpers?|definitions?|handlers?|entries|sections?|settings|keys|items|stuff|parts?)"
)
_SAME = (
    r"(?:(?:(?:is|are|remains?|stays?|left|kept) )?(?:unchanged|unmodified|untouched|(?:the )?same"
    r"(?: as (?:before|above))?|as (?:before|is|it was|they were)|omitted|elided|truncated)"
    r"(?: (?:here|below|above|for brevity))?|(?:go(?:es)? |remains? |stays? )?here|"
    r"remains?|follows?|continues?)"
)
_REST = (
    r"(?:rest|remainder|remaining|existing|previous|original|others?|unchanged|everything else|"
    r"present|current|prior|earlier|old)"
)
_KEEP = r"(?:keep|leave|retain|preserve)"
_HINT = re.compile(
    rf"\b(?:{_REST}|{_KEEP}|same|omitted|elided|snip|truncated|brevity|as before|more {_THINGS})\b"
)
# The whole comment has to say it: a sentence that merely has these words is a real comment.
_STANDS_IN = re.compile(
    rf"{_KEEP} (?:(?:all|of|the|your) )*(?:rest|everything else|{_REST} (?:\S+ )?{_THINGS})"
    rf"(?: (?:here|below|above|intact|in place|as is))?"
    rf"|(?:(?:{_KEEP}|all|the|your) )*(?:"
    rf"{_REST}(?: \S+){{0,6}}? {_SAME}"
    rf"|(?:rest|remainder) of (?:\S+ ){{0,3}}{_THINGS}"
    rf"|{_REST} (?:\S+ )?(?:code|implementation|contents?)"
    rf"|(?:(?:\S+ )?{_THINGS} )?(?!here|remain|follow|continue){_SAME}"
    rf"|no (?:other |further )?changes?(?: (?:here|below|above|needed|to .*))?"
    rf"|.* for brevity)"
)
_MAYBE = re.compile(
    r"\.\.\.|…|rest|remain|exist|previous|original|other|else|same|unchanged|unmodified|untouched|"
    r"omitted|elided|truncated|brevity|change|as before|as is|as it was|as they|keep|leave|retain|"
    r"preserve|present|current|prior|earlier|old"
)
_COMPARED = 200


def refuse_placeholder(path: str, old: Iterable[str], new: Iterable[str]) -> None:
    """Raises if `new` brings such a comment and lacks lines that `old` had."""
    before, after = Counter(map(str.strip, old)), Counter(map(str.strip, new))
    marks = [line for line, n in after.items() if n > before.get(line, 0) and _stands_in(line)]
    if not marks or not before:
        return
    gone = [x for x in (before - after).elements() if _is_real(x)]
    came = [x for x in (after - before).elements() if _is_real(x)]
    worded = any(_HINT.search(mark.lower()) for mark in marks)
    if len(gone) > len(came) or (worded and not _all_rewritten(gone, came)):
        raise DamagingEdit(
            "placeholder",
            f"`{marks[0]}` would take the place of real lines in {path}. "
            "Write them out, or edit only the lines that change.",
            path,
            detail="Among the lines that would be lost:\n"
            + "\n".join(line[:_LONGEST] for line in gone[-3:]),
        )


def _stands_in(line: str) -> bool:
    if len(line) > _LONGEST or not _MAYBE.search(line.lower()):
        return False
    comment, inline = _COMMENT.fullmatch(line), _INLINE.match(line)
    body = comment[1] if comment else line
    if not comment and inline and (_DOTS.match(inline[2]) or _STUB.search(inline[1])):
        comment, body = inline, inline[2]
    body = body.lower()
    words = " ".join(re.findall(r"[\w']+", body))
    if _DOTS.search(body):
        if comment:
            said = _HINT.search(words) or _STANDS_IN.fullmatch(words) or _GAP.fullmatch(body)
            return not words or bool(said)
        return " " in words and bool(_STANDS_IN.fullmatch(words))  # `...rest` is JavaScript
    bracketed = line[0] + line[-1] in ("[]", "()", "<>") and " " in words
    return bool((comment or bracketed) and _STANDS_IN.fullmatch(words))


def _is_real(line: str) -> bool:
    return any(map(str.isalnum, line)) and not _stands_in(line)


def _all_rewritten(gone: list[str], came: list[str]) -> bool:
    from rapidfuzz import fuzz, process

    return len(gone) <= _COMPARED and all(
        process.extractOne(line, came, scorer=fuzz.ratio, score_cutoff=60) for line in gone
    )
