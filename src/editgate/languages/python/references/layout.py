"""How a project's files are imported, and which of them may be."""

import ast
import posixpath
import re

from editgate.languages.python import nodes as py
from editgate.languages.roles import Pattern, fitting
from editgate.workspace import Tree

_RUNS_A_PROGRAM = r"print|input|main|run|exit|parse_args|execute\w*|setup|serve\w*|start|cli|app"
_NOT_SHIPPED = r"(^|/)(docs?|examples?|scripts?|bench(marks?)?|tools|misc|ci|testing|\.\w+)/"


def module_of(tree: Tree, path: str) -> tuple[str, str]:
    """The folder that has to be on the path, and the module's dotted name from there."""
    root, name = posixpath.split(path.removesuffix(".py").removesuffix("/__init__"))
    while root and tree.read(f"{root}/__init__.py"):
        root, package = posixpath.split(root)
        name = f"{package}.{name}"
    return root, name


def file_of_module(tree: Tree, root: str, module: str) -> str | None:
    stem = posixpath.join(root, *module.split("."))
    return next((path for path in (f"{stem}.py", f"{stem}/__init__.py") if tree.read(path)), None)


def absolute(tree: Tree, path: str, node: ast.ImportFrom) -> str:
    """The module that a `from` import names."""
    package = module_of(tree, path)[1].split(".") + ["__init__"] * path.endswith("__init__.py")
    return ".".join(filter(None, [*(package[: -node.level] if node.level else ()), node.module]))


def is_script(tree: Tree, path: str) -> bool:
    """Whether importing a file would do its work. In a package, most calls only register things."""
    module = py.parse(path, tree.read(path))
    packaged = "." in module_of(tree, path)[1] or path.endswith("__init__.py")
    if module is None:
        return True
    for statement in at_import(module):
        works = isinstance(statement, ast.Expr | ast.For | ast.While | ast.With)
        names = [py.last_name(call) for call in py.calls(statement)]
        if (works and names and not packaged) or any(
            re.fullmatch(_RUNS_A_PROGRAM, name) for name in names
        ):
            return True
    return False


def at_import(scope: ast.AST) -> list[ast.stmt]:
    """The statements that an import may run, less definitions and what is only for `__main__`."""
    found: list[ast.stmt] = []
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.If) and {"__name__", "TYPE_CHECKING"} & words(node.test):
            continue
        if isinstance(node, ast.If | ast.Try | ast.ExceptHandler):
            found += at_import(node)
        elif isinstance(node, ast.stmt) and not isinstance(node, py.Function | ast.ClassDef):
            found.append(node)
    return found


def words(node: ast.AST) -> set[str]:
    return set(map(py.last_name, ast.walk(node)))


def is_shipped(path: str) -> bool:
    """Whether users run it, so that it must work with their Python and their packages."""
    kinds: tuple[Pattern, ...] = ("tests", "support", "tooling")
    return not (re.search(_NOT_SHIPPED, path) or any(fitting(kind, path) for kind in kinds))
