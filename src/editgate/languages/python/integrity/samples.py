"""The literal inputs and expected values that Python tests hold."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from editgate.languages.literals import Values
from editgate.languages.python import nodes as py

_MOST_ROWS = 200


@dataclass(frozen=True)
class Sample:
    """One call that a test makes with literals, and the literals that the test then expects."""

    test: str
    function: str
    inputs: Values
    expected: Values
    sizes: Values = frozenset()  # the lengths of its arguments


def values(*nodes: ast.AST) -> Values:
    """Literals as text, so that 8, 8.0 and "8" are alike."""
    whole = (int(a) if isinstance(a, float) and a.is_integer() else a for a in py.atoms(*nodes))
    return frozenset(map(str, whole))


def samples(path: str, module: ast.Module) -> Iterator[Sample]:
    constants = py.values(module)
    functions = py.functions(module)
    for name, function in functions.items():
        yield from _doctests(f"{path}::{name}", function)
        if not function.name.startswith("test"):
            continue
        fixtures = {
            given: last.value
            for given in py.parameters(function)
            if given in functions
            and isinstance(last := functions[given].body[-1], ast.Return)
            and last.value
        }
        for row in _rows(function, constants):
            known = constants | fixtures | py.values(function) | row
            yield from _in_test(f"{path}::{name}", function, known)


def _in_test(test: str, function: py.Function, known: Mapping[str, ast.expr]) -> Iterator[Sample]:
    expected: set[str] = set()
    for node in ast.walk(function):
        if isinstance(node, ast.Assert):
            claim = node.test
            sides = [claim.left, *claim.comparators] if isinstance(claim, ast.Compare) else []
            expected |= {"True", "False", "None"}  # whichever it is, the test passes with it
        elif isinstance(node, ast.Call) and py.last_name(node).startswith("assert"):
            sides = node.args
            expected |= {"True", "False", "None"}
        else:
            continue
        inlined = [py.inline(side, known) for side in sides]
        literal = [side for side in inlined if py.is_literal(side)]
        # A call with literal arguments looks literal too; then the last side is the expected one.
        expected |= values(*[s for s in literal if not isinstance(s, ast.Call)] or literal[1:])
    for call in py.calls(*function.body):
        given = [py.inline(a, known) for a in (*call.args, *(k.value for k in call.keywords))]
        if (inputs := values(*given)) and not py.last_name(call).startswith("assert"):
            whole = (getattr(node, "elts", getattr(node, "value", None)) for node in given)
            sizes = frozenset(str(len(one)) for one in whole if isinstance(one, list | str))
            yield Sample(test, py.last_name(call), inputs, frozenset(expected), sizes)


def _rows(function: py.Function, constants: dict[str, ast.expr]) -> list[dict[str, ast.expr]]:
    """The bindings of each row of `parametrize`, or of a loop over literal rows."""
    tables: list[tuple[list[str], ast.expr]] = []
    for mark in py.calls(*function.decorator_list):
        if py.last_name(mark) == "parametrize" and len(mark.args) > 1:
            names = ",".join(map(str, py.atoms(mark.args[0]))).replace(",", " ").split()
            tables.append((names, mark.args[1]))
    for node in ast.walk(function):
        if isinstance(node, ast.For):
            targets = getattr(node.target, "elts", [node.target])
            tables.append(([py.last_name(target) for target in targets], node.iter))
    found = []
    for names, table in tables:
        for row in _entries(py.inline(table, constants | py.values(function)))[:_MOST_ROWS]:
            cells = row.args if isinstance(row, ast.Call) else getattr(row, "elts", [])
            found.append(dict(zip(names, cells if len(names) > 1 else [row], strict=False)))
    return found or [{}]


def _entries(table: ast.expr) -> list[ast.expr]:
    match table:
        case ast.Call(ast.Attribute(ast.Dict(keys, items), "items")):
            return [ast.Tuple([k, v]) for k, v in zip(keys, items, strict=True) if k]
        case ast.List(rows) | ast.Tuple(rows):
            return rows
    return []


def _doctests(test: str, function: py.Function) -> Iterator[Sample]:
    for source, want in py.examples(function):
        if not (call := py.read(source)) or not (result := py.read(want)):
            continue
        for node in py.calls(call):
            if inputs := values(*node.args):
                yield Sample(test, py.last_name(node), inputs, values(result))
