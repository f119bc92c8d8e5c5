"""The definitions in a Python file, and their signatures."""

import ast
import copy
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from editgate.change import File, FileChange
from editgate.languages.lookup import is_source
from editgate.languages.python.nodes import Function, parse

WORD = re.compile(r"[^\W\d]\w*")


@dataclass(frozen=True)
class Definition:
    name: str  # Class.method for a member
    lines: range  # counted from zero, with decorators
    node: ast.stmt

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def signature(self) -> str:
        """All that a caller must know, and nothing of the body."""
        if not isinstance(self.node, Function | ast.ClassDef):
            return self.short_name
        head = copy.copy(self.node)
        head.body = [ast.Pass()]
        return ast.unparse(head).strip().rpartition(":")[0]

    @property
    def summary(self) -> str:
        """The first paragraph of the docstring, in one line."""
        if not isinstance(self.node, Function | ast.ClassDef):
            return ""
        return " ".join((ast.get_docstring(self.node) or "").partition("\n\n")[0].split())


def parse_text(code: str) -> ast.Module | None:
    return parse("code.py", File(code.encode(errors="replace")))


def definitions(module: ast.Module | None) -> dict[str, Definition]:
    """Functions, classes and values, at the top and in classes, each class before its members."""
    return {found.name: found for found in _definitions(module.body if module else [], "")}


def _definitions(body: Iterable[ast.stmt], prefix: str) -> Iterator[Definition]:
    for node in body:
        if isinstance(node, Function | ast.ClassDef):
            names = [node.name]
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            names = [target.id for target in targets if isinstance(target, ast.Name)]
        else:
            continue
        first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
        for name in names:
            yield Definition(prefix + name, range(first - 1, node.end_lineno or first), node)
        if isinstance(node, ast.ClassDef):
            yield from _definitions(node.body, f"{prefix}{node.name}.")


def enclosing(found: dict[str, Definition], line: int) -> Definition | None:
    """The innermost definition round a line."""
    return next((one for one in reversed(found.values()) if line in one.lines), None)


def changed_symbols(file: FileChange) -> list[str]:
    """The names of the definitions that a change adds, alters or removes."""
    names: dict[str, None] = {}
    for side, lines in ((file.before, file.removed), (file.after, file.added)):
        found = definitions(parse(file.path, side))
        inside = (enclosing(found, number - 1) for number, text in lines.items() if text.strip())
        names.update(dict.fromkeys(one.name for one in inside if one))
    return list(names)


def imports(module: ast.Module | None) -> list[ast.Import | ast.ImportFrom]:
    nodes = ast.walk(module) if module else ()
    return [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]


def meaning(path: str, file: File | None) -> object:
    """The same for two files that differ only in layout, comments or docstrings."""
    if file is None:
        return None
    if module := parse(path, file):
        with suppress(RecursionError):
            return _shape(module)
    # In other files, such as YAML, space may mean something.
    loose = is_source(path) and not path.endswith(".py")
    return "".join(file.text.split()) if loose else [line.rstrip() for line in file.lines]


def _shape(value: object) -> object:
    if isinstance(value, ast.AST):
        return type(value).__name__, [_shape(field) for _, field in ast.iter_fields(value)]
    if isinstance(value, list):
        return [_shape(item) for item in value if not _is_docstring(item)]
    return repr(value)


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(getattr(node.value, "value", None), str)
