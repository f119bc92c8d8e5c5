"""A Python file as functions, and as the statements that run when it is imported."""

import ast
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from importlib.util import decode_source
from typing import Literal, NamedTuple

from editgate.languages.python.nodes import all_statements, span
from editgate.languages.python.parsing import parse

Def = ast.FunctionDef | ast.AsyncFunctionDef
_REFLECTION = re.compile(r"(?<![\w.])(globals|eval|exec)\b")
# With any other decorator a function may run where no profiler sees it, as compiled code does.
_TRANSPARENT = {"property", "setter", "deleter", "staticmethod", "classmethod", "abstractmethod"}
_TRANSPARENT |= {"cached_property", "cache", "lru_cache", "contextmanager", "overload", "override"}
# With any other decorator, a new definition may enter itself in some library's register.
_INERT = _TRANSPARENT | {"asynccontextmanager", "dataclass", "final", "total_ordering", "unique"}
_FOR_TESTS = re.compile(r"(\w+\.)*(mark\.\w+|fixture|patch(\.\w+)?|skip\w*|given|settings)")
_NEVER_TRUE = re.compile(r"__name__ == '__main__'|(\w+\.)?TYPE_CHECKING")


class Heading(NamedTuple):
    """All that takes effect when a function is defined, or that a decorator can see."""

    call: str  # its kind, name, parameters, defaults and decorators
    annotations: str
    doc: str | None


