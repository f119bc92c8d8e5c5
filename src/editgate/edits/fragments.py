"""Tells a part of a file from a whole file that has become much shorter.

Length alone says nothing. A part starts in the middle, or the reply calls it one, or it redoes
some of the file's definitions and passes over the others in silence.
"""

import re
from collections import Counter

from editgate.edits.paths import is_markdown, is_prose
from editgate.edits.steps import Write
from editgate.edits.text import indent_of, split
from editgate.errors import DamagingEdit
from editgate.wording import listed

_LONGEST = 300  # characters of a line that are looked at
_WORD = re.compile(r"\w+")
_IMPORT = re.compile(r"(?:import|from|package|use|using|require|#include)\b|.*\brequire\(")
_DEFINITIONS = re.compile(
    r"\s*(?:[\w()]+ )*?(?:def|class|function\*?|func(?: \(.*?\))?|fn|interface|struct|enum|trait) "
    r"+(\w+)"
    r"|\s*(?!(?:if|else|for|while|switch|catch|try|return|new)\b)"
    r"(?:[\w<>\[\],*&:]+ +)*\*?(\w+)\([^;]*\)[\w ,:<>\[\]]*\{"  # a method or a C function
    r"|(?:(?:export|const|let|var|type|static|pub) )*([\w.-]+) *[=:]"  # a constant or a key
    r"| {1,4}\"([\w.@/-]+)\": "  # a key of a JSON object
    r"|\[+([^\]]+)\]+\s*$"  # a section
    r"|([\w.#:@*][^{(=]*?) *\{"  # a CSS rule
)
_HEADING = re.compile(r"#+ +(.+)")

_PARTS = (
    r"(?:functions?|methods?|class|lines?|blocks?|sections?|parts?|rules?|entry|keys?|imports?|"
    r"definition|body|paragraph|settings?|values?|statement|tests?|handler|route)"
)
_SAYS_WHOLE = re.compile(
    r"\b(?:(?:whole|entire|full|complete|final) (?:\w+ )?(?:file|module|script|contents?|version)|"
    r"in full|from scratch|overwrite|(?:contents? of|all of)\b.{0,60}\bwith|"
    r"(?:rewr[io]te|rewritten|replace) (?:the |this )?(?:file|module|script|it\b|`?\S+\.\w+))\b"
)
_SAYS_PART = re.compile(
    r"\b(?:snippet|excerpt|fragment|(?:relevant|changed|affected) (?:\w+ )?" + _PARTS + r"|"
    r"(?:replace|change|update|edit|showing) (?:only|just)|"
    r"(?:leave|keep) (?:the rest|the other|everything else|all other)|"
    r"(?:the rest|the others?|everything else|nothing else)\b[^.]{0,40}"
    r"\b(?:unchanged|untouched|the same|as (?:it )?is|as they are|stays?|changes))"
)
_POINTS_AT_A_PLACE = re.compile(
    rf"\b(?:append|insert|add (?:this|these|the following|it)|at the (?:end|top|bottom) of|"
    rf"(?:replace|change|update|swap) [^.:]{{0,40}}\b{_PARTS}\b)"
)
_SAYS_REMOVED = re.compile(
    r"\b(?:remov|delet|dropp?|mov|inlin|merg|unused|no longer|dead|gone|(?:keep|kept) only|"
    r"only .{0,40}(?:needed|used|left|remains?))"
)
_ALL_OTHERS = re.compile(r"\b(?:others?|rest|everything|all|unused|dead|helpers?|only)\b")


def refuse_fragment(path: str, old: list[str], step: Write) -> None:
    before, after = ([x for x in lines if x.strip()] for lines in (old, split(step.text)))
    if not before or not after:
        return
    why = _starts_inside(path, before, after)
    if not why and step.fenced:  # a write tool says itself that its content is whole
        why = _is_a_part(path, before, after, " ".join(step.said.split()))
    if why:
        message = (
            f"This would replace all of {path}, but it looks like a part of it: {why}. Edit only "
            'the lines that change, or send all of the file and call it "the whole file".'
        )
        raise DamagingEdit("ambiguous", message, path)


def _starts_inside(path: str, before: list[str], after: list[str]) -> str | None:
    opening = after if is_prose(path) else after[:1]  # a document's title may be centred
    inside = all(map(indent_of, opening)) and not indent_of(before[0])
    return "it starts indented" if inside and 2 * len(after) <= len(before) + 1 else None


def _is_a_part(path: str, before: list[str], after: list[str], said: str) -> str | None:
    had, has = _names(path, before), _names(path, after)
    dropped = [name for name in had if name not in has]
    short = 2 * len(after) <= len(before) + 1 and len(after) < len(before)
    plain = said.lower()
    if not (dropped or (short and len(had) < 2)) or _SAYS_WHOLE.search(plain):
        return None
    lost = f", and {listed(dropped)} would be lost" if dropped else ""
    # Most of the file is there, as when one function is renamed or taken out.
    if 3 * len(set(before) & set(after)) >= 2 * len(set(before)):
        return None
    if (dropped or not had or is_prose(path)) and (words := _SAYS_PART.search(plain)):
        return f'the reply says "{words[0]}"{lost}'
    if short and not is_prose(path) and (name := _left_undefined(before, after, dropped)):
        return f"it uses {name}, which only the rest of the file defines"
    named = set(dropped) & set(_WORD.findall(said))
    if _SAYS_REMOVED.search(plain) and (named or _ALL_OTHERS.search(plain)):
        return None
    # A helper goes when its caller is rewritten. What nothing in the file uses is there for others.
    uses = Counter(_WORD.findall("\n".join(before)))
    stands_alone = [name for name in dropped if uses[name] < 2 and not name.startswith("_")]
    if (stands_alone or not had) and (words := _POINTS_AT_A_PLACE.search(plain)):
        return f'the reply says "{words[0]}"{lost}'
    redone = has and set(has) <= set(had) and not set(after) <= set(before)
    if short and stands_alone and redone and not _has_the_head(path, before, after):
        return f"it changes {listed(has)}{lost}"
    return None


def _has_the_head(path: str, before: list[str], after: list[str]) -> bool:
    """Whether it begins as a file does: with imports, the title or the opening comment."""
    first = after[0]
    opens = first.startswith("# ") or not (first == "{" or _names(path, [first]))
    return (opens and first == before[0]) or any(map(_IMPORT.match, after))


def _names(path: str, lines: list[str]) -> list[str]:
    """What a file defines, roughly and in any language: functions, keys, rules, headings."""
    pattern = _HEADING if is_markdown(path) else _DEFINITIONS
    found = (pattern.match(line[:_LONGEST]) for line in lines)
    return list(dict.fromkeys(match[match.lastindex or 0] for match in found if match))


def _left_undefined(before: list[str], after: list[str], dropped: list[str]) -> str | None:
    def imported(lines: list[str]) -> set[str]:
        return {word for line in lines if _IMPORT.match(line) for word in _WORD.findall(line)}

    if not dropped or imported(after):
        return None
    used = re.findall(r"(?<![\w.])(\w+)(?:\(|\.\w)", "\n".join(after))
    return min((imported(before) | set(dropped)).intersection(used), default=None)
