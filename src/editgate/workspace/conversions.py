"""Between a blob and its bytes on disk, where `autocrlf` or a filter makes the two differ."""

from collections.abc import Iterable
from enum import IntEnum
from functools import cached_property

from editgate.change import SYMLINK, File
from editgate.workspace import disk
from editgate.workspace.git import Git, join, split
from editgate.workspace.objects import SUBMODULE, Objects, TreeEntry

_FILTERS = ("filter", "ident", "working-tree-encoding")


class _Kind(IntEnum):
    NONE = 0
    TO_LF = 1  # only on the way into git
    CRLF = 2
    FILTER = 3


class Conversions:
    def __init__(self, git: Git, objects: Objects) -> None:
        self._git = git
        self._objects = objects
        self._kinds: dict[str, _Kind] = {}

    def forget(self) -> None:
        """For when `.gitattributes` may have changed."""
        self._kinds = {}

    @cached_property
    def _default(self) -> _Kind:
        value = self._git("config", "--type=bool-or-str", "core.autocrlf", ok=(0, 1)).strip()
        return {b"true": _Kind.CRLF, b"input": _Kind.TO_LF}.get(value, _Kind.NONE)

    def learn(self, paths: Iterable[str]) -> dict[str, _Kind]:
        """Ask about many paths with one process."""
        kinds = self._kinds
        if new := dict.fromkeys((path for path in paths if path not in kinds), _Kind.NONE):
            fields = split(self._git("check-attr", "--all", "--stdin", "-z", stdin=join(new)))
            for path, name, value in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
                if value != "unset" and name in (*_FILTERS, "text", "eol"):
                    kind = _Kind.CRLF if value == "crlf" else _Kind.TO_LF
                    new[path] = max(new[path], _Kind.FILTER if name in _FILTERS else kind)
            kinds.update({path: max(kind, self._default) for path, kind in new.items()})
        return kinds

    def load(self, path: str, entry: TreeEntry) -> File:
        """The file as it is on disk if it is still this blob, else as git would check it out."""
        if entry.mode == SUBMODULE:
            return File(entry.oid.encode(), SUBMODULE)
        blob = File(self._objects.content(entry.oid), entry.mode)
        found = disk.read(self._git.cwd, path)
        if entry.mode == SYMLINK or (found and found.data == blob.data):
            return blob
        kind = self.learn([path])[path]
        if kind and found and self.store(path, found).oid == entry.oid:
            return File(found.data, entry.mode)
        # A file that has since been edited still shows which line endings it had on disk.
        kept_lf = found is not None and b"\n" in found.data and b"\r\n" not in found.data
        if kind == _Kind.FILTER or (kind == _Kind.CRLF and not kept_lf):
            return File(self._git("cat-file", "--filters", f"--path={path}", entry.oid), entry.mode)
        return blob

    def store(self, path: str, file: File) -> TreeEntry:
        if file.mode == SUBMODULE:
            return TreeEntry(SUBMODULE, file.data.decode())
        kind = _Kind.NONE if file.mode == SYMLINK else self.learn([path])[path]
        if kind == _Kind.FILTER or (kind and b"\r" in file.data):
            args = ("-c", "core.safecrlf=false", "hash-object", "-w", "--stdin", f"--path={path}")
            return TreeEntry(file.mode, self._git.line(*args, stdin=file.data))
        return TreeEntry(file.mode, self._objects.write(b"blob", file.data))
