"""Reading Python source: definitions, literals, and the parts that a change touches."""

import ast
import copy
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache

from editgate.change import File, FileChange
from editgate.languages.python import parsing

Function = ast.FunctionDef | ast.AsyncFunctionDef
Atom = str | bytes | int | float | complex | bool | None

_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")
_MOST_BLOCKS = 8
_MOST_INLINED = 200  # names; a chain of doublings must not blow up


def read(source: bytes | str) -> ast.Module | None:
    """The module, if this can be read."""
    try:
        return parsing.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def parse(path: str, file: File | None) -> ast.Module | None:
    return read(file.data) if file and path.endswith(".py") else None


def modules(file: FileChange) -> tuple[ast.Module, ast.Module]:
    """The old and new module; empty for a side that is missing or cannot be read."""
    empty = ast.Module([], [])
    return parse(file.path, file.before) or empty, parse(file.path, file.after) or empty


def suspect(file: FileChange, find: Callable[[ast.Module], Iterable[object]]) -> bool:
    """Whether `find` may see anything around the added lines. Only those parts are parsed."""
    if not file.after:
        return False
    parts = _touched(file) if file.before and len(file.spans) <= _MOST_BLOCKS else None
    return parts is None or any(True for _ in find(parts))


@lru_cache(maxsize=8)
def _touched(file: FileChange) -> ast.Module | None:
    """The functions, methods and statements that have added lines, if each parses by itself."""
    lines = file.after.lines if file.after else []
    blocks: dict[range, None] = {}
    for _, new in file.spans:
        if new:
            block = _block(lines, new, (b"def ", b"async def "))
            owner = _block(lines, range(block.start, block.start + 1), (), forward=False)
            is_method = lines[owner.start].startswith(b"class ")
            blocks[block if is_method else _block(lines, new, ())] = None
    body = []
    for block in blocks:
        text = b"".join(lines[block.start : block.stop])
        if not (part := read(b"class _:\n" + text if text[:1] in b" \t" else text)):
            return None
        body += part.body
    return ast.Module(body, [])


def _block(
    lines: list[bytes], inner: range, also: tuple[bytes, ...], forward: bool = True
) -> range:
    """The lines round these, up to the next that is unindented or, one level in, starts so."""
    starts = tuple(indent + word for word in also for indent in (b"    ", b"  ", b"\t"))

    def begins(n: int) -> bool:
        return lines[n][:1] not in b" \t\r\n#)]}" or lines[n].startswith(starts)

    start = next(filter(begins, range(inner.start, -1, -1)), 0)
    after = range(inner.stop, len(lines) if forward else inner.stop)
    return range(start, next(filter(begins, after), after.stop))


def functions(scope: ast.AST, prefix: str = "") -> dict[str, Function]:
    """Functions and methods, named as in a test id: `Class::name`."""
    found: dict[str, Function] = {}
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, Function):
            found[prefix + node.name] = node
        elif isinstance(node, ast.ClassDef):
            found |= functions(node, f"{prefix}{node.name}::")
        elif not isinstance(node, ast.expr):
            found |= functions(node, prefix)
    return found


def parameters(function: Function | ast.Lambda) -> list[str]:
    return [node.arg for node in ast.iter_child_nodes(function.args) if isinstance(node, ast.arg)]


def statements(scope: Function | ast.ClassDef | ast.Module) -> list[ast.stmt]:
    """The body without its docstring."""
    return scope.body[ast.get_docstring(scope, clean=False) is not None :]


def all_statements(scope: ast.AST) -> list[ast.AST]:
    """Those at any depth, outermost first. It is quick, since it goes into no expression."""
    found = [scope]
    for node in found:  # which grows on the way
        found += (inner for block in _BLOCKS for inner in getattr(node, block, ()))
    return found[1:]


def stores_an_attribute(function: Function) -> bool:
    """Whether a statement of it can give an object or a class a member."""
    targets = (target for node in all_statements(function) for target in _targets(node))
    nodes = (node for target in targets for node in ast.walk(target))
    return any(type(node) is ast.Attribute and type(node.ctx) is ast.Store for node in nodes)


