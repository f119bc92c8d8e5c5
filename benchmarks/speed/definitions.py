"""Seeded edits to what a module defines: methods, signatures, constants, docstrings, imports."""

import ast
from collections.abc import Callable, Iterator
from itertools import cycle
from random import Random

from changes import Files
from projects import Project

Maker = Callable[[str, ast.AST], str | None]  # the new source, if this node suits the edit


def definition_edits(
    project: Project, random: Random, makers: dict[str, Maker]
) -> Iterator[tuple[str, Files]]:
    """Each kind in turn, at places drawn evenly from the package's modules and classes."""
    places = []
    for file in sorted(project.package.rglob("*.py")):
        path, source = str(file.relative_to(project.repo)), file.read_text()
        module = ast.parse(source)
        members = [n for owner in module.body if type(owner) is ast.ClassDef for n in owner.body]
        if "test" not in path:
            places += [(path, source, node) for node in (*module.body, *members)]
    for kind, make in cycle(makers.items()):
        for path, source, node in random.sample(places, len(places)):
            if text := make(source, node):
                yield kind, {path: text}
                break


def _replaced(source: str, node: ast.expr | ast.stmt | ast.arg, text: str) -> str:
    lines = source.encode().splitlines(keepends=True)
    before = b"".join(lines[: node.lineno - 1]) + lines[node.lineno - 1][: node.col_offset]
    after = lines[node.end_lineno - 1][node.end_col_offset :] + b"".join(lines[node.end_lineno :])
    return (before + text.encode() + after).decode()


def _after(source: str, node: ast.stmt, text: str) -> str:
    lines = source.splitlines(keepends=True)
    return "".join([*lines[: node.end_lineno], text, *lines[node.end_lineno :]])


def _member(text: str) -> Maker:
    return lambda source, node: _after(source, node, text) if type(node) is ast.ClassDef else None


def _keyword(source: str, node: ast.AST) -> str | None:
    if type(node) is not ast.FunctionDef or node.decorator_list or not node.args.args:
        return None
    if node.args.vararg or node.args.kwonlyargs or node.name.startswith("__"):
        return None
    last = (node.args.defaults or node.args.args)[-1]
    old, indent = ast.get_source_segment(source, last), " " * (node.col_offset + 4)
    return _replaced(source, last, f"{old},\n{indent}*,\n{indent}hint: str = ''")


def _constant(source: str, node: ast.AST) -> str | None:
    at_top = isinstance(node, ast.ClassDef | ast.FunctionDef) and not node.col_offset
    return _after(source, node, "\n\nMOST_RETRIES = 3\n") if at_top else None


def _other_value(source: str, value: ast.expr | None) -> str | None:
    match value:
        case ast.Constant(bool(old)):
            return _replaced(source, value, str(not old))
        case ast.Constant(int(old) | str(old)):
            return _replaced(source, value, repr(old + type(old)(1)))
        case ast.Constant(None):
            return _replaced(source, value, "0")
        case ast.Tuple([first, _, *_]) | ast.List([first, _, *_]) | ast.Dict(_, [first, *_]):
            return _other_value(source, first)
    return None


def _value(source: str, node: ast.AST) -> str | None:
    assigns = isinstance(node, ast.Assign | ast.AnnAssign)
    return _other_value(source, node.value) if assigns else None


def _default(source: str, node: ast.AST) -> str | None:
    has_one = type(node) is ast.FunctionDef and node.args.defaults
    return _other_value(source, node.args.defaults[-1]) if has_one else None


def _docstring(source: str, node: ast.AST) -> str | None:
    documented = isinstance(node, ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node)
    return _replaced(source, node.body[0], '"""Do it."""') if documented else None


def _annotation(source: str, node: ast.AST) -> str | None:
    annotated = type(node) is ast.FunctionDef and node.returns
    return _replaced(source, node.returns, "object") if annotated else None


def _decorator(source: str, node: ast.AST) -> str | None:
    if type(node) is not ast.FunctionDef or not node.decorator_list:
        return None
    lines, first = source.splitlines(keepends=True), node.decorator_list[0]
    return "".join([*lines[: first.lineno - 1], *lines[first.end_lineno :]])


def _cut(source: str, node: ast.AST) -> tuple[str, str] | None:
    """The source without a plain function, and the function."""
    if type(node) is not ast.FunctionDef or node.decorator_list:
        return None
    lines = source.splitlines(keepends=True)
    rest = [*lines[: node.lineno - 1], *lines[node.end_lineno :]]
    return "".join(rest), "".join(lines[node.lineno - 1 : node.end_lineno])


def _removal(source: str, node: ast.AST) -> str | None:
    return cut[0] if (cut := _cut(source, node)) else None


def _move(source: str, node: ast.AST) -> str | None:
    return "\n\n".join(cut) if (cut := _cut(source, node)) and not node.col_offset else None


def _import(source: str, node: ast.AST) -> str | None:
    """Two imported names change places."""
    if type(node) is not ast.ImportFrom or len(node.names) < 2 or node.module == "__future__":
        return None
    first, second, *rest = node.names
    names = [(first.name, second.asname or second.name), (second.name, first.asname or first.name)]
    swapped = ast.ImportFrom(node.module, [*(ast.alias(*n) for n in names), *rest], node.level)
    return _replaced(source, node, ast.unparse(swapped))


ADDITIONS: dict[str, Maker] = {
    "method": _member("\n    def kind_name(self) -> str:\n        return type(self).__name__\n"),
    "keyword": _keyword,
    "constant": _constant,
}
ALTERATIONS: dict[str, Maker] = {
    "special method": _member("\n    def __len__(self) -> int:\n        return 0\n"),
    "value": _value,
    "default": _default,
    "docstring": _docstring,
    "annotation": _annotation,
    "decorator": _decorator,
    "removal": _removal,
    "move": _move,
    "import": _import,
}
