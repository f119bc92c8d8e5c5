"""What a change to Python does, as the criteria on testing see it."""

import ast
import copy
import re
from collections.abc import Iterator

from editgate.change import File, FileChange
from editgate.checks.mutants import Mutant
from editgate.languages.behaviour import Behaviour, Unit
from editgate.languages.python import nodes as py

_TOKEN = re.compile(r"""\b[a-z]*('(?:\\.|[^'\\])*')|'(?:\\.|[^'\\])*'|\w+|\S""")
_FOR_READERS = re.compile(r"__all__|__version__|__author__")


class PythonBehaviour(Behaviour):
    def units(self, file: File, path: str, changed: set[str]) -> list[Unit]:
        module = py.parse(path, file)
        if not module:
            return [Unit((file.text,))]
        return list(_units(_Bare().visit(copy.deepcopy(module)).body, "", changed))

    def declared(self, file: File, path: str) -> set[str]:
        found = set()
        for node in ast.walk(py.parse(path, file) or ast.Pass()):
            if isinstance(node, py.Function | ast.ClassDef | ast.arg):
                found.add(node.arg if isinstance(node, ast.arg) else node.name)
            elif isinstance(getattr(node, "ctx", None), ast.Store):
                found.add(py.last_name(node))
        return {name for name in found if not name.endswith("__")}

    def work(self, file: FileChange) -> set[int]:
        functions = py.functions(py.modules(file)[1]).values()
        bodies = (range(f.body[0].lineno, py.span(f).stop) for f in functions)
        return {line for body in bodies for line in body} & file.added.keys()

    def signatures(self, file: FileChange) -> list[str]:
        from editgate.languages.python.symbols import changed_symbols, definitions

        found = definitions(py.modules(file)[1])
        return [
            f"{name}: {found[name].signature}" if found[name].signature != name else name
            for name in changed_symbols(file)
            if name in found
        ]

    def mutants(self, file: FileChange) -> Iterator[Mutant]:
        from editgate.languages.python.mutants import mutants

        return mutants(file)

    def lenient(self, file: File) -> File:
        if not (module := py.read(file.data)):
            return file
        lines = []
        for node in module.body:
            if isinstance(node, ast.ImportFrom) and node.module == "__future__":
                lines.append(ast.unparse(node))
                continue
            parts = [node]
            if isinstance(node, ast.ImportFrom):
                parts = [ast.ImportFrom(node.module, [name], node.level) for name in node.names]
            for part in parts:
                handler = ast.ExceptHandler(ast.Name("Exception"), None, [ast.Pass()])
                lines.append(ast.unparse(ast.Try([part], [handler], [], [])))
        return File("\n".join([*lines, ""]).encode(), file.mode)


class _Bare(ast.NodeTransformer):
    """Takes out docstrings and annotations, and numbers each function's own variables."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_Pass(self, node: ast.Pass) -> None:
        return None

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        return ast.Assign([node.target], node.value or ast.Name("_declared"), lineno=node.lineno)

    def visit_FunctionDef(self, node: py.Function) -> ast.AST:
        node.returns, inner = None, list(ast.walk(node))
        own = [n.arg for n in inner if isinstance(n, ast.arg)]
        own += [n.id for n in inner if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
        shared = {name for n in inner if isinstance(n, ast.Global) for name in n.names}
        numbers = {name: f"_{i}" for i, name in enumerate(dict.fromkeys(own)) if name not in shared}
        for part in inner:
            if isinstance(part, ast.arg):
                part.arg, part.annotation = numbers[part.arg], None
            elif isinstance(part, ast.Name):
                part.id = numbers.get(part.id, part.id)
        return self.generic_visit(node)

    visit_AsyncFunctionDef = visit_FunctionDef


def _units(body: list[ast.stmt], owner: str, changed: set[str]) -> Iterator[Unit]:
    for node in body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from _imports(node, changed)
            continue
        if isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test):
            continue
        if isinstance(node, ast.Assign) and _FOR_READERS.fullmatch(py.last_name(node.targets[0])):
            continue
        if isinstance(node, ast.ClassDef):
            yield from _units(node.body, node.name, changed)
            node.body = []
        # The indentation is part of the meaning.
        text = re.sub(r"\n( *)", lambda match: f" ;{len(match[1])} ", ast.unparse(node))
        defines = isinstance(node, py.Function | ast.ClassDef) and not node.decorator_list
        tokens = (match[0] for match in _TOKEN.finditer(text))
        yield Unit((owner, *tokens), defines and not owner)


def _imports(node: ast.Import | ast.ImportFrom, changed: set[str]) -> Iterator[Unit]:
    """An import counts by what it gives a name to. What is done with the name is other code."""
    for alias in node.names:
        source = f"{getattr(node, 'module', None) or ''}.{alias.name}"
        if changed.isdisjoint(source.split(".")) and not source.startswith(("typing.", "__")):
            yield Unit(("import", source, alias.asname or ""), removable=True)