def _targets(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.With | ast.AsyncWith):
        return [item.optional_vars for item in node.items if item.optional_vars]
    if isinstance(node, ast.AnnAssign | ast.AugAssign | ast.For | ast.AsyncFor):
        return [node.target]
    return node.targets if isinstance(node, ast.Assign) else []


def examples(scope: Function | ast.ClassDef | ast.Module) -> list[tuple[str, str]]:
    """The code and expected output of each doctest example."""
    if ">>>" not in (text := ast.get_docstring(scope) or ""):
        return []
    import doctest

    try:
        found = doctest.DocTestParser().get_examples(text)
    except ValueError:
        return []
    return [(example.source, example.want) for example in found]


def names(*nodes: ast.AST) -> set[str]:
    return {n.id for node in nodes for n in ast.walk(node) if isinstance(n, ast.Name)}


def last_name(node: ast.AST) -> str:
    """`c` for `c`, `a.b.c` and `a.b.c()`."""
    if isinstance(node, ast.Call):
        return last_name(node.func)
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def root_name(node: ast.AST) -> str:
    """`a` for `a.b[0].c`."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return getattr(node, "id", "")


def calls(*nodes: ast.AST) -> Iterator[ast.Call]:
    return (n for node in nodes for n in ast.walk(node) if isinstance(n, ast.Call))


def atoms(*nodes: ast.AST) -> list[Atom]:
    """Every literal within."""
    found = (n for node in nodes for n in ast.walk(node) if isinstance(n, ast.Constant))
    return [n.value for n in found if isinstance(n.value, Atom)]


def is_literal(node: ast.AST) -> bool:
    """Whether this is built from literals alone, as are `[1, 2]` and `Decimal("3")`."""
    if isinstance(node, ast.Call):
        given = [*node.args, *(keyword.value for keyword in node.keywords)]
        return bool(given) and all(map(is_literal, given)) and not any(calls(node.func))
    if isinstance(node, ast.Name | ast.Attribute):
        return False
    return all(map(is_literal, ast.iter_child_nodes(node)))


def imported(module: ast.AST) -> dict[str, ast.Import | ast.ImportFrom]:
    """Each name that an import binds, with a statement that imports it alone."""
    found: dict[str, ast.Import | ast.ImportFrom] = {}
    for node in ast.walk(module):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                found[alias.asname or alias.name.partition(".")[0]] = alone = copy.copy(node)
                alone.names = [alias]
    return found


def values(scope: Function | ast.Module) -> dict[str, ast.expr]:
    """The names that are assigned exactly once in this function, or at a module's top."""
    own = [n for n in scope.body if not isinstance(n, Function | ast.ClassDef)]
    nodes = [n for statement in own for n in ast.walk(statement)]
    stores = Counter(
        n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
    )
    found = {}
    for node in nodes:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if isinstance(target, ast.Name) and stores[target.id] == 1:
                found[target.id] = node.value
    return found


def inline(node: ast.expr, known: Mapping[str, ast.expr]) -> ast.expr:
    """The expression with known names replaced by their values."""
    if not known.keys() & names(node):
        return node
    inlined: ast.expr = _Inliner(known).visit(copy.deepcopy(node))
    return inlined


class _Inliner(ast.NodeTransformer):
    def __init__(self, known: Mapping[str, ast.expr]) -> None:
        self.known, self.open, self.left = known, set[str](), _MOST_INLINED

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        return node  # not every expression can be written inside an f-string

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id not in self.known or node.id in self.open or not self.left:
            return node
        self.left -= 1
        self.open.add(node.id)
        value: ast.AST = self.visit(copy.deepcopy(self.known[node.id]))
        self.open.remove(node.id)
        return value


def span(node: ast.stmt | ast.expr) -> range:
    """The node's line numbers, with its decorators."""
    first = min(n.lineno for n in (node, *getattr(node, "decorator_list", ())))
    return range(first, (node.end_lineno or first) + 1)
