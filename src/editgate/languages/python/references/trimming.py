"""Leaving out what the type checker need not read to judge an edit to one function."""

import ast
from functools import lru_cache

from editgate.change import File, FileChange
from editgate.languages.python.nodes import span
from editgate.languages.python.outline import OutlinedFunction, outline

_SHOW_OUTSIDE = (ast.Global, ast.Yield, ast.YieldFrom)


def trimmed(file: FileChange, edited: range) -> File:
    """The changed file with `...` for the other functions' bodies. Every line keeps its number."""
    assert file.before and file.after
    lines = file.after.data.splitlines(keepends=True)
    own = b"".join(lines[edited.start - 1 : edited.stop - 1])
    grown = len(lines) - len(file.before.data.splitlines())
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
    file = outline(source)
    functions = file.functions if file else []
    return [one for one in functions if not any(map(_shows_outside, ast.walk(one.node)))]


def _shows_outside(node: ast.AST) -> bool:
    stores = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
    return stores or isinstance(node, _SHOW_OUTSIDE)
