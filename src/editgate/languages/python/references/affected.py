"""Which definitions a change takes away or reshapes, and which files may have used them."""

import ast
import re
from collections import Counter
from dataclasses import dataclass, field

from editgate.change import FileChange
from editgate.checks.context import CheckContext
from editgate.checks.diffs import through_renames
from editgate.languages.python import nodes as py
from editgate.languages.python.references.layout import module_of
from editgate.languages.syntax import WORD
from editgate.workspace import Tree
from editgate.workspace.git import split

_MAY_DEFINE = re.compile(r"\b(def|class|import)\b|^\s*@|^\s*[\w.*, ]+\s*(:|=(?!=)|,?$)")
_SHOWS_OUTSIDE = re.compile(r"\b(import|global)\b")
_SHAPE = re.compile(rf"{WORD.pattern}|[,(|*[]|:=")


@dataclass
class Affected:
    edited: list[str] = field(default_factory=list)  # files that may refer to something new
    lost: set[str] = field(default_factory=set)  # names, of modules too
    lost_members: set[str] = field(default_factory=set)  # those of them that a class had
    reshaped: set[str] = field(default_factory=set)  # called in another way than before
    reshaped_methods: dict[str, str] = field(default_factory=dict)  # each with its file
    # By file, the lines of the one function that has changed, if no other code can tell.
    bodies: dict[str, range] = field(default_factory=dict)
    users: list[str] = field(default_factory=list)  # files that spell any of these

    @classmethod
    def by(cls, context: CheckContext) -> "Affected":
        found = cls()
        for file in through_renames(context.change):
            if file.path.endswith(".py") and file.after and _may_refer(file):
                found.edited.append(file.path)
        files = [file for file in context.change if file.path.endswith((".py", ".pyi"))]
        bodies = {file.path: lines for file in files if (lines := _one_body(context, file))}
        if len(bodies) == len(files):
            found.bodies = bodies
        for file in files:
            if file.path.endswith(".py") and file.before and file.path not in bodies:
                found._compare(context.base, file)
        found.users = spelling(context.head, found.lost | found.reshaped)
        return found

    def _compare(self, base: Tree, file: FileChange) -> None:
        lines = (*file.removed.values(), *file.added.values())
        if file.after and not any(map(_MAY_DEFINE.search, lines)):
            return
        if not file.after:
            self.lost.add(module_of(base, file.path)[1].rpartition(".")[2])
        old, new = (_definitions(module, "") for module in py.modules(file))
        for (owner, name), shape in old.items():
            if (owner, name) not in new:
                self.lost.add(name)
                self.lost_members.update([name] if owner else ())
            elif not _serves_old_callers(shape, new[owner, name]):
                self.reshaped.add(owner if name in ("__init__", "__new__") else name)
                if owner and not name.startswith("__"):
                    self.reshaped_methods[name] = file.path
        self.lost = {name for name in self.lost if not name.startswith(("__", "test_"))}
        self.lost_members &= self.lost


def spelling(tree: Tree, names: set[str], files: str = "*.py") -> list[str]:
    """The files that have any of these as a whole word."""
    if not names:
        return []
    wanted = "\n".join(names).encode()
    rows = tree.repo.git("grep", "-lzIwF", "-f", "-", tree.id, "--", files, stdin=wanted, ok=(0, 1))
    return [row.partition(":")[2] for row in split(rows)]


def _one_body(context: CheckContext, file: FileChange) -> range | None:
    """Without the warm runner's outlines, telling costs more than it saves."""
    if not (context.resources.warm and file.before and file.after):
        return None
    from editgate.languages.python.warm.difference import within_one_function

    lines = (*file.removed.values(), *file.added.values())
    if any(map(_SHOWS_OUTSIDE.search, lines)):
        return None
    if not (difference := within_one_function(file.before.data, file.after.data)):
        return None
    (function,) = difference.edited
    # What a method stores is known to other code, and may come from any of its lines.
    local = not any(py.stores_an_attribute(one.node) for one in (function, *difference.changed))
    return range(function.start, function.end + 1) if local else None


def _may_refer(file: FileChange) -> bool:
    """An edit to numbers and operators alone cannot, and is told without parsing."""
    old, new = (
        _SHAPE.findall("\n".join(x for x in lines.values() if not x.lstrip().startswith("#")))
        for lines in (file.removed, file.added)
    )
    return Counter(old) != Counter(new)


@dataclass
class _Signature:
    kind: object  # whether it is a coroutine function, and its decorators
    positional: list[str]
    by_name: set[str]
    required: set[str]
    open_ended: set[str]

    @classmethod
    def of(cls, node: py.Function) -> "_Signature":
        a = node.args
        positional = [one.arg for one in (*a.posonlyargs, *a.args)]
        required = {*positional[: len(positional) - len(a.defaults)]}
        required |= {k.arg for k, d in zip(a.kwonlyargs, a.kw_defaults, strict=True) if not d}
        kind = type(node), [*map(py.last_name, node.decorator_list)]
        stars = {mark for mark, there in (("*", a.vararg), ("**", a.kwarg)) if there}
        return cls(kind, positional, {k.arg for k in (*a.args, *a.kwonlyargs)}, required, stars)


def _serves_old_callers(old: object, new: object) -> bool:
    """A new optional parameter strands nobody, and a common name has very many callers to ask."""
    if not (isinstance(old, _Signature) and isinstance(new, _Signature)):
        return old == new
    # A new one after the others would take what went to `*args`, perhaps twice over.
    kept = new.positional if "*" in old.open_ended else new.positional[: len(old.positional)]
    return (
        (old.kind, old.positional) == (new.kind, kept)
        and old.by_name <= new.by_name
        and old.open_ended <= new.open_ended
        and old.required >= new.required
    )


def _definitions(scope: ast.AST, owner: str) -> dict[tuple[str, str], object]:
    """By class and name, each with all that its callers depend on."""
    found: dict[tuple[str, str], object] = {}
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, py.Function):
            found[owner, node.name] = _Signature.of(node)
            stored = (n for n in ast.walk(node) if isinstance(getattr(n, "ctx", 0), ast.Store))
            for target in stored if owner else ():
                if isinstance(target, ast.Attribute) and py.last_name(target.value) == "self":
                    found.setdefault((owner, target.attr), "")
        elif isinstance(node, ast.ClassDef):
            fields = (n for n in node.body if isinstance(n, ast.AnnAssign))
            made_from = [(py.last_name(n.target), n.value is None) for n in fields]
            found[owner, node.name] = repr((made_from, [*map(ast.unparse, node.bases)]))
            found |= _definitions(node, node.name)
        elif isinstance(node, ast.alias):
            found[owner, node.asname or node.name.partition(".")[0]] = ""
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            found[owner, node.id] = ""
        elif not isinstance(node, ast.expr) or isinstance(node, ast.Tuple):
            found |= _definitions(node, owner)
    return found
