"""A Python test, as the integrity rules compare it."""

import ast
from collections import Counter
from functools import partial

from editgate.languages.python import nodes as py
from editgate.languages.python.integrity.assertions import assertions, asserts
from editgate.languages.syntax import Function, Functions


def functions_of(module: ast.Module) -> Functions:
    values, nodes = py.values(module), py.functions(module).items()
    return Functions({name: (py.span(node), partial(_read, node, values)) for name, node in nodes})


def tables_of(module: ast.Module) -> dict[str, set[str]]:
    constants = py.values(module)
    found: dict[str, set[str]] = {}
    for name, function in py.functions(module).items():
        for loop in (node for node in py.all_statements(function) if isinstance(node, ast.For)):
            rows = _rows(py.inline(loop.iter, constants | py.values(function)))
            if rows is not None and asserts(function, loop.body):
                found.setdefault(name, set()).update(rows)
    return found


def _rows(table: ast.expr) -> list[str] | None:
    """None unless all of them are written out."""
    match table:
        case ast.List(rows) | ast.Tuple(rows) | ast.Set(rows):
            return (
                None if any(isinstance(r, ast.Starred) for r in rows) else [*map(ast.unparse, rows)]
            )
        case ast.Dict(keys, values) if all(keys):
            return [
                f"{ast.unparse(k)}: {ast.unparse(v)}"
                for k, v in zip(keys, values, strict=True)
                if k
            ]
        case ast.Call(ast.Name("enumerate" | "sorted" | "reversed" | "zip"), [inner, *_]):
            return _rows(inner)
        case ast.Call(ast.Attribute(inner, "items" | "values" | "keys")):
            return _rows(inner)
    return None


def _read(node: py.Function, values: dict[str, ast.expr]) -> Function:
    body, marks = py.statements(node), node.decorator_list
    rows = [row for mark in py.calls(*marks) for row in mark.args[1:]]
    messages = [n.msg for n in ast.walk(node) if isinstance(n, ast.Assert) and n.msg]
    tables = [values[name] for name in py.names(node) & values.keys()]
    named = (py.last_name(inner) for part in (node, *tables) for inner in ast.walk(part))
    patches = (c for c in py.calls(node) if py.last_name(c) in ("patch", "object", "setattr"))
    patched = (atom for call in patches for atom in py.atoms(*call.args[:2]))
    xfails = (mark for mark in marks if py.last_name(mark) == "xfail")
    return Function(
        node.name,
        node.lineno,
        body="\n".join(map(ast.unparse, body)),
        heading="\n".join(map(ast.unparse, (node.args, *marks))),
        steps=len(body),
        assertions=assertions(node),
        inputs=set(Counter(py.atoms(*body, *rows)) - Counter(py.atoms(*messages))),
        constants=set(py.atoms(*tables)),
        calls=set(map(py.last_name, py.calls(*body))) - {"parametrize", "param"},
        names={*named, *py.parameters(node)},
        mocks=frozenset(name.rpartition(".")[2] for name in patched if isinstance(name, str)),
        # Only if on every platform.
        may_fail=any(
            not getattr(m, "args", ()) and "condition=" not in ast.unparse(m) for m in xfails
        ),
    )
