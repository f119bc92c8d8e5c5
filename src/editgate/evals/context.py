"""The code that an agent is shown. All of it comes from the base, so none of it is the answer."""

import ast
import posixpath
from collections.abc import Iterable, Iterator, Sequence

from editgate.change import Change, File, FileChange
from editgate.evals.split import installed_paths, is_test
from editgate.languages.lookup import is_source
from editgate.languages.python.nodes import Function, parse
from editgate.languages.python.symbols import Definition, definitions, enclosing, imports
from editgate.wording import fenced
from editgate.workspace import Tree

MOST_CONTEXT = 24_000  # characters
MOST_SUMMARY = 48_000
_WHOLE_FILE = 80  # lines
_WHOLE_DEFINITION = 150
_USED_DEFINITION = 40
_AROUND = 20


def context_for(base: Tree, solution: Change) -> str:
    """The code that the solution changes, as it was, then the definitions that this code uses."""
    shown: dict[str, set[int]] = {}
    used: list[tuple[str, Iterable[int]]] = []
    for file in solution:
        if file.before and not file.before.binary:
            shown[file.path] = lines = _changed_code(file, file.before)
            used += _used(base, file.path, lines)
    for path, more in used:
        wider = shown | {path: shown.get(path, set()) | set(more)}
        if len(_excerpts(base, wider)) <= MOST_CONTEXT:
            shown = wider
    return _excerpts(base, shown)


def _changed_code(file: FileChange, before: File) -> set[int]:
    count = len(before.lines)
    if count <= _WHOLE_FILE:
        return set(range(count))
    module = parse(file.path, before)
    found = definitions(module)
    lines = {n for node in imports(module) for n in _lines(node) if not node.col_offset}
    for old, _ in file.spans:
        # New lines between two others may belong with either.
        for line in old or (old.start - 1, old.start):
            inside = enclosing(found, line)
            if inside and len(inside.lines) <= _WHOLE_DEFINITION:
                lines.update(inside.lines)
            else:
                lines.update(range(max(line - _AROUND, 0), min(line + _AROUND, count)))
            lines.update(one.node.lineno - 1 for one in found.values() if line in one.lines)
    return lines


def _used(base: Tree, path: str, lines: set[int]) -> Iterator[tuple[str, Iterable[int]]]:
    if (module := parse(path, base.read(path))) is None:
        return
    nodes = [node for node in ast.walk(module) if getattr(node, "lineno", 0) - 1 in lines]
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    names |= {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    for source in [path, *imported_files(base, path)]:
        found = definitions(parse(source, base.read(source)))
        for one in found.values():
            owner = found.get(one.name.rpartition(".")[0])
            if one.short_name in names and (source == path or not owner or owner.name in names):
                yield source, [*_in_brief(one), *([owner.node.lineno - 1] if owner else [])]


def _in_brief(one: Definition) -> range:
    return one.lines if len(one.lines) <= _USED_DEFINITION else one.lines[:8]


def _lines(node: ast.stmt) -> range:
    return range(node.lineno - 1, node.end_lineno or node.lineno)


def imported_files(tree: Tree, path: str) -> list[str]:
    """The repository's own modules that a Python file imports."""
    folders = path.split("/")[:-1]
    roots = ["/".join(folders[:depth]) for depth in range(len(folders) + 1)]
    found = []
    for node in imports(parse(path, tree.read(path))):
        names, places = [alias.name for alias in node.names], [*roots, "src"]
        if isinstance(node, ast.ImportFrom):
            names = [node.module or "", *(f"{node.module or ''}.{name}" for name in names)]
            places = roots[-node.level :][:1] if node.level else places
        stems = [posixpath.join(p, *name.split(".")).rstrip("/") for name in names for p in places]
        found += [
            f for stem in stems for f in (f"{stem}.py", f"{stem}/__init__.py") if tree.read(f)
        ]
    return [name for name in dict.fromkeys(found) if name != path]


def _excerpts(base: Tree, shown: dict[str, set[int]]) -> str:
    parts = []
    for path, numbers in shown.items():
        lines = (base.read(path) or File(b"")).text.replace("\r\n", "\n").split("\n")
        out, at = [], 0
        for number in (*sorted(numbers), len(lines)):
            skipped = lines[at:number]
            out += ["⋮"] if "".join(skipped).strip() else skipped
            out += lines[number : number + 1]
            at = number + 1
        parts.append(section(path, "\n".join(out)))
    return "\n".join(parts)


def section(path: str, text: str) -> str:
    return f"{path}\n{fenced(text.rstrip())}\n"


def whole_files(tree: Tree, paths: Sequence[str]) -> str:
    files = ((path, tree.read(path)) for path in paths)
    return "\n".join(section(path, file.text) for path, file in files if file and not file.binary)


def api_summary(tree: Tree, near: Sequence[str]) -> str:
    """The public signatures and docstrings of the Python modules, the nearest first."""
    parts, size = [], 0
    for path in _by_nearness(tree, near):
        rows = []
        for one in definitions(parse(path, tree.read(path))).values():
            private = any(n.startswith("_") and n != "__init__" for n in one.name.split("."))
            if not private and isinstance(one.node, Function | ast.ClassDef):
                indent = "    " * one.name.count(".")
                rows += [indent + line for line in f"{one.signature}:".split("\n")]
                rows += [f'{indent}    """{one.summary}"""'] if one.summary else []
        part = section(path, "\n".join(rows)) if rows else ""
        if (size := size + len(part)) > MOST_SUMMARY:
            break
        parts += [part] if part else []
    return "\n".join(parts)


def padding(tree: Tree, avoid: Sequence[str], characters: int) -> str:
    """Up to so much real code from other files. A longer padding starts with the shorter."""
    parts = []
    for path in _by_nearness(tree, avoid) if characters > 0 else ():
        if path not in avoid and (file := tree.read(path)) and not file.binary:
            text = file.text[:characters]
            parts.append(section(path, text.rpartition("\n")[0] or text))
            if (characters := characters - len(parts[-1])) <= 0:
                break
    return "\n".join(parts)


def own_code(tree: Tree) -> list[str]:
    """The project's source files, less tests and installed packages."""
    theirs = installed_paths(paths := tree.paths())
    return [path for path in paths if is_source(path) and not is_test(path) and path not in theirs]


def _by_nearness(tree: Tree, near: Sequence[str]) -> list[str]:
    def shared(path: str) -> int:
        steps = (posixpath.commonprefix([path.split("/"), other.split("/")]) for other in near)
        return max(map(len, steps), default=0)

    return sorted(own_code(tree), key=lambda path: -shared(path))
