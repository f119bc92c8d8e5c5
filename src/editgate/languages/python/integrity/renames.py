"""Carrying the product's renames and moves over to the base's tests, and nothing else."""

import ast
import copy
from collections.abc import Iterable

from editgate.languages.python import nodes as py
from editgate.languages.syntax import Renames


def mirror_module(old: ast.Module, new: ast.Module, renames: Renames) -> ast.Module:
    if not renames.gone:
        return old
    module: ast.Module = _Mirror(renames, new).visit(copy.deepcopy(old))
    wanted = py.names(module) - py.names(old) - set(py.imported(module))
    imports = [n for n in module.body if isinstance(n, ast.Import | ast.ImportFrom)]
    at = module.body.index(imports[-1]) + 1 if imports else 0
    module.body[at:at] = [node for name, node in py.imported(new).items() if name in wanted]
    return module


class _Mirror(ast.NodeTransformer):
    def __init__(self, renames: Renames, new: ast.Module) -> None:
        self.renames, self.to = renames, renames.names
        self.imports = py.imported(new)
        self.strings = set(py.atoms(new))
        self.keywords = {(py.last_name(c), k.arg) for c in py.calls(new) for k in c.keywords}
        concerned = renames.gone | set(self.to.values())
        self.uses = {
            ast.unparse(node): node
            for node in ast.walk(new)
            if isinstance(node, ast.Name)
            or (isinstance(node, ast.Attribute) and node.attr in concerned)
        }

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return node if node.id in self.uses else self._moved(node) or self._renamed(node, "id")

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return node if node.arg in self.uses else self._renamed(node, "arg")

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if node.attr not in self.renames.gone:
            return self.generic_visit(node)
        of_product = py.last_name(node.value) in self.renames.modules
        self.generic_visit(node)
        if ast.unparse(node) in self.uses:
            return node
        return (of_product and self._moved(node)) or self._renamed(node, "attr")

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        for keyword in node.keywords:
            if (py.last_name(node), keyword.arg) not in self.keywords:
                self._renamed(keyword, "arg")
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        return self._renamed(self.generic_visit(node), "name")  # a fake's method

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        """Patch targets, and messages that quote a name."""
        if isinstance(node.value, str) and node.value not in self.strings:
            renamed = self.renames.text(node.value)
            return ast.Constant(renamed) if renamed in self.strings else node
        return node

    def visit_Import(self, node: ast.Import) -> list[ast.stmt]:
        found: list[ast.stmt] = []
        for alias in node.names:
            now = self.imports.get(alias.asname or alias.name)
            lost = self.renames.gone & set(alias.name.split("."))
            if not (now and lost and self._from_product(now)):
                name = alias.name if now else self.renames.text(alias.name)
                now = ast.Import([ast.alias(name, alias.asname)])
            found.append(now)
        return found

    def visit_ImportFrom(self, node: ast.ImportFrom) -> list[ast.stmt]:
        found: list[ast.stmt] = []
        for alias in node.names:
            bound = alias.asname or alias.name
            now = self.imports.get(bound) or self.imports.get(self.to.get(bound, ""))
            lost = self.renames.gone & {alias.name, *(node.module or "").split(".")}
            if lost and now and self._from_product(now):
                found.append(now)
            elif not (lost and self._moved(ast.Name(bound))):
                module = node.module and (self.renames.text(node.module) if lost else node.module)
                renamed = ast.alias(self.to.get(alias.name, alias.name), alias.asname)
                found.append(ast.ImportFrom(module, [renamed], node.level))
        return found or [ast.Pass()]

    def _renamed(self, node: ast.AST, attribute: str) -> ast.AST:
        setattr(node, attribute, self.to.get(getattr(node, attribute), getattr(node, attribute)))
        return node

    def _moved(self, node: ast.Name | ast.Attribute) -> ast.AST | None:
        """How the new tests refer to something that left its module, if in just one way."""
        name = py.last_name(node)
        if name not in self.renames.gone:
            return None
        ways = [
            use
            for use in self.uses.values()
            if py.last_name(use) == self.to.get(name, name)
            and (source := self.imports.get(py.root_name(use)))
            and self._from_product(source)
        ]
        return copy.deepcopy(ways[0]) if len(ways) == 1 else None

    def _from_product(self, node: ast.Import | ast.ImportFrom) -> bool:
        path = f"{getattr(node, 'module', None) or ''}.{node.names[0].name}"
        return bool(self.renames.modules & set(path.split(".")))


def defined(node: ast.AST, scope: str) -> Iterable[tuple[str, str]]:
    """Classes, functions, parameters, attributes, imports and variables, as scope and name."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.ClassDef):
            yield scope, child.name
            yield from defined(child, f"{scope}.{child.name}")
        elif isinstance(child, py.Function):
            yield scope, child.name
            yield from ((f"{scope}.{child.name}", name) for name in py.parameters(child))
            for inner in ast.walk(child):
                if isinstance(inner, ast.Attribute) and isinstance(inner.ctx, ast.Store):
                    yield scope, inner.attr
        elif isinstance(child, ast.alias):
            yield scope, child.asname or child.name
        elif isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store):
            yield scope, child.id
        else:
            yield from defined(child, scope)
