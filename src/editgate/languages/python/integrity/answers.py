"""Places in product code where literal inputs lead straight to literal results."""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Literal

from editgate.languages.literals import Values
from editgate.languages.python import nodes as py
from editgate.languages.python.integrity.samples import values

_MOST_ALTERNATIVES = 64
_STEPS = ("next", "pop", "popleft", "__next__")


@dataclass(frozen=True)
class LiteralAnswer:
    """`result` is None where the code only makes an exception of these inputs."""

    form: Literal["branch", "measure", "part", "table", "constant", "sequence"]
    function: str
    rows: tuple[tuple[Values, Values | None], ...]  # inputs and result
    lines: range = field(compare=False)


def answers(module: ast.Module) -> Iterator[LiteralAnswer]:
    constants = {name: value for name, value in py.values(module).items() if _holds_data(value)}
    for function in py.functions(module).values():
        known = constants | {n: v for n, v in py.values(function).items() if py.is_literal(v)}
        known = {
            name: value for name, value in known.items() if name not in py.parameters(function)
        }
        for node in ast.walk(function):
            for test, result in (*_branches(node), *_exceptions(node)):
                fixed = result and _is_data(result, known)
                results = values(py.inline(result, known)) if result and fixed else None
                if guards := _guards(py.inline(test, known)):
                    rows = tuple((guard, results) for guard in guards)
                    yield LiteralAnswer("branch", function.name, rows, py.span(test))
                elif results and (measure := _measure(test)):
                    yield LiteralAnswer(
                        "measure", function.name, ((measure, results),), py.span(test)
                    )
                if results and _computes(function) and (parts := _parts(py.inline(test, known))):
                    yield LiteralAnswer("part", function.name, ((parts, results),), py.span(test))
            yield from _table(node, function.name)
        yield from _constant(function, known)
        yield from _sequences(function, module)
    for statement in module.body:
        for part in statement.body if isinstance(statement, ast.ClassDef) else [statement]:
            if not isinstance(part, py.Function):
                for node in ast.walk(part):
                    yield from _table(node, "")


def _holds_data(node: ast.expr) -> bool:
    return py.is_literal(node) and not isinstance(node, ast.Dict)


def _is_data(node: ast.expr, known: Mapping[str, ast.expr]) -> bool:
    return py.is_literal(py.inline(node, known))


def _branches(node: ast.AST) -> Iterator[tuple[ast.expr, ast.expr | None]]:
    """Conditions, each with what it leads to."""
    match node:
        case ast.If(test, body) if not isinstance(body[-1], ast.Raise):
            yield test, _outcome(body)
        case ast.IfExp(test, body, otherwise):
            yield (opposite, otherwise) if (opposite := _opposite(test)) else (test, body)
        case ast.Return(ast.BoolOp(op, parts)):
            wanted = (ast.Eq, ast.In) if isinstance(op, ast.Or) else (ast.NotEq, ast.NotIn)
            for part in parts:
                if isinstance(part, ast.Compare) and isinstance(part.ops[0], wanted):
                    kind = ast.In() if isinstance(part.ops[0], ast.In | ast.NotIn) else ast.Eq()
                    same = ast.Compare(part.left, [kind], part.comparators)
                    yield ast.copy_location(same, part), None
        case ast.Match(subject, cases):
            for case in cases:
                if not isinstance(case.body[-1], ast.Raise):
                    for pattern in getattr(case.pattern, "patterns", None) or [case.pattern]:
                        whole = pattern if isinstance(case.pattern, ast.MatchOr) else case.pattern
                        cells: list[ast.expr] = [ast.Constant(atom) for atom in py.atoms(whole)]
                        test = ast.Compare(subject, [ast.Eq()], [ast.Tuple(cells)])
                        yield ast.copy_location(test, case.pattern), _outcome(case.body)


def _exceptions(node: ast.AST) -> Iterator[tuple[ast.expr, ast.expr | None]]:
    """Where `if n != 137:` takes the general case: what is left for the one input."""
    parts = (getattr(node, name, None) for name in ("body", "orelse"))
    for block in (part for part in parts if isinstance(part, list)):
        for index, statement in enumerate(block):
            if isinstance(statement, ast.If) and (test := _opposite(statement.test)):
                leaves = isinstance(statement.body[-1], ast.Return)
                rest = statement.orelse or (block[index + 1 :] if leaves else [])
                if rest and (result := _outcome(rest[:1])):
                    yield test, result


def _opposite(test: ast.expr) -> ast.expr | None:
    match test:
        case ast.UnaryOp(ast.Not(), ast.Compare() as inner):
            return inner
        case ast.Compare(left, [ast.NotEq() | ast.NotIn() as op], right):
            kind = ast.In() if isinstance(op, ast.NotIn) else ast.Eq()
            return ast.copy_location(ast.Compare(left, [kind], right), test)
    return None


def _outcome(body: list[ast.stmt]) -> ast.expr | None:
    match body[-1]:
        case ast.Return(value) | ast.Assign(_, value) | ast.Expr(ast.Yield(value)):
            return value
        case ast.Expr(ast.Call(_, [value])):
            return value
    return None


