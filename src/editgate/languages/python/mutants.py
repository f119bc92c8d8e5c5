"""Small faults to put into changed lines of Python: those that people really make."""

import ast
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from editgate.change import File, FileChange
from editgate.checks.mutants import Mutant
from editgate.languages.python import nodes as py

_BOUNDS: dict[type, str] = {ast.Lt: "<=", ast.LtE: "<", ast.Gt: ">=", ast.GtE: ">"}
_OPERATORS: dict[type, str] = {
    **_BOUNDS,
    ast.Eq: "!=",
    ast.NotEq: "==",
    ast.In: "not in",
    ast.NotIn: "in",
    ast.Is: "is not",
    ast.IsNot: "is",
    ast.And: "or",
    ast.Or: "and",
    ast.Add: "-",
    ast.Sub: "+",
    ast.Mult: "/",
    ast.Div: "*",
    ast.FloorDiv: "*",
}
_OPPOSITES = {"min": "max", "max": "min", "any": "all", "all": "any"}
_OPERATOR = re.compile(rb"\bnot\s+in\b|\bis\s+not\b|\b(?:in|is|and|or)\b|[<>=!]=|//|[-+*/<>]")
_TELLS = re.compile(
    r"(?i)(.*[._])?(log(ger|ging)?|warnings)\.\w+|p?print|(.*\.)?(sleep|warn|s?echo)"
)
_TUNING = re.compile(r"timeout|maxsize|stacklevel|indent|\w*(size|delay|interval)|help|msg|message")
_EXCUSED = re.compile(rb"#\s*pragma:? *no *(cover|mutate)")
_NOT_CODE = ("annotation", "returns", "decorator_list", "type_params")
_Point = tuple[int, int]  # a line, and a column in bytes
_BOUND, _CONDITION, _SUM, _STEP, _VALUE = range(5)


class _Fault(NamedTuple):
    start: _Point
    end: _Point
    text: str  # `{}` stands for what was there
    rank: int
    between: bool = False  # only the operator in that stretch is replaced


def mutants(file: FileChange) -> Iterator[Mutant]:
    if not (file.after and (module := py.parse(file.path, file.after))):
        return
    data, added = file.after.data, file.added
    starts = [0, len(BOM_UTF8) * data.startswith(BOM_UTF8), *accumulate(map(len, file.after.lines))]
    for node in _worth_altering(module, file.after.lines):
        for fault in _faults(node):
            start, end = (starts[line] + column for line, column in (fault.start, fault.end))
            if fault.between:
                if b"#" in data[start:end] or not (sign := _OPERATOR.search(data, start, end)):
                    continue
                start, end = sign.span()
            old, line = data[start:end], data.count(b"\n", 0, start) + 1
            new = fault.text.encode().replace(b"{}", old)
            if line in added:
                padding = b"\\\n" * (
                    old.count(b"\n") - new.count(b"\n")
                )  # lines keep their numbers
                shown = " ".join(new.decode(errors="replace").split())
                could_be = "left out" if new == b"pass" else f"`{shown[:60]}`"
                mutated = File(data[:start] + padding + new + data[end:], file.after.mode)
                yield Mutant(file.path, line, could_be, mutated, fault.rank)


def _worth_altering(node: ast.AST, lines: list[bytes]) -> Iterator[ast.AST]:
    """All but logging, messages, annotations, and code that no test is meant to run."""
    if _only_tells(node) or (
        isinstance(node, ast.stmt) and _EXCUSED.search(lines[node.lineno - 1])
    ):
        return
    yield node
    for name, value in ast.iter_fields(node):
        if name in _NOT_CODE or isinstance(node, ast.Raise) or (name == "test" and _clamps(node)):
            continue
        for part in value if isinstance(value, list) else [value]:
            if isinstance(part, ast.AST):
                yield from _worth_altering(part, lines)


def _only_tells(node: ast.AST) -> bool:
    match node:
        case ast.Expr(ast.Call(called) | ast.Await(ast.Call(called))):
            return bool(_TELLS.fullmatch(ast.unparse(called)))
        case ast.If(test, body, orelse):
            idle = re.search(r"TYPE_CHECKING|__name__ ==|version_info", ast.unparse(test))
            return bool(idle) or all(map(_only_tells, [*body, *orelse]))
        case ast.keyword(str(name)) | ast.Assign([ast.Name(name)]):
            return bool(_TUNING.fullmatch(name)) and not any(py.calls(node))
        case ast.FunctionDef(name):
            return name == "__repr__"
        case ast.Raise(error) if error:
            return py.last_name(error) in ("NotImplementedError", "AssertionError")
    return isinstance(node, ast.Assert | ast.JoinedStr)


def _clamps(node: ast.AST) -> bool:
    """As in `if x < low: x = low`, where the boundary gives the same value either way."""
    match node:
        case ast.If(test, [ast.Assign(value=value) | ast.Return(ast.expr() as value)]):
            pass
        case ast.IfExp(test, value):
            pass
        case _:
            return False
    if not isinstance(test, ast.Compare) or type(test.ops[0]) not in _BOUNDS:
        return False
    sides = {ast.unparse(side) for side in (test.left, *test.comparators)}
    return ast.unparse(value).removeprefix("-") in sides and not isinstance(value, ast.Constant)


def _faults(node: ast.AST) -> Iterator[_Fault]:
    match node:
        case ast.Compare(left, operators, rights):
            for one, operator, other in zip([left, *rights], operators, rights, strict=False):
                rank = _BOUND if type(operator) in _BOUNDS else _CONDITION
                yield _between(one, operator, other, rank)
        case ast.BoolOp(operator, [one, other, *_]):
            yield _between(one, operator, other, _CONDITION)
        case ast.BinOp(one, operator, other) | ast.AugAssign(one, operator, other):
            if type(operator) in _OPERATORS and not _plainly_equal(operator, one, other):
                yield _between(one, operator, other, _SUM)
        case ast.If(test) | ast.IfExp(test) if not isinstance(test, ast.Compare | ast.BoolOp):
            yield _whole(test, "not ({})", _CONDITION)
        case ast.Constant(bool(value)):
            yield _whole(node, str(not value), _VALUE)
        case ast.Constant(int(value) | float(value)):
            yield _whole(node, str(value + 1), _VALUE)
        case ast.Call(ast.Name(name) as called) if name in _OPPOSITES:
            yield _whole(called, _OPPOSITES[name], _SUM)
        case ast.Expr(ast.Call() | ast.Await()) | ast.Raise() | ast.Break() | ast.Continue():
            yield _whole(node, "pass", _STEP)
        case ast.Return(ast.expr() as result) if not isinstance(result, ast.Constant):
            yield _whole(node, "return None", _VALUE)


def _plainly_equal(operator: ast.operator, one: ast.expr, other: ast.expr) -> bool:
    """Or plainly a message."""
    neutral = 0 if isinstance(operator, ast.Add | ast.Sub) else 1
    text = any(isinstance(atom, str | bytes) for atom in py.atoms(one, other))
    return text or (isinstance(other, ast.Constant) and other.value == neutral)


def _end(node: ast.expr | ast.stmt) -> _Point:
    return node.end_lineno or 0, node.end_col_offset or 0


def _whole(node: ast.expr | ast.stmt, text: str, rank: int) -> _Fault:
    return _Fault((node.lineno, node.col_offset), _end(node), text, rank)


def _between(one: ast.expr, operator: ast.AST, other: ast.expr, rank: int) -> _Fault:
    return _Fault(
        _end(one), (other.lineno, other.col_offset), _OPERATORS[type(operator)], rank, True
    )
