"""Git objects. New ones go to a folder of editgate's, which `git gc` never sees."""

import hashlib
import os
import re
import subprocess
import threading
import time
import weakref
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from editgate.workspace import disk
from editgate.workspace.git import Git, GitError, split

FOLDER = 0o40000
SUBMODULE = 0o160000
_KEPT_ROWS = 8192
_KEPT_SECONDS = 30 * 86400


class MissingObject(GitError):
    """What editgate remembers may rest on a commit that has been dropped and pruned since."""


class TreeEntry(NamedTuple):
    mode: int
    oid: str


class Objects:
    """Reads through one git process and writes with none: a process costs more than an edit."""

    def __init__(self, git: Git, folder: Path, algorithm: str) -> None:
        self._git = git
        self._folder = folder
        self._algorithm = algorithm
        self._entry = re.compile(rb"(\d+) ([^\0]+)\0(.{%d})" % (len(self._hash(b"")) // 2), re.S)
        self._lock = threading.Lock()
        self._reader: subprocess.Popen[bytes] | None = None
        self.listing = lru_cache(maxsize=4096)(self._listing)
        self.modes = lru_cache(maxsize=2)(self._modes)

    def read(self, name: str) -> tuple[str, bytes]:
        """The id and content of whatever git calls `name`. Raises KeyError if there is none."""
        if "\n" in name:
            raise KeyError(name)
        if own := self._own(name):
            return own
        with self._lock:
            if self._reader is None or self._reader.poll() is not None:
                self._reader = self._git.start("cat-file", "--batch")
                self._stop = weakref.finalize(self, _stop, self._reader)
            assert self._reader.stdin and self._reader.stdout
            try:
                self._reader.stdin.write(os.fsencode(name) + b"\n")
                self._reader.stdin.flush()
                header = self._reader.stdout.readline().split()
                if header and header[-1].isdigit():
                    return header[0].decode(), self._reader.stdout.read(int(header[2]) + 1)[:-1]
            except BaseException:
                self._stop()  # or the next reader would get the rest of this answer
                raise
        raise KeyError(name)

    def _own(self, name: str) -> tuple[str, bytes] | None:
        """One that was written here, and is asked for by its id. Waking git takes far longer."""
        if named := re.fullmatch(r"([0-9a-f]{40,64})(\^\{tree\})?", name):
            with suppress(OSError, zlib.error), open(self._path(named[1]), "rb") as file:
                header, _, data = zlib.decompress(file.read()).partition(b"\0")
                if header.startswith(b"tree" if named[2] else b""):
                    return named[1], data
        return None

    def _path(self, oid: str) -> str:
        return f"{self._folder}/{oid[:2]}/{oid[2:]}"

    def content(self, oid: str) -> bytes:
        try:
            return self.read(oid)[1]
        except KeyError:
            raise MissingObject(f"The git object {oid} is missing.") from None

    def _listing(self, oid: str) -> Mapping[str, TreeEntry]:
        return dict(map(_parsed, self._entry.findall(self.content(oid))))

    def _modes(self, tree: str) -> Mapping[str, int]:
        """Of every file in a tree, by its path."""
        rows = (row.split("\t", 1) for row in split(self._git("ls-tree", "-rz", tree)))
        return {path: int(about[:6], 8) for about, path in rows}

    def find(self, tree: str, path: str) -> TreeEntry | None:
        entry: TreeEntry | None = TreeEntry(FOLDER, tree)
        for name in filter(None, path.split("/")):
            entry = self.listing(entry.oid).get(name) if entry and entry.mode == FOLDER else None
        return entry

    def differences(self, old: str | None, new: str | None, prefix: str = "") -> Iterator[str]:
        """The files at which two trees differ."""
        sides = [self.listing(tree) if tree else {} for tree in (old, new)]
        for name in {name for name, _ in sides[0].items() ^ sides[1].items()}:
            entries = [side.get(name) for side in sides]
            if any(entry and entry.mode != FOLDER for entry in entries):
                yield prefix + name
            first, second = (e.oid if e and e.mode == FOLDER else None for e in entries)
            if first or second:
                yield from self.differences(first, second, f"{prefix}{name}/")

    def _hash(self, data: bytes) -> str:
        return hashlib.new(self._algorithm, data, usedforsecurity=False).hexdigest()

    def write(self, kind: bytes, data: bytes) -> str:
        raw = b"%s %d\0%s" % (kind, len(data), data)
        oid = self._hash(raw)
        path = Path(self._path(oid))
        try:
            os.utime(path)
        except FileNotFoundError:
            disk.publish(path, zlib.compress(raw, 1))
        return oid

    def edit(self, tree: str | None, entries: Mapping[str, TreeEntry | None]) -> str:
        """A tree like `tree`, but with these paths set or removed."""
        listing = dict(self.listing(tree)) if tree else {}
        below: dict[str, dict[str, TreeEntry | None]] = {}
        for path, entry in entries.items():
            name, slash, rest = path.partition("/")
            if slash:
                below.setdefault(name, {})[rest] = entry
            elif entry:
                listing[name] = entry
            elif name in listing and listing[name].mode != FOLDER:
                del listing[name]
        for name, inner in below.items():
            old = listing.get(name)
            if old and old.mode != FOLDER and not any(inner.values()):
                continue  # a file has taken the folder's place
            oid = self.edit(old.oid if old and old.mode == FOLDER else None, inner)
            listing[name] = TreeEntry(FOLDER, oid)
            if oid == self._hash(b"tree 0\0"):
                del listing[name]
        return self.write(b"tree", b"".join(row for _, row in sorted(map(_row, listing.items()))))

    def prune(self) -> None:
        """Forget snapshots that nothing has used for a month. Looks at most once a day."""
        now, marker = time.time(), self._folder / "pruned"
        if marker.exists() and now - marker.stat().st_mtime < 86400:
            return
        with suppress(FileNotFoundError):  # `clean` has just done more than this
            marker.touch()
            for path in self._folder.glob("??/*"):
                if now - path.stat().st_mtime > _KEPT_SECONDS:
                    disk.remove(path)

    def close(self) -> None:
        with self._lock:
            if self._reader:
                self._stop()


# One version of a folder has nearly all its rows in common with the last.
@lru_cache(maxsize=_KEPT_ROWS)
def _parsed(row: tuple[bytes, bytes, bytes]) -> tuple[str, TreeEntry]:
    mode, name, oid = row
    return os.fsdecode(name), TreeEntry(int(mode, 8), oid.hex())


@lru_cache(maxsize=_KEPT_ROWS)
def _row(item: tuple[str, TreeEntry]) -> tuple[bytes, bytes]:
    """What git sorts an entry by, and how it writes it."""
    name, (mode, oid) = os.fsencode(item[0]), item[1]
    return name + b"/" * (mode == FOLDER), b"%o %s\0%s" % (mode, name, bytes.fromhex(oid))


def _stop(reader: subprocess.Popen[bytes]) -> None:
    with reader:
        reader.kill()
