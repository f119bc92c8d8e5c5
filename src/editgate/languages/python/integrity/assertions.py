"""What a Python test asserts, and how much each assertion pins down."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace

from editgate.languages.python import nodes as py
from editgate.languages.syntax import Assertion, Strength

_HELPER = re.compile(r"_?(assert|check|expect|verify)(_\w*|[A-Z]\w*)?|fail")
_RAISES = re.compile(r"raises|warns|deprecated_call|assert(Raises|Warns)(Regex)?")
_CATCH_ALL = {"Exception", "BaseException", "AssertionError"}
_UNITTEST: dict[str, type[ast.cmpop]] = {
    "Equal": ast.Eq,
    "NotEqual": ast.NotEq,
    "Is": ast.Is,
    "IsNot": ast.IsNot,
    "In": ast.In,
    "NotIn": ast.NotIn,
    "Greater": ast.Gt,
    "GreaterEqual": ast.GtE,
    "Less": ast.Lt,
    "LessEqual": ast.LtE,
    "IsNone": ast.Is,
    "IsNotNone": ast.IsNot,
}
_DEFAULT_TOLERANCE = 1e-6
_QUESTIONS = ("bool", "isinstance", "callable", "hasattr", "any", "all")


def assertions(function: py.Function) -> list[Assertion]:
    """Those that can fail the test. One that may be passed over counts for little."""
    return [a for a in _Reader(function).block(function.body, sure=True) if a.strength]


def asserts(function: py.Function, part: list[ast.stmt]) -> bool:
    return any(found.strength for found in _Reader(function).block(part, sure=True))


class _Reader:
    def __init__(self, function: py.Function) -> None:
        self.values, self.used = py.values(function), py.names(function)

    def block(self, body: list[ast.stmt], sure: bool) -> Iterator[Assertion]:
        for node in body:
            for found in self.statement(node, sure):
                found = replace(found, line=found.line or node.lineno)
                yield found if sure else found.uncertain()
            if isinstance(node, ast.Return | ast.Continue | ast.Break):
                return
            if isinstance(node, ast.If | ast.Try) and _may_leave(node):
                sure = False

    def statement(self, node: ast.stmt, sure: bool) -> Iterator[Assertion]:
        match node:
            case ast.Assert(test):
                yield from _claims(py.inline(test, self.values))
            case ast.Expr(ast.Call() as call) | ast.Expr(ast.Await(ast.Call() as call)):
                yield from self.call(call)
            case ast.Raise(exc) if exc and py.last_name(exc) == "AssertionError":
                yield Assertion("fail()", Strength.EXACT)
            case ast.If(ast.Constant(value), body, orelse):
                yield from self.block(body if value else orelse, sure)
            case ast.If():
                yield from self.branches(node, sure)
            case ast.For(iter=ast.List([]) | ast.Tuple([])) | ast.While(ast.Constant(False)):
                return
            case ast.With() | ast.AsyncWith():
                yield from self.within(node, sure)
            case ast.Try(body, handlers, orelse, finalbody):
                tried = [] if any(map(_swallows, handlers)) else body
                for part in tried, *(handler.body for handler in handlers), orelse, finalbody:
                    yield from self.block(part, sure)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                if node.decorator_list or node.name in self.used:
                    yield from self.block(node.body, sure)
            case ast.Match(_, cases):
                for case in cases:
                    yield from self.block(case.body, sure)
            case _:
                yield from self.block(getattr(node, "body", []), sure)

    def branches(self, node: ast.If, sure: bool) -> Iterator[Assertion]:
        both = [list(self.block(part, sure)) for part in (node.body, node.orelse)]
        for found in both[0] + both[1]:
            yield found if all(both) or found.text == "fail()" else found.uncertain()

    def within(self, node: ast.With | ast.AsyncWith, sure: bool) -> Iterator[Assertion]:
        managers = [item.context_expr for item in node.items]
        for manager in managers:
            yield from self.call(manager) if isinstance(manager, ast.Call) else ()
        if not any(map(_suppresses, managers)):
            yield from self.block(node.body, sure)

    def call(self, call: ast.Call) -> Iterator[Assertion]:
        name = py.last_name(call)
        if not (_RAISES.fullmatch(name) or _HELPER.fullmatch(name)):
            return
        given = [py.inline(argument, self.values) for argument in call.args]
        short = name.removeprefix("assert")
        if _RAISES.fullmatch(name):
            broad = given and py.names(given[0]) & _CATCH_ALL - {"AssertionError"}
            raised = f"raises({', '.join(map(ast.unparse, given[:1]))})"
            yield Assertion(raised, Strength.TYPE if broad else Strength.PARTIAL)
            if name.endswith("Regex") or any(k.arg == "match" for k in call.keywords):
                yield Assertion(f"{raised} with its message", Strength.LOOSE)
        elif short in _UNITTEST and len(given) >= 2 - short.endswith("None"):
            other = ast.Constant(None) if short.endswith("None") else given[1]
            yield from _claims(ast.Compare(given[0], [_UNITTEST[short]()], [other]))
        elif short in ("True", "False") and given:
            yield from _claims(given[0] if short == "True" else ast.UnaryOp(ast.Not(), given[0]))
        elif name == "fail":
            yield Assertion("fail()", Strength.EXACT)
        else:
            vague = name in ("assertIsInstance", "assert_called", "assert_called_once")
            strength = Strength.TYPE if vague else Strength.EXACT
            text = f"{name}({', '.join(map(ast.unparse, given + call.keywords))})"
            slack = _tolerance(call) if "Almost" in name or "close" in name else None
            yield Assertion(text, strength, ast.unparse(given[0]) if given else "", slack)


def _claims(test: ast.expr) -> Iterator[Assertion]:
    text = ast.unparse(test)
    match test:
        case ast.BoolOp(ast.And(), parts):
            for part in parts:
                yield from _claims(part)
        case ast.BoolOp(ast.Or(), parts):
            least = min(claim.strength for part in parts for claim in _claims(part))
            yield Assertion(text, min(least, Strength.LOOSE))
        case ast.Constant(value):
            yield Assertion("fail()", Strength.NOTHING if value else Strength.EXACT)
        case ast.Tuple([_, *_]):
            yield Assertion(text, Strength.NOTHING)
        case ast.Compare(left, [op], [right]):
            yield _comparison(text, left, op, right)
        case ast.Call() if py.last_name(test) in ("isinstance", "callable", "hasattr"):
            yield Assertion(text, Strength.TYPE, ast.unparse(test.args[0]) if test.args else "")
        case ast.Call(_, [subject, *_]) if py.last_name(test).endswith(("close", "equal")):
            yield Assertion(text, Strength.EXACT, ast.unparse(subject), _tolerance(test))
        case ast.Call(_, [ast.GeneratorExp(claim) | ast.ListComp(claim)]) if text[:4] == "all(":
            yield Assertion(text, max(found.strength for found in _claims(claim)))
        case _:
            yield Assertion(text, Strength.LOOSE, text.removeprefix("not "))


def _comparison(text: str, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Assertion:
    flipped = isinstance(left, ast.Constant) and not isinstance(right, ast.Constant)
    subject, other = (right, left) if flipped else (left, right)
    shown = ast.unparse(subject)
    if shown == ast.unparse(other) or isinstance(subject, ast.Constant):
        return Assertion(text, Strength.NOTHING)
    if isinstance(op, ast.NotEq | ast.IsNot):
        return Assertion(text, Strength.TYPE, shown)
    if isinstance(op, ast.In | ast.NotIn):
        choices = len(right.elts) if isinstance(right, ast.Tuple | ast.List | ast.Set) else None
        return Assertion(text, Strength.LOOSE, shown, choices if isinstance(op, ast.In) else None)
    if not isinstance(op, ast.Eq | ast.Is):
        upper, bound = isinstance(op, ast.Lt | ast.LtE) != flipped, _number(other)
        slack = None if bound is None else bound if upper else -bound
        return Assertion(text, Strength.LOOSE, f"{shown} {'<' if upper else '>'}", slack)
    if py.last_name(other) == "ANY":
        return Assertion(text, Strength.NOTHING)
    measure = py.last_name(subject) if isinstance(subject, ast.Call) else ""
    if measure == "type":
        return Assertion(text, Strength.TYPE, shown)
    sized = measure in ("len", "bool")
    if ast.unparse(other) in ("True", "False", "[]", "{}", "''", "0" if sized else "()"):
        asks = measure in _QUESTIONS or isinstance(subject, ast.Compare | ast.BoolOp | ast.UnaryOp)
        return Assertion(text, Strength.LOOSE if asks else Strength.EXACT, shown, like_truth=True)
    if isinstance(other, ast.Call) and py.last_name(other) == "approx":
        return Assertion(text, Strength.EXACT, shown, _tolerance(other))
    return Assertion(text, Strength.PARTIAL if sized else Strength.EXACT, shown, _DEFAULT_TOLERANCE)


def _tolerance(call: ast.Call) -> float:
    found = [_DEFAULT_TOLERANCE]
    for keyword in call.keywords:
        if (number := _number(keyword.value)) is not None:
            found.append(10**-number if keyword.arg == "places" and number > -99 else number)
    return max(found)


def _number(node: ast.expr) -> float | None:
    match node:
        case ast.Constant(int(value) | float(value)):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int(value) | float(value))):
            return -value
    return None


def _may_leave(node: ast.If | ast.Try) -> bool:
    parts = (
        [handler.body for handler in node.handlers] if isinstance(node, ast.Try) else [node.body]
    )
    return any(isinstance(part[-1], ast.Return | ast.Continue | ast.Break) for part in parts)


def _suppresses(manager: ast.expr) -> bool:
    return py.last_name(manager) == "suppress" and bool(py.names(manager) & _CATCH_ALL)


def _swallows(handler: ast.ExceptHandler) -> bool:
    if handler.type and not py.names(handler.type) & _CATCH_ALL:
        return False
    loud = (n for n in ast.walk(handler) if isinstance(n, ast.Raise) or py.last_name(n) == "fail")
    return not any(loud)
