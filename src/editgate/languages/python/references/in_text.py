"""Names in text that will be looked up: entry points, `__all__`, Django's settings."""

import ast
import posixpath
import re
from collections.abc import Iterator

from editgate.checks.context import CheckContext
from editgate.languages.python import nodes as py
from editgate.languages.python.references.affected import Affected, spelling
from editgate.languages.python.references.layout import module_of
from editgate.languages.python.references.questions import Question
from editgate.workspace import Tree

_Mention = tuple[int, str, dict[str, object]]  # its line, its text, and what to ask about it

_MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")
_ENTRY_POINT = re.compile(
    r"""=\s*["']?([A-Za-z_][\w.]*):([A-Za-z_][\w.]*)\s*(\[.*\])?["']?,?\s*$"""
)
_ENTRY_SECTIONS = r"scripts|entry.?points|plugins"
_SETTINGS_FILE = r"(^|/)(\w*settings\w*\.py|settings/[^/]*\.py)$"
_DOTTED_SETTINGS = (
    r"\w*APPS|MIDDLEWARE|ROOT_URLCONF|TEMPLATES|STORAGES|CACHES|DATABASES|REST_FRAMEWORK"
    r"|\w+_(APPLICATION|BACKENDS?|CLASS(ES)?|FINDERS|HASHERS|VALIDATORS|ROUTERS|RUNNER|HANDLERS?)"
)


def questions(context: CheckContext, affected: Affected) -> Iterator[Question]:
    """About the names that are new, or that mention something which is gone."""
    head, names = context.head, {*affected.lost}
    manifests = [p for name in _MANIFESTS for p in spelling(head, names, f"*{name}")]
    changed = (path for path in context.change.paths if head.read(path))
    for path in sorted({*changed, *affected.users, *manifests}):
        old = {name for _, name, _ in _mentions(context.base, path)}
        for line, name, ask in _mentions(head, path):
            if name not in old or not names.isdisjoint(re.split("[.:]", name)):
                yield Question(path, line, name, ask | {"in_text": True})


def _mentions(tree: Tree, path: str) -> Iterator[_Mention]:
    if not (file := tree.read(path)):
        return
    if posixpath.basename(path) in _MANIFESTS:
        yield from _entry_points(file.text)
    django = re.search(_SETTINGS_FILE, path) and re.search(rb"INSTALLED_APPS|MIDDLEWARE", file.data)
    module = py.parse(path, file) if django or b"__all__" in file.data else None
    for statement in module.body if module else ():
        if not isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign):
            continue
        target = py.last_name(next(ast.iter_child_nodes(statement)))
        for line, text in _texts(statement.value):
            if target == "__all__" and text.isidentifier():
                route = [module_of(tree, path)[1]]
                yield line, text, {"kind": "member", "route": route, "name": text}
            elif django and re.fullmatch(_DOTTED_SETTINGS, target):
                dotted = re.fullmatch(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)+", text)
                if dotted or (target.endswith("APPS") and text.isidentifier()):
                    yield line, text, {"kind": "dotted", "name": text}


def _entry_points(manifest: str) -> Iterator[_Mention]:
    within = False
    for number, line in enumerate(manifest.splitlines(), 1):
        within = bool(re.search(_ENTRY_SECTIONS, line)) or (within and not line.startswith("["))
        if within and (found := _ENTRY_POINT.search(line.rstrip("]},) "))):
            ask = {"kind": "dotted", "route": [found[1]], "name": f"{found[1]}.{found[2]}"}
            yield number, f"{found[1]}:{found[2]}", dict(ask)


def _texts(node: ast.expr | None) -> Iterator[tuple[int, str]]:
    """The strings in a literal, less those under keys that name a host, a file or the like."""
    match node:
        case ast.Constant(str() as text):
            yield node.lineno, text
        case ast.List(parts) | ast.Tuple(parts):
            yield from (found for part in parts for found in _texts(part))
        case ast.BinOp(left, ast.Add(), right):
            yield from (*_texts(left), *_texts(right))
        case ast.Dict(keys, values):
            for key, value in zip(keys, values, strict=True):
                code = r"BACKEND|ENGINE|CLASS|HANDLER|processors|builtins|loaders"
                names_code = key and re.search(code, ast.unparse(key))
                if (
                    names_code
                    or isinstance(value, ast.Dict)
                    or re.search(r"Validator'$", ast.unparse(value))
                ):
                    yield from _texts(value)
