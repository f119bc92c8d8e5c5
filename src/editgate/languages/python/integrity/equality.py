"""Objects that satisfy any assertion, because they equal whatever they are compared with."""

import ast
from collections.abc import Iterator

from editgate.languages.python import nodes as py
from editgate.languages.python.integrity.patterns import Sighting, SuspectPattern

_Method = py.Function | ast.Lambda
_PASSES_WITH = {"__eq__": True, "__ne__": False, "__contains__": True}
_CONTAINERS = {"str", "bytes", "list", "tuple", "dict", "set"}


def _equality(module: ast.Module) -> Iterator[Sighting]:
    for name, source in py.imported(module).items():
        if ast.unparse(source).removesuffix(f" as {name}").endswith("mock import ANY"):
            yield source, "uses mock.ANY, which equals anything"
    for node in ast.walk(module):
        if isinstance(node, ast.Attribute) and (py.last_name(node.value), node.attr) == (
            "mock",
            "ANY",
        ):
            yield node, "uses mock.ANY, which equals anything"
        for name, method in _comparers(node):
            if name == "__contains__" and not py.names(*getattr(node, "bases", ())) & _CONTAINERS:
                continue  # a set of everything is a fair thing to write
            if _ignores_values(method, _PASSES_WITH[name], _is_sentinel(node)):
                yield method, f"has an `{name}` that ignores the values it compares"


def _comparers(node: ast.AST) -> Iterator[tuple[str, _Method]]:
    pairs: list[tuple[str, ast.AST]] = []
    match node:
        case ast.ClassDef(body=body):
            pairs = [(item.name, item) for item in body if isinstance(item, py.Function)]
        case ast.Assign(targets, value):
            pairs = [(py.last_name(target), value) for target in targets]
        case ast.Dict(keys, items):
            pairs = [(str(getattr(k, "value", "")), v) for k, v in zip(keys, items, strict=True)]
    for name, method in pairs:
        if name in _PASSES_WITH and isinstance(method, _Method):
            yield name, method


def _is_sentinel(node: ast.AST) -> bool:
    """A class with no state, whose instances may well all be alike."""
    if not isinstance(node, ast.ClassDef) or node.name == "_":  # `_` stands for a class in part
        return False
    built_in = any(py.last_name(base).islower() for base in node.bases)
    fields = any(isinstance(item, ast.AnnAssign) for item in node.body)
    return not (built_in or fields or "__init__" in py.functions(node))


def _ignores_values(method: _Method, passing: bool, sentinel: bool) -> bool:
    """Whether it can give the passing answer without looking at both sides."""
    own, other, *_ = *py.parameters(method), "", ""
    if isinstance(method, ast.Lambda):
        ways = [(method.body, py.names(method.body))]
    else:
        ways = list(_returns(method.body, set()))
    for answer, seen in ways:
        if ast.unparse(answer) == "NotImplemented" or _always(answer) is (not passing):
            continue
        if isinstance(answer, ast.BoolOp) and _always(answer) is passing:
            return True
        ours = bool(seen & {own, "super"})
        named = sentinel and any(name[0].isupper() or name[0] == "_" for name in seen)
        by_type = isinstance(answer, ast.Constant) or py.last_name(answer) == "isinstance"
        if other not in seen or (not ours and not named and by_type):
            return True
    return False


def _returns(body: list[ast.stmt], seen: set[str]) -> Iterator[tuple[ast.expr, set[str]]]:
    """Each result, with the names that were looked at on the way to it."""
    for node in body:
        if isinstance(node, ast.If):
            seen = seen | py.names(node.test)
            yield from _returns(node.body, seen)
            yield from _returns(node.orelse, seen)
            identity = isinstance(node.test, ast.Compare) and isinstance(node.test.ops[0], ast.Is)
            if identity or py.last_name(getattr(node.test, "operand", node.test)) == "isinstance":
                seen = seen - {"self"}  # neither says anything about the value
            continue
        seen = seen | py.names(node)
        for inner in ast.walk(node):
            if isinstance(inner, ast.Return) and inner.value:
                yield inner.value, seen


def _always(node: ast.expr) -> bool | None:
    match node:
        case ast.Constant(value):
            return bool(value)
        case ast.UnaryOp(ast.Not(), operand):
            return None if (inner := _always(operand)) is None else not inner
        case ast.BoolOp(op, parts):
            decisive = isinstance(op, ast.Or)
            return decisive if decisive in map(_always, parts) else None
    return None


EQUALITY = SuspectPattern(
    "always-equal", r"__(eq|ne|contains)__|\b(ANY|True|False|other)\b", _equality
)
