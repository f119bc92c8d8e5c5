"""The packages of a monorepo and which of them use which, as their manifests tell."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from editgate.change import Files
from editgate.patterns import literal, under
from editgate.workspace import Tree

_NOT_THE_PRODUCT = frozenset(
    "node_modules vendor third_party fixtures __fixtures__ testdata test tests __tests__ "  # noqa: SIM905
    "example examples template templates docs doc".split()
)
_OUTWARD = re.compile(r"""["'](?:file:|link:)?(\.\./[^"'*\n]*)""")
_MOST_MANIFEST = 2**20


@dataclass(frozen=True)
class Manifest:
    """A kind of file that makes its folder a package."""

    name: str
    parse: Callable[[str], object]
    describe: Callable[[dict[str, Any]], tuple[object, Iterable[str]]]  # its name; those it uses
    beside: tuple[str, ...] = ()  # other files in which it may refer to `../` paths


@dataclass(frozen=True)
class Package:
    manifest: str
    name: str = ""
    uses: frozenset[str] = frozenset()  # the names that it depends on
    reaches: frozenset[str] = frozenset()  # paths outside it that its settings mention
    data: dict[str, Any] = field(default_factory=dict, compare=False)

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.manifest)

    @property
    def kind(self) -> str:
        return posixpath.basename(self.manifest)

    def depends_on(self, other: "Package") -> bool:
        if other == self:
            return False
        named = other.kind == self.kind and other.name in self.uses
        return named or bool(other.folder and any(under(other.folder, p) for p in self.reaches))


def upwards(folder: str) -> list[str]:
    """A folder and those above it, down to the root's empty name."""
    path = PurePosixPath(folder)
    return [str(part) if part.parts else "" for part in (path, *path.parents)]


def incidental(path: str) -> bool:
    """Whether a manifest lies among samples or fixtures, whose tools are seldom installed."""
    return not _NOT_THE_PRODUCT.isdisjoint(path.split("/")[:-1])


def pattern(folder: str, name: str = "**") -> str:
    """A policy's pattern for files in exactly this folder."""
    return "/" + posixpath.join(literal(folder), name)


def text(tree: Files, folder: str, name: str) -> str:
    file = tree.read(posixpath.join(folder, name))
    return file.text if file and len(file.data) <= _MOST_MANIFEST else ""


def table(data: object, *keys: str) -> dict[str, Any]:
    """A nested table of a manifest; empty if it is missing or something else."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def strings(data: object) -> Iterator[str]:
    """All the text values in part of a manifest."""
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from strings(item)


def packages(tree: Tree, paths: Iterable[str], *manifests: Manifest) -> list[Package]:
    """The packages with these manifests, outermost first."""
    kinds = {manifest.name: manifest for manifest in manifests}
    found = [p for p in paths if p.rpartition("/")[2] in kinds and "node_modules/" not in p]
    found.sort(key=lambda path: (path.count("/"), path))
    return [_read(tree, path, kinds[posixpath.basename(path)]) for path in found]


def consumers(known: Sequence[Package], changed: Sequence[str]) -> list[Package]:
    """The packages that use, directly or not, something that has changed."""
    touched = {package for path in changed for package in owners(known, path)}
    found = {p for p in known if any(under(far, path) for far in p.reaches for path in changed)}
    pending = [*touched, *found]
    while pending:
        used = pending.pop()
        users = {package for package in known if package.depends_on(used)} - found
        found |= users
        pending += users
    return [package for package in known if package in found]


def owners(known: Sequence[Package], path: str) -> list[Package]:
    """The innermost package of each kind that holds this path."""
    return list({p.kind: p for p in known if under(p.folder, path)}.values())


def _read(tree: Tree, path: str, manifest: Manifest) -> Package:
    folder = posixpath.dirname(path)
    source = text(tree, folder, manifest.name)
    try:
        data = table(manifest.parse(source))
    except (ValueError, SyntaxError, RecursionError):
        data = {}  # the package's own tools will say what is wrong
    name, uses = manifest.describe(data)
    source += "".join(text(tree, folder, other) for other in manifest.beside)
    far = (posixpath.normpath(posixpath.join(folder, to)) for to in _OUTWARD.findall(source))
    reaches = frozenset(to for to in far if to.split("/")[0] not in (".", ".."))
    return Package(path, name if isinstance(name, str) else "", frozenset(uses), reaches, data)