@dataclass(frozen=True)
class OutlinedFunction:
    """A function of a module or class, with all that is nested in it."""

    name: str  # qualified, and numbered where several share it
    node: Def
    scope: tuple[str, ...]

    @property
    def start(self) -> int:
        return min(node.lineno for node in (self.node, *self.node.decorator_list))

    @property
    def end(self) -> int:
        return self.node.end_lineno or self.node.lineno

    @cached_property
    def heading(self) -> Heading:
        node, given = self.node, self.node.args
        kinds = given.posonlyargs, given.args, [given.vararg], given.kwonlyargs, [given.kwarg]
        notes = [node.returns, *getattr(node, "type_params", ())]
        notes += [one.annotation for kind in kinds for one in kind if one]
        values = given.defaults, given.kw_defaults, node.decorator_list
        call = (
            type(node).__name__,
            node.name,
            [[one and one.arg for one in kind] for kind in kinds],
            [[one and ast.dump(one) for one in kind] for kind in values],
            any(isinstance(n, ast.Yield | ast.YieldFrom) for n in _own_nodes(node)),
        )
        annotations = [note and ast.dump(note) for note in notes]
        return Heading(ascii(call), ascii(annotations), ast.get_docstring(node, False))

    @cached_property
    def names(self) -> set[str]:
        """The attributes that it mentions, and the variables that are not its own."""
        nodes = list(ast.walk(self.node))
        names = [node for node in nodes if isinstance(node, ast.Name)]
        own = {node.id for node in names if isinstance(node.ctx, ast.Store)}
        own |= {node.arg for node in nodes if isinstance(node, ast.arg)}
        own -= {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
        attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
        return {node.id for node in names} - own | attributes

    @cached_property
    def reflective(self) -> bool:
        """A variable that is called `globals`, or `exec` with a namespace given, is not."""
        nodes = list(ast.walk(self.node))
        own = {node.arg for node in nodes if isinstance(node, ast.arg)}
        own |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        calls = {node.func: node.args for node in nodes if isinstance(node, ast.Call)}
        for node in nodes:
            if isinstance(node, ast.Name) and _REFLECTION.fullmatch(node.id):
                given = [
                    arg for arg in calls.get(node, ())[1:2] if not isinstance(arg, ast.Constant)
                ]
                if not given if node in calls else node.id not in own:
                    return True
        return False

    @property
    def called_as(self) -> str:
        """The word by which other code reaches it: for `__init__` and its like, the class."""
        special = self.scope and self.node.name.startswith("__") and self.node.name.endswith("__")
        return self.scope[-1] if special else self.node.name

    @property
    def transparent(self) -> bool:
        opaque = (n for n in _decorators(self.node) if n.rpartition(".")[2] not in _TRANSPARENT)
        return all(map(_FOR_TESTS.fullmatch, opaque))


@dataclass(frozen=True)
class Statement:
    """One name that importing binds, or else one thing that it does."""

    scope: tuple[str, ...]
    kind: Literal["def", "class", "import", "assign", "doc", "act"]
    name: str
    text: str  # equal for statements that differ only in layout, annotations or function bodies
    registrars: tuple[str, ...] = ()
    node: ast.stmt | None = field(default=None, compare=False)

    @cached_property
    def words(self) -> set[str]:
        """The names and attributes that it uses; of a definition, those above its body."""
        node = self.node
        if isinstance(node, ast.Import | ast.ImportFrom):
            return {one.name for one in node.names if self.name in (one.asname, one.name)}
        parts: list[ast.AST] = [node] if node else []
        if isinstance(node, Def | ast.ClassDef):
            parts = [
                *node.decorator_list,
                *getattr(node, "bases", ()),
                *getattr(node, "keywords", ()),
            ]
        used = (n for part in parts for n in ast.walk(part))
        return {getattr(n, "id", None) or getattr(n, "attr", "") for n in used} - {""}


class Outline:
    def __init__(self, source: bytes) -> None:
        self.lines = decode_source(source).split("\n")
        self._module = parse(source)
        self.functions = list(_functions(self._module.body, (), Counter()))
        self._starts = [function.start for function in self.functions]

    def at(self, line: int) -> OutlinedFunction | None:
        index = bisect_right(self._starts, line) - 1
        return self.functions[index] if index >= 0 and line <= self.functions[index].end else None

    def text(self, function: OutlinedFunction) -> list[str]:
        return self.lines[function.start - 1 : function.end]

    @cached_property
    def statements(self) -> list[Statement]:
        return list(_statements(self._module.body, ()))

    def statements_at(self, line: int) -> list[Statement]:
        """The innermost that hold this line."""
        found = [s for s in self.statements if s.node and line in span(s.node)]
        return [s for s in found if s.scope == found[-1].scope]

    @cached_property
    def imports(self) -> dict[str, str]:
        """The top-level package that each imported name is from; empty for a relative import."""
        return {
            alias.asname or alias.name.partition(".")[0]: _package(node, alias)
            for node in all_statements(self._module)
            if isinstance(node, ast.Import | ast.ImportFrom)
            for alias in node.names
        }

    @property
    def only_defines(self) -> bool:
        """Whether importing it does no more than bind its names."""
        top = (s for s in self.statements if not s.scope and type(s.node) is not ast.ImportFrom)
        return not any(s.kind == "act" or s.registrars for s in top)

    def lines_with(self, word: str) -> list[int]:
        whole = re.compile(rf"(?<!\w){re.escape(word)}(?!\w)")
        return [n for n, line in enumerate(self.lines, 1) if word in line and whole.search(line)]

    def reflective(self) -> list[OutlinedFunction]:
        """The functions that can see all of the module's names."""
        lines = (number for number, line in enumerate(self.lines, 1) if _REFLECTION.search(line))
        named = {function.name: function for line in lines if (function := self.at(line))}
        return [function for function in named.values() if function.reflective]


@lru_cache(maxsize=512)
def outline(source: bytes) -> Outline | None:
    try:
        return Outline(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None  # perhaps newer than editgate's own Python


def _own_nodes(function: Def) -> Iterator[ast.AST]:
    stack: list[ast.AST] = list(function.body)
    while stack:
        yield (node := stack.pop())
        if not isinstance(node, Def | ast.Lambda):
            stack += ast.iter_child_nodes(node)


def _functions(
    body: list[ast.stmt], scope: tuple[str, ...], seen: Counter[str]
) -> Iterator[OutlinedFunction]:
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from _functions(node.body, (*scope, node.name), seen)
        elif isinstance(node, Def):
            name = ".".join((*scope, node.name))
            seen[name] += 1
            yield OutlinedFunction(name if seen[name] == 1 else f"{name}#{seen[name]}", node, scope)


def _statements(body: list[ast.stmt], scope: tuple[str, ...]) -> Iterator[Statement]:
    for node in body:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                decorators = [*map(ast.dump, node.decorator_list)] if registrars(node) else ""
                yield Statement(scope, "def", node.name, ascii(decorators), registrars(node), node)
            case ast.ClassDef(name=name):
                parts = (*node.bases, *node.keywords, *node.decorator_list)
                header = [ast.dump(part) for part in (*parts, *getattr(node, "type_params", ()))]
                yield Statement(scope, "class", name, ascii(header), registrars(node), node)
                yield from _statements(node.body, (*scope, name))
            case ast.Import() | ast.ImportFrom() if getattr(node, "module", "") != "__future__":
                source = (node.level, node.module) if isinstance(node, ast.ImportFrom) else None
                for alias in node.names:
                    name = alias.asname or alias.name.partition(".")[0]
                    yield Statement(scope, "import", name, ascii((source, alias.name)), (), node)
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), value=value):
                yield Statement(scope, "assign", name, ast.dump(value) if value else "", (), node)
                if isinstance(node, ast.AnnAssign):
                    note = f"{name} {ast.dump(node.annotation)}"
                    yield Statement(scope, "assign", "__annotations__", note)
            case ast.Expr(ast.Constant(text)):
                yield Statement(scope, "doc", "__doc__", str(text))
            case ast.If(test, orelse=[]) if _NEVER_TRUE.fullmatch(ast.unparse(test)):
                yield Statement(scope, "doc", "", ast.dump(node))  # of use to readers alone
            case ast.Pass():
                pass
            case _:
                yield Statement(scope, "act", "", ast.dump(node), (), node)


def _package(node: ast.Import | ast.ImportFrom, alias: ast.alias) -> str:
    if isinstance(node, ast.Import):
        return alias.name.partition(".")[0]
    return "" if node.level else (node.module or "").partition(".")[0]


def _decorators(node: Def | ast.ClassDef) -> list[str]:
    return [ast.unparse(d.func if isinstance(d, ast.Call) else d) for d in node.decorator_list]


def registrars(node: Def | ast.ClassDef) -> tuple[str, ...]:
    """The first names of its decorators that may keep a register."""
    unknown = (name for name in _decorators(node) if name.rpartition(".")[2] not in _INERT)
    return tuple(re.split(r"\W", name)[0] for name in unknown if not _FOR_TESTS.fullmatch(name))
