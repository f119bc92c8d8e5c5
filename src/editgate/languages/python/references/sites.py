"""One file's syntax round a suspect: what guards it, and where its names come from."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from editgate.languages.python import nodes as py
from editgate.languages.python.references.layout import absolute, is_script, module_of, words
from editgate.workspace import Tree

Route = list[str]  # as `inside/editgate_runner/look_up.py` describes it

_CONDITIONS = re.compile(
    r"version\w*|platform|hasattr|find_spec|TYPE_CHECKING|implementation|MYPY|isinstance"
    r"|_?(PY|IS_|HAS_|HAVE_|USE_|WIN|MAC|LINUX|CYGWIN)\w*|\w*(VERSION|AVAILABLE)\w*|_?(is|has)_\w+"
)
_EXPECTING = r"(?i)raises|suppress|importorskip|skip|xfail|expectedFailure"
_CATCHES = {"ImportError", "ModuleNotFoundError", "AttributeError", "NameError", "TypeError"}
_LITERALS = {"List": "list", "Dict": "dict", "Set": "set", "Tuple": "tuple", "JoinedStr": "str"}


@dataclass
class Source:
    tree: Tree
    path: str

    @cached_property
    def module(self) -> ast.Module:
        return py.parse(self.path, self.tree.read(self.path)) or ast.Module([], [])

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return {part: node for node in ast.walk(self.module) for part in ast.iter_child_nodes(node)}

    @cached_property
    def name(self) -> str:
        return module_of(self.tree, self.path)[1]

    @cached_property
    def script(self) -> bool:
        return is_script(self.tree, self.path)

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        """The node and all that holds it, innermost first."""
        yield node
        while node in self.parents:
            yield (node := self.parents[node])

    def at(self, start: tuple[int, int], end: tuple[int, int]) -> ast.AST | None:
        """The smallest node that covers these positions, given in characters from one."""
        file = self.tree.read(self.path)
        assert file
        lines = file.text.split("\n")
        first, last = ((n, len(lines[n - 1][: column - 1].encode())) for n, column in (start, end))
        spans = ((node, _span(node)) for node in self.parents if hasattr(node, "lineno"))
        covering = [node for node, (begin, stop) in spans if begin <= first and last <= stop]
        return covering[-1] if covering else None

    def guarded(self, node: ast.AST, stranded: bool = False) -> bool:
        """Whether the code allows for this reference not to work here.

        No test of a type or a platform, and no bare `except`, allows for what the change took away.
        """
        for part in self.around(node):
            holder = self.parents.get(part)
            if stranded and isinstance(holder, ast.If) and "hasattr" not in words(holder.test):
                continue
            if _guards(holder, part, stranded) or _is_annotation(holder, part):
                return True
        return False

    def route(self, node: ast.AST, depth: int = 0) -> Route | None:
        """How to come to an expression's value from an import, if that is plain to see."""
        match node:
            case ast.Attribute(value, name):
                return (start := self.route(value, depth)) and [*start, name]
            case ast.Call(ast.Name("super"), []):
                return (start := self._own_class(node)) and [*start, "super()"]
            case ast.Call(callee):
                return (start := self.route(callee, depth)) and [*start, "()"]
            case ast.Constant(value):
                return ["builtins", type(value).__name__, "()"]
            case ast.Name(name) if depth < 5:
                return self._named(node, name, depth)
        kind = _LITERALS.get(type(node).__name__.removesuffix("Comp"))
        return ["builtins", kind, "()"] if kind else None

    def imported(self, statement: ast.AST, alias: ast.alias) -> Route:
        if isinstance(statement, ast.ImportFrom):
            return [absolute(self.tree, self.path, statement), alias.name]
        return [alias.name if alias.asname else alias.name.partition(".")[0]]

    def _named(self, node: ast.AST, name: str, depth: int) -> Route | None:
        for scope in self.around(node):
            if isinstance(scope, py.Function | ast.Lambda) and name in py.parameters(scope):
                first = py.parameters(scope)[0] == name and name in ("self", "cls")
                own = self._own_class(scope) if first else None
                return own and [*own, "(?)" if name == "self" else "?"]
            if not isinstance(scope, py.Function | ast.Module):
                continue
            if len(bindings := list(_bindings(scope, name))) > 1:
                return None
            for binding in bindings:
                holder = self.parents[binding]
                if isinstance(binding, ast.alias):
                    return self.imported(holder, binding)
                if isinstance(scope, ast.Module) and not self.script:
                    return [self.name, name]
                return (
                    self.route(holder.value, depth + 1) if isinstance(holder, ast.Assign) else None
                )
        return ["builtins", name]

    def _own_class(self, node: ast.AST) -> Route | None:
        holders = [n for n in self.around(node) if isinstance(n, py.Function | ast.ClassDef)]
        while holders and not isinstance(holders[0], ast.ClassDef):
            del holders[0]
        reachable = holders and all(isinstance(one, ast.ClassDef) for one in holders)
        return [self.name, *(one.name for one in reversed(holders))] if reachable else None


def _span(node: ast.AST) -> tuple[tuple[int, int], tuple[int, int]]:
    at = vars(node)
    return (at["lineno"], at["col_offset"]), (at["end_lineno"], at["end_col_offset"])


def _bindings(scope: ast.AST, name: str) -> Iterator[ast.AST]:
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, py.Function | ast.ClassDef):
            yield from [node] if node.name == name else ()
        elif isinstance(node, ast.alias):
            yield from [node] if (node.asname or node.name.partition(".")[0]) == name else ()
        elif isinstance(node, ast.Name):
            yield from [node] if node.id == name and isinstance(node.ctx, ast.Store) else ()
        else:
            yield from _bindings(node, name)


def _guards(holder: ast.AST | None, part: ast.AST, stranded: bool) -> bool:
    match holder:
        case ast.Try(body, handlers):
            bare = {"Exception"} if stranded else _CATCHES
            caught = [words(one.type) if one.type else bare for one in handlers]
            broad = isinstance(part, ast.Import | ast.ImportFrom) and "Exception" in set().union(
                *caught
            )
            return broad or any(
                _CATCHES & names for names in caught if part in body or part in handlers
            )
        case ast.If(test) | ast.IfExp(test) | ast.BoolOp(_, [test, *_]) if part is not test:
            return _about_the_machine(test)
        case ast.With(items):
            return any(re.search(_EXPECTING, py.last_name(item.context_expr)) for item in items)
    if isinstance(holder, py.Function | ast.ClassDef | ast.Module) and part in holder.body:
        marks = (ast.unparse(mark) for mark in getattr(holder, "decorator_list", ()))
        earlier = holder.body[: holder.body.index(part)]
        return any(re.search(_EXPECTING, mark) for mark in marks) or any(map(_leaves, earlier))
    return False


def _about_the_machine(test: ast.expr) -> bool:
    return any(map(_CONDITIONS.fullmatch, words(test))) or "os.name" in ast.unparse(test)


def _leaves(statement: ast.stmt) -> bool:
    """`if sys.platform != "win32": return` guards all that follows."""
    if isinstance(statement, ast.If) and isinstance(statement.body[-1], ast.Return | ast.Raise):
        return "isinstance" not in words(statement.test) and _about_the_machine(statement.test)
    return isinstance(statement, ast.Expr | ast.Assign) and "importorskip" in words(statement)


def _is_annotation(holder: ast.AST | None, part: ast.AST) -> bool:
    """A name in quotes, which nothing evaluates."""
    quoted = isinstance(part, ast.Constant) and isinstance(part.value, str)
    return quoted and not isinstance(holder, ast.Attribute | ast.Call | ast.keyword)
