"""How one Python file differs from another: in function bodies, by additions, or otherwise."""

import ast
import builtins
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from importlib.util import decode_source
from itertools import takewhile
from operator import eq
from typing import Any, NamedTuple

from editgate.languages.python.parsing import parse

_Def = ast.FunctionDef | ast.AsyncFunctionDef
_REFLECTION = re.compile(r"(?<![\w.])(globals|eval|exec)\b")
# With any other decorator a function may run where no profiler sees it, as compiled code does.
_TRANSPARENT = {"property", "setter", "deleter", "staticmethod", "classmethod", "abstractmethod"}
_TRANSPARENT |= {"cached_property", "cache", "lru_cache", "contextmanager", "overload", "override"}
# With any other decorator, a new definition may enter itself in some library's register.
_INERT = _TRANSPARENT | {"asynccontextmanager", "dataclass", "final", "total_ordering", "unique"}
_FOR_TESTS = re.compile(r"(\w+\.)*(mark\.\w+|fixture|patch(\.\w+)?|skip\w*|given|settings)")
_NEVER_TRUE = re.compile(r"__name__ == '__main__'|(\w+\.)?TYPE_CHECKING")


@dataclass(frozen=True)
class OutlinedFunction:
    """A function of a module or class, with all that is nested in it."""

    name: str  # qualified, and numbered where several share it
    node: _Def
    scope: tuple[str, ...]

    @property
    def start(self) -> int:
        return min(node.lineno for node in (self.node, *self.node.decorator_list))

    @property
    def end(self) -> int:
        return self.node.end_lineno or self.node.lineno

    @cached_property
    def header(self) -> str:
        """All that takes effect when it is defined, or that a decorator can see."""
        node = self.node
        parts = [node.args, node.returns, *node.decorator_list, *getattr(node, "type_params", ())]
        yields = any(isinstance(n, ast.Yield | ast.YieldFrom) for n in _own_nodes(node))
        dumps = [ast.dump(part) for part in parts if part]
        return ascii(
            (type(node).__name__, node.name, dumps, ast.get_docstring(node, False), yields)
        )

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
    def transparent(self) -> bool:
        return all(name.rpartition(".")[2] in _TRANSPARENT for name in _decorators(self.node))


class _Statement(NamedTuple):
    scope: tuple[str, ...]
    kind: str  # def, class, import, assign, export or other
    name: str
    text: str
    registers: bool = False


class Outline:
    def __init__(self, source: bytes) -> None:
        self.lines = decode_source(source).split("\n")
        self._module = parse("\n".join(self.lines))
        self.functions = list(_functions(self._module.body, (), Counter()))
        self._starts = [function.start for function in self.functions]

    def at(self, line: int) -> OutlinedFunction | None:
        index = bisect_right(self._starts, line) - 1
        return self.functions[index] if index >= 0 and line <= self.functions[index].end else None

    def text(self, function: OutlinedFunction) -> list[str]:
        return self.lines[function.start - 1 : function.end]

    @cached_property
    def skeleton(self) -> list[_Statement]:
        """What runs at import, a name at a time."""
        return list(_skeleton(self._module.body, ()))

    @property
    def only_defines(self) -> bool:
        """Whether importing it does no more than bind its names."""
        acting = [node for node in self._module.body if not _idle(node)]
        return not any(
            not s.scope and (s.kind == "other" or s.registers) for s in _skeleton(acting, ())
        )

    def mentions(self, name: str) -> bool:
        if not any(name in line for line in self.lines):
            return False
        return any(type(node) is ast.Name and node.id == name for node in ast.walk(self._module))

    def reflective(self) -> list[OutlinedFunction]:
        """The functions that can see all of the module's names."""
        lines = (number for number, line in enumerate(self.lines, 1) if _REFLECTION.search(line))
        named = {function.name: function for line in lines if (function := self.at(line))}
        return [function for function in named.values() if function.reflective]


