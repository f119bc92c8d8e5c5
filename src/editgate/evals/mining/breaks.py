"""Ways to break one function: empty it, or plant a small bug in it."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from editgate.languages.shapes import Declaration, Shape, put, span

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_SLIPS = {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "==", "+": "-", "-": "+"}
_SLIPS |= {"+=": "-=", "-=": "+=", "*": "+", "is": "is not", "in": "not in", "min": "max"}
_SLIPS |= {"max": "min", "any": "all", "all": "any", "break": "continue"}
_OPERATION = re.compile(r"(binary|boolean|comparison)_\w+|\w*assignment\w*|call|break_statement")
_NUMBERS = ("integer", "number", "int_literal", "decimal_integer_literal", "integer_literal")
_STATEMENTS = ("expression_statement", "assignment_statement", "inc_statement", "delete_statement")
_FEWEST_DOC_WORDS = 4


@dataclass(frozen=True)
class Break:
    kind: Literal["emptied", "planted-bug"]
    path: str
    function: str
    text: str  # the whole file, broken


def breaks(shape: Shape, path: str, text: str, function: Declaration) -> Iterator[Break]:
    """In an order that is random, and the same each time."""
    draw, body = random.Random(f"{path} {function.full_name}"), function.node.field("body")
    bugs = [*_bugs(shape, text, body)] if body else []
    draw.shuffle(bugs)
    found = [Break("planted-bug", path, function.full_name, broken) for broken in bugs]
    documented = len(function.doc.split()) >= _FEWEST_DOC_WORDS
    if documented and (emptied := shape.emptied(text, function)):
        found.insert(draw.randrange(2), Break("emptied", path, function.full_name, emptied))
    return iter(found)


def _bugs(shape: Shape, text: str, node: "SgNode") -> Iterator[str]:
    kind, own, parent = node.kind(), node.text(), node.parent()
    if kind in shape.strings or "comment" in kind or not parent:
        return
    if kind in _NUMBERS and own.isdecimal():
        yield put(text, node, str(int(own) + 1))
    elif node.is_leaf() and own in shape.opposites:
        yield put(text, node, shape.opposites[own])
    elif node.is_leaf() and own in _SLIPS and _OPERATION.fullmatch(parent.kind()):
        yield put(text, node, _SLIPS[own])
    elif re.match(r"not |!(?!=)", own) and re.match("not_operator|unary", kind):
        yield put(text, node, re.sub(r"^(not |!)", "", own))
    elif kind in _STATEMENTS and _can_go(shape, node, parent):
        start = text.rfind("\n", 0, span(node).start)
        end = text.find("\n", span(node).stop)
        if not text[start : span(node).start].strip() and end > 0:
            yield shape.tidied(text[:start] + text[end:])
    for child in node.children():
        yield from _bugs(shape, text, child)


def _can_go(shape: Shape, statement: "SgNode", block: "SgNode") -> bool:
    """A step that is easy to forget: not a block's only one, and none that brings in a name."""
    steps = [one for one in block.children() if one.is_named() and "comment" not in one.kind()]
    steps = [one for one in steps if not shape.holds_no_data(one)]
    binds = re.match(r"[\w, ]+(: [^=]+)? = ", statement.text())
    return len(steps) > 1 and not binds and not shape.holds_no_data(statement)
