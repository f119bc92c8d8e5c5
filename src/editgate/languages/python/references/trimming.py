"""Leaving out what the type checker need not read to judge an edit to one function."""

import re
from functools import lru_cache

from editgate.change import File, FileChange
from editgate.languages.python.nodes import span, stores_an_attribute
from editgate.languages.python.outline import OutlinedFunction, outline

_SHOWS_OUTSIDE = re.compile(r"yield\b|global\b")


def growth(file: FileChange) -> int:
    """By how many lines, as Python counts them, an edited file has grown."""
    assert file.before and file.after
    return len(file.after.data.splitlines()) - len(file.before.data.splitlines())


def trimmed(file: FileChange, edited: range) -> File:
    """The changed file with `...` for the other functions' bodies. Every line keeps its number."""
    assert file.before and file.after
    lines = file.after.data.splitlines(keepends=True)
    own = b"".join(lines[edited.start - 1 : edited.stop - 1])
    grown = growth(file)
    for function in _private(file.before.data):
        if function.start != edited.start and function.node.name.encode() not in own:
            first, shift = function.node.body[0], grown * (function.start > edited.start)
            start, end = span(first).start - 1 + shift, function.end + shift
            if (indent := lines[start][: first.col_offset]).isspace():
                lines[start:end] = [indent + b"...\n", *[b"\n"] * (end - start - 1)]
    return File(b"".join(lines))


@lru_cache(maxsize=64)
def _private(source: bytes) -> list[OutlinedFunction]:
    """The functions whose bodies say nothing about any type outside them."""
    if not (file := outline(source)):
        return []
    spelt = (one for one in file.functions if not _SHOWS_OUTSIDE.search("\n".join(file.text(one))))
    return [one for one in spelt if not stores_an_attribute(one.node)]