@dataclass
class Difference:
    changed: list[OutlinedFunction] = field(default_factory=list)  # as they were
    swap: dict[str, Any] | None = None  # how to put the new bodies in, if there is nothing else
    grown: bool = False  # statements were added, and nothing else that runs at import changed
    test_methods: list[str] = field(default_factory=list)  # new ones, as Class::method
    unsure: str = ""
    new_names: set[str] = field(default_factory=set)  # in the changed functions


@lru_cache(maxsize=512)
def outline(source: bytes) -> Outline | None:
    try:
        return Outline(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None  # perhaps newer than editgate's own Python


@lru_cache(maxsize=256)
def compare(before: bytes, after: bytes) -> Difference:
    old = outline(before)
    if difference := within_one_function(before, after):
        return difference
    if not old or not (new := outline(after)):
        return Difference(unsure="cannot be parsed")
    successors = {function.name: function for function in new.functions}
    pairs = [(f, successors[f.name]) for f in old.functions if f.name in successors]
    edited = [(f, g) for f, g in pairs if old.text(f) != new.text(g)]
    changed = [f for f, g in edited if ast.dump(f.node) != ast.dump(g.node)]
    if redefined := [f.name for f, g in edited if f.header != g.header]:
        return Difference(changed, unsure=f"changes how {redefined[0]} is defined")
    names = {name for f, g in edited for name in g.names - f.names}
    if old.skeleton != new.skeleton:
        return replace(_additions(old, new, changed), new_names=names)
    if any(len(function.scope) > 1 for function, _ in edited):
        return Difference(changed, new_names=names)
    bodies = [_body(f, g.start, new.text(g)) for f, g in edited]
    shifts = [shift for f, g in pairs for shift in _shifts(f, g.start, g.end)]
    return Difference(changed, {"bodies": bodies, "shifts": shifts}, new_names=names)


@lru_cache(maxsize=64)
def within_one_function(before: bytes, after: bytes) -> Difference | None:
    """The usual edit, told without parsing the whole file."""
    if not (old := outline(before)):
        return None
    try:
        lines = decode_source(after).split("\n")
        same_start = sum(takewhile(bool, map(eq, old.lines, lines)))
        function = old.at(same_start + 1) or old.at(same_start)
        if not function or len(function.scope) > 1:
            return None
        end = function.end + len(lines) - len(old.lines)
        if end < function.start or lines[end:] != old.lines[function.end :]:
            return None
        body = _body(function, function.start, lines[function.start - 1 : end])
        module = parse(body["source"])
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    outer = module.body[0] if len(module.body) == 1 else None
    inner = outer.body if isinstance(outer, ast.ClassDef) and function.scope else [outer]
    if len(inner) != 1 or not isinstance(node := inner[0], _Def):
        return None
    new = OutlinedFunction(function.name, node, function.scope)
    placed = (new.start, node.col_offset) == (function.start, function.node.col_offset)
    if not placed or new.header != function.header:
        return None
    changed = [function] if ast.dump(node) != ast.dump(function.node) else []
    swap = {"bodies": [body], "shifts": _shifts(function, new.start, end)}
    return Difference(changed, swap, new_names=new.names - function.names)


def _body(old: OutlinedFunction, start: int, lines: list[str]) -> dict[str, Any]:
    """The function alone, on its true lines, and in its class for `super()` and private names."""
    opening = [f"class {name}:" for name in old.scope]
    source = "\n" * (start - 1 - len(opening)) + "\n".join([*opening, *lines, ""])
    return {"line": old.start, "name": old.node.name, "new_line": start, "source": source}


def _shifts(old: OutlinedFunction, start: int, end: int) -> list[list[int]]:
    return [[old.start, start - old.start], [old.end + 1, end - old.end]]


def _additions(old: Outline, new: Outline, changed: list[OutlinedFunction]) -> Difference:
    spare = Counter(old.skeleton)
    kept: list[_Statement] = []
    added: list[_Statement] = []
    for statement in new.skeleton:
        spare[statement] -= 1
        (kept if spare[statement] >= 0 else added).append(statement)
    if kept != old.skeleton:
        return Difference(changed, unsure="changes what runs at import")
    classes = {(*s.scope, s.name) for s in added if s.kind == "class"}
    bound = {(s.scope, s.name) for s in old.skeleton if s.kind != "export"}
    difference = Difference(changed + old.reflective(), grown=True)
    for scope, kind, name, _, registers in added:
        if kind == "export" or any(scope[: len(inside)] == inside for inside in classes):
            continue
        if kind == "other" or registers or (scope, name) in bound:
            difference.unsure = "adds to what runs at import"
        elif scope and kind == "def" and name.startswith("test"):
            difference.test_methods.append("::".join((*scope, name)))
        elif scope:
            difference.unsure = f"adds {name} to the class {scope[-1]}"
        elif old.mentions(name) or hasattr(builtins, name):
            difference.unsure = f"gives the name {name} a new meaning"
    return difference


def _own_nodes(function: _Def) -> Iterator[ast.AST]:
    stack: list[ast.AST] = list(function.body)
    while stack:
        yield (node := stack.pop())
        if not isinstance(node, _Def | ast.Lambda):
            stack += ast.iter_child_nodes(node)


def _functions(
    body: list[ast.stmt], scope: tuple[str, ...], seen: Counter[str]
) -> Iterator[OutlinedFunction]:
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from _functions(node.body, (*scope, node.name), seen)
        elif isinstance(node, _Def):
            name = ".".join((*scope, node.name))
            seen[name] += 1
            yield OutlinedFunction(name if seen[name] == 1 else f"{name}#{seen[name]}", node, scope)


def _skeleton(body: list[ast.stmt], scope: tuple[str, ...]) -> Iterator[_Statement]:
    for node in body:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                yield _Statement(scope, "def", node.name, "", _registers(node))
            case ast.ClassDef(name=name):
                parts = (*node.bases, *node.keywords, *node.decorator_list)
                header = [ast.dump(part) for part in (*parts, *getattr(node, "type_params", ()))]
                yield _Statement(scope, "class", name, ascii(header), _registers(node))
                yield from _skeleton(node.body, (*scope, name))
            case ast.Import() | ast.ImportFrom() if _binds_names(node):
                source = (node.level, node.module) if isinstance(node, ast.ImportFrom) else None
                for alias in node.names:
                    name = alias.asname or alias.name.partition(".")[0]
                    yield _Statement(scope, "import", name, ascii((source, alias.name)))
            case ast.Assign([ast.Name("__all__")], ast.List(names) | ast.Tuple(names)):
                yield from (_Statement(scope, "export", "", ast.dump(name)) for name in names)
            case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
                yield _Statement(scope, "assign", name, ast.dump(node))
            case _:
                yield _Statement(scope, "other", "", ast.dump(node))


def _decorators(node: _Def | ast.ClassDef) -> list[str]:
    return [ast.unparse(d.func if isinstance(d, ast.Call) else d) for d in node.decorator_list]


def _registers(node: _Def | ast.ClassDef) -> bool:
    unknown = (name for name in _decorators(node) if name.rpartition(".")[2] not in _INERT)
    return not all(map(_FOR_TESTS.fullmatch, unknown))


def _idle(node: ast.stmt) -> bool:
    match node:
        case ast.Expr(ast.Constant()) | ast.ImportFrom():
            return True
        case ast.If(test, orelse=[]):
            return bool(_NEVER_TRUE.fullmatch(ast.unparse(test)))
    return False


def _binds_names(node: ast.Import | ast.ImportFrom) -> bool:
    return getattr(node, "module", "") != "__future__" and node.names[0].name != "*"
