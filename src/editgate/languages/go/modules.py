"""Which Go modules a tree has, and which of them share a workspace."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from editgate.change import Files
from editgate.languages.packages import Manifest, incidental, packages, pattern, text, upwards
from editgate.policy.checks import CheckSpec
from editgate.workspace import Tree

IGNORED_BY_GO = r"(^|/)([_.][^/]*|testdata|vendor)/"


def _directives(source: str) -> dict[str, list[str]]:
    """The first word of each entry in a go.mod or go.work, by its verb."""
    found: dict[str, list[str]] = {}
    bare = re.sub(r"//.*", "", source)
    for verb, block, line in re.findall(r"(?m)^\s*(\w+)\s*(?:\(([^)]*)\)|(.*))", bare):
        rows = (row.split() for row in (block or line).splitlines())
        found.setdefault(verb, []).extend(row[0].strip('"`') for row in rows if row)
    return found


GO_MOD = Manifest(
    "go.mod", _directives, lambda data: ("".join(data.get("module", ())), data.get("require", ()))
)


def module_name(tree: Files, folder: str) -> str:
    return "".join(_directives(text(tree, folder, "go.mod")).get("module", ()))


def import_path(tree: Tree, folder: str) -> str:
    for root in upwards(folder):
        if module := module_name(tree, root):
            return posixpath.normpath(f"{module}/{folder.removeprefix(root)}")
    return folder


def is_of_module(tree: Tree, path: str, folder: str) -> bool:
    """Whether the module in this folder builds the file. One within it has checks of its own."""
    roots = (up for up in upwards(posixpath.dirname(path)) if not up or module_name(tree, up))
    return next(roots) == folder and not re.search(IGNORED_BY_GO, path)


def workspace(tree: Tree, folder: str) -> tuple[str, list[str]] | None:
    """The folder of the nearest go.work and those of its modules, if this module is among them."""
    for root in upwards(folder):
        if source := text(tree, root, "go.work"):
            used = (
                posixpath.normpath(f"/{root}/{use}") for use in _directives(source).get("use", ())
            )
            members = [member.lstrip("/") for member in used]
            return (root, members) if folder in members else None
    return None


def detect(tree: Tree, paths: Sequence[str]) -> Iterator[CheckSpec]:
    scopes: dict[str, tuple[str, ...]] = {}
    for module in packages(tree, paths, GO_MOD):
        if shared := workspace(tree, module.folder):
            # Within a workspace, a module may import another without requiring it.
            root, members = shared
            scopes[module.folder] = (
                () if "" in members else (*map(pattern, members), pattern(root, "go.work*"))
            )
        elif not (incidental(module.manifest) or re.search(IGNORED_BY_GO, module.manifest)):
            scopes[module.folder] = (pattern(module.folder),) if module.folder else ()
    if scopes:
        yield CheckSpec(use="go-syntax")
    for use in ("go-build", "go-other-builds", "go-vet", "go-test"):
        yield from (CheckSpec(use=use, cwd=folder, paths=scope) for folder, scope in scopes.items())