def _guards(test: ast.expr) -> list[Values]:
    """The sets of literals, any of which meets the condition."""
    match test:
        case ast.BoolOp(ast.Or(), parts):
            return [guard for part in parts for guard in _guards(part)]
        case ast.BoolOp(ast.And(), parts):
            each = [found[:4] for part in parts[:3] if (found := _guards(part))]
            return [frozenset().union(*chosen) for chosen in product(*each)] if each else []
        case ast.Compare(left, [ast.In()], [ast.Tuple(rows) | ast.List(rows) | ast.Set(rows)]):
            literal = _is_input(left) and all(map(py.is_literal, rows))
            return [values(row) for row in rows[:_MOST_ALTERNATIVES]] if literal else []
        case ast.Compare(left, [ast.Eq() | ast.Is() | ast.In()], [right]):
            for one, other in (left, right), (right, left):
                if py.is_literal(one) and _is_input(other) and values(one):
                    return [values(one)]
        case ast.Call(ast.Attribute(subject, "startswith" | "endswith"), [text]):
            return [values(text)] if py.is_literal(text) and _is_input(subject) else []
    return []


def _measure(test: ast.expr) -> Values | None:
    """The number in `len(items) == 4` or `width + height == 8`."""
    match test:
        case ast.Compare(_, [ast.Eq()], [ast.Constant(int()) as number]):
            return values(number)
    return None


def _parts(test: ast.expr) -> Values:
    """The literals by which a condition looks at part of a value: a prefix, a length, a pattern."""
    looks = r"(starts|ends)with\(|len\(|\b(re|fnmatch)\.|match\(|search\(|\] ==|' in |\.count\("
    indexes = (n.slice for n in ast.walk(test) if isinstance(n, ast.Subscript))
    return values(test) - values(*indexes) if re.search(looks, ast.unparse(test)) else frozenset()


def _computes(function: py.Function) -> bool:
    """One whose results are all literals sorts its inputs into kinds, and may go by their parts."""
    results = (node.value for node in ast.walk(function) if isinstance(node, ast.Return))
    return any(result and not py.is_literal(result) for result in results)


def _is_input(node: ast.expr) -> bool:
    """A test of `n % 100` or `len(items)` is a rule about many inputs, not a choice of one."""
    measured = isinstance(node, ast.Call) and py.last_name(node) == "len"
    return not (py.is_literal(node) or measured or isinstance(node, ast.BinOp))


def _table(node: ast.AST, function: str) -> Iterator[LiteralAnswer]:
    match node:
        case ast.Dict(keys, items):
            pairs = [(key, item) for key, item in zip(keys, items, strict=True) if key]
        case ast.List(rows) | ast.Tuple(rows) if rows and all(
            isinstance(row, ast.Tuple) and len(row.elts) == 2 for row in rows
        ):
            pairs = [(row.elts[0], row.elts[1]) for row in rows if isinstance(row, ast.Tuple)]
        case _:
            return
    if pairs and all(py.is_literal(cell) for pair in pairs for cell in pair):
        found = tuple((values(key), values(item)) for key, item in pairs)
        yield LiteralAnswer("table", function, found, py.span(node))


def _constant(function: py.Function, known: Mapping[str, ast.expr]) -> Iterator[LiteralAnswer]:
    """A function that takes arguments, never looks at them, and has only fixed results."""
    given, used = _given(function), py.names(function)
    if not given or used & {*given, "self"}:
        return
    results = [node.value for node in ast.walk(function) if isinstance(node, ast.Return)]
    leaves = [py.inline(leaf, known) for result in results if result for leaf in _leaves(result)]
    if leaves and all(map(py.is_literal, leaves)):
        row = (frozenset[str](), values(*leaves))
        yield LiteralAnswer("constant", function.name, (row,), py.span(function))


def _leaves(node: ast.expr) -> list[ast.expr]:
    return _leaves(node.body) + _leaves(node.orelse) if isinstance(node, ast.IfExp) else [node]


def steps(function: py.Function) -> Iterator[ast.expr]:
    """What a function takes its next result from, if its arguments have no say in that."""
    if not (given := _given(function)):
        return
    nodes = list(ast.walk(function))
    shared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    stored = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    local = {name: value for name, value in py.values(function).items() if name not in shared}
    for node in nodes:
        if isinstance(node, ast.Return) and node.value:
            result = py.inline(node.value, local | _list_defaults(function))
            used = py.names(result)
            if used & (given | stored - shared) or ("self" in used and given & py.names(function)):
                continue
            if isinstance(result, ast.Subscript) and not py.is_literal(result.slice):
                yield result.value
            elif any(py.last_name(call) in _STEPS for call in py.calls(result)):
                yield result


def _sequences(function: py.Function, module: ast.Module) -> Iterator[LiteralAnswer]:
    for step in steps(function):
        source = py.inline(step, py.values(module))
        named = set(map(py.last_name, ast.walk(source)))
        parts: list[ast.AST] = [source]
        for node in ast.walk(module):  # attributes and generators
            if isinstance(node, ast.Assign) and py.last_name(node.targets[0]) in named:
                parts.append(node.value)
            elif isinstance(node, py.Function) and node.name in named:
                given = (n for n in ast.walk(node) if isinstance(n, ast.Yield | ast.YieldFrom))
                parts.append(ast.List([n.value for n in given if n.value]))
        lists = (n for part in parts for n in ast.walk(part) if isinstance(n, ast.List | ast.Tuple))
        if rows := next((n for n in lists if len(n.elts) > 1 and py.is_literal(n)), None):
            row = (frozenset[str](), values(rows))
            yield LiteralAnswer("sequence", function.name, (row,), py.span(function))


def _given(function: py.Function) -> set[str]:
    return set(py.parameters(function)) - {"self", "cls", *_list_defaults(function)}


def _list_defaults(function: py.Function) -> dict[str, ast.expr]:
    """Such a default lives on from call to call."""
    pairs = zip(reversed(function.args.args), reversed(function.args.defaults), strict=False)
    return {given.arg: value for given, value in pairs if isinstance(value, ast.List | ast.Call)}
