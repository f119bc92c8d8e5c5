"""How one Python file differs from another: in function bodies, or in what it defines."""

import ast
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.util import decode_source
from itertools import takewhile
from operator import eq
from typing import Any

from editgate.languages.python.outline import Def, Outline, OutlinedFunction, Statement, outline
from editgate.languages.python.parsing import parse


@dataclass
class Difference:
    changed: list[OutlinedFunction] = field(default_factory=list)  # or removed; as they were
    edited: list[OutlinedFunction] = field(default_factory=list)  # or added, if only in layout
    swap: dict[str, Any] | None = None  # how to put the new bodies in, if there is nothing else
    new_names: set[str] = field(default_factory=set)  # in the changed functions
    reshaped: list[OutlinedFunction] = field(default_factory=list)  # called in another way
    redocumented: list[OutlinedFunction] = field(default_factory=list)
    # What a program that inspects the code would see: `docs`, `examples`, `signatures`.
    inspected: set[str] = field(default_factory=set)
    gone: list[Statement] = field(default_factory=list)  # of what runs at import
    came: list[Statement] = field(default_factory=list)
    reimport: bool = False  # importing it may give another result
    unsure: str = ""


@lru_cache(maxsize=256)
def compare(before: bytes, after: bytes) -> Difference:
    if difference := within_one_function(before, after):
        return difference
    if not (old := outline(before)) or not (new := outline(after)):
        return Difference(unsure="cannot be parsed")
    successors = {function.name: function for function in new.functions}
    pairs = [(f, successors.pop(f.name)) for f in old.functions if f.name in successors]
    edited = [(f, g) for f, g in pairs if old.text(f) != new.text(g)]
    kept = {f.name for f, _ in pairs}
    found = Difference(
        [f for f in old.functions if f.name not in kept]
        + [f for f, g in edited if _work(f) != _work(g)],
        [*successors.values(), *(g for _, g in edited)],
        new_names={name for f, g in edited for name in g.names - f.names},
        reshaped=[f for f, g in edited if f.heading.call != g.heading.call],
    )
    for f, g in edited:
        if f.heading.doc != g.heading.doc:
            found.redocumented.append(f)
            found.inspected |= {"examples"} if ">>>" in f"{f.heading.doc}{g.heading.doc}" else set()
        if (f.heading.call, f.heading.annotations) != (g.heading.call, g.heading.annotations):
            found.inspected.add("signatures")
    _compare_statements(found, old, new)
    found.reimport = bool(found.inspected or found.redocumented) or old.statements != new.statements
    if not found.reimport and all(len(function.scope) < 2 for function, _ in edited):
        bodies = [_body(f, g.start, new.text(g)) for f, g in edited]
        shifts = [shift for f, g in pairs for shift in _shifts(f, g.start, g.end)]
        found.swap = {"bodies": bodies, "shifts": shifts}
    return found


def _work(function: OutlinedFunction) -> object:
    """All that bears on a call: not the docstring or the annotations."""
    body = function.node.body[function.heading.doc is not None :]
    return function.heading.call, [*map(ast.dump, body)]


def _compare_statements(found: Difference, old: Outline, new: Outline) -> None:
    was, now = Counter(old.statements), Counter(new.statements)
    found.gone, found.came = [*(was - now)], [*(now - was)]
    for statement in (*found.gone, *found.came):
        if statement.kind == "doc":
            found.inspected |= {"docs", "examples"} if ">>>" in statement.text else {"docs"}
    # Definitions may move: the digests show what comes of that. What acts must keep its place.
    if _in_turn(old.statements, now) != _in_turn(new.statements, was):
        found.unsure = "runs its statements in another order"


def _in_turn(statements: list[Statement], kept: Counter[Statement]) -> list[set[Statement]]:
    """Each act, and between them the imports, whose order shows in that of the modules."""
    steps: list[set[Statement]] = [set()]
    for one in filter(kept.__contains__, statements):
        if one.kind == "act":
            steps += [{one}, set()]
        elif one.kind == "import":
            steps[-1].add(one)
    return steps


@lru_cache(maxsize=64)
def within_one_function(before: bytes, after: bytes) -> Difference | None:
    """The usual edit, told without parsing the whole file."""
    if not (old := outline(before)):
        return None
    try:
        lines = decode_source(after).split("\n")
        same_start = sum(takewhile(bool, map(eq, old.lines, lines)))
        function = old.at(same_start + 1) or old.at(same_start)
        if not function or len(function.scope) > 1:
            return None
        end = function.end + len(lines) - len(old.lines)
        if end < function.start or lines[end:] != old.lines[function.end :]:
            return None
        body = _body(function, function.start, lines[function.start - 1 : end])
        module = parse(body["source"])
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    outer = module.body[0] if len(module.body) == 1 else None
    inner = outer.body if isinstance(outer, ast.ClassDef) and function.scope else [outer]
    if len(inner) != 1 or not isinstance(node := inner[0], Def):
        return None
    new = OutlinedFunction(function.name, node, function.scope)
    placed = (new.start, node.col_offset) == (function.start, function.node.col_offset)
    if not placed or new.heading != function.heading:
        return None
    changed = [function] if ast.dump(node) != ast.dump(function.node) else []
    swap = {"bodies": [body], "shifts": _shifts(function, new.start, end)}
    return Difference(changed, [new], swap, new_names=new.names - function.names)


def _body(old: OutlinedFunction, start: int, lines: list[str]) -> dict[str, Any]:
    """The function alone, on its true lines, and in its class for `super()` and private names."""
    opening = [f"class {name}:" for name in old.scope]
    source = "\n" * (start - 1 - len(opening)) + "\n".join([*opening, *lines, ""])
    return {"line": old.start, "name": old.node.name, "new_line": start, "source": source}


def _shifts(old: OutlinedFunction, start: int, end: int) -> list[list[int]]:
    return [[old.start, start - old.start], [old.end + 1, end - old.end]]
