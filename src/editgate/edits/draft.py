"""An in-memory copy of the files that an edit changes, with checks on its paths."""

import os
import posixpath
import re
from pathlib import PurePosixPath

from editgate.change import SYMLINK, Change, File, Files
from editgate.edits import encodings
from editgate.edits.limits import MAX_EDIT_FILES, too_large
from editgate.edits.refusals import missing_file
from editgate.edits.text import Text, decode, encode
from editgate.errors import EditError

_MAX_LINKS = 40
_MAX_NAME = 255
_MAX_PATH = 4096
# Also the spellings that macOS and Windows take for it.
_GIT_FOLDER = re.compile(r"(\.git|git~1)[. ]*(:.*)?", re.I)
_INVISIBLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_ELSEWHERE = re.compile(r"~/|[A-Za-z]:/|\w+://")


class Draft:
    def __init__(self, files: Files, folder: str = "") -> None:
        self.files = files
        self.folder = folder
        self.leaving: set[str] = set()  # a link that the edit removes leads nowhere
        self._utf8: dict[str, bool] = {}
        self._before: dict[str, File | None] = {}
        self._after: dict[str, File | None] = {}
        self._open: dict[str, tuple[Text, int]] = {}  # split into lines, with their mode

    def original(self, path: str) -> File | None:
        if path not in self._before:
            self._before[path] = self.files.read(path)
        return self._before[path]

    def read(self, path: str) -> File | None:
        if path in self._open:
            text, mode = self._open[path]
            self.write(path, File(encode(text.render()), mode))
        return self._after[path] if path in self._after else self.original(path)

    def need(self, path: str) -> File:
        if file := self.read(path):
            return file
        raise missing_file(path)

    def write(self, path: str, file: File | None) -> None:
        self.original(path)
        self._open.pop(path, None)
        self._after[path] = file
        if len(self._after) > MAX_EDIT_FILES:
            raise too_large(f"{MAX_EDIT_FILES:,} files")

    def text(self, path: str) -> Text:
        """The file's lines, to be changed in place."""
        if path not in self._open:
            file = self.need(path)
            if wide := encodings.wide_encoding(file.data):
                message = f"{path} is {wide}, so it needs a program that keeps its encoding."
                raise EditError("malformed", message, path)
            self.write(path, file)
            self._open[path] = Text(path, decode(file.data)), file.mode
        return self._open[path][0]

    def is_utf8(self, path: str) -> bool:
        if path not in self._utf8:
            file = self.original(path)
            self._utf8[path] = not file or encodings.is_utf8(file.data)
        return self._utf8[path]

    def kind(self, name: str) -> str:
        """Whether a name is a "file" or a "folder" of the repository; empty if neither."""
        try:
            path = self.resolve(name)
        except EditError:
            return ""
        return "file" if self.original(path) else "folder" if self.files.is_dir(path) else ""

    def resolve(self, name: str, follow: bool = True, through_new_links: bool = True) -> str:
        """The repository path that `name` leads to. `follow` is about a link at its very end."""
        if not name.strip() or re.search(r"[\0\n\r]", name) or len(name) > _MAX_PATH:
            raise EditError("malformed", f"{name[:80]!r} is not a file's path.")
        if "\\" in name and not self.files.read(name):
            name = name.replace("\\", "/")
        if _ELSEWHERE.match(name):
            raise _outside(name)
        pending = self._parts(posixpath.join(self.folder, name), name)[::-1]
        parts: list[str] = []
        links = 0
        while pending:
            part = pending.pop()
            if part == "..":
                if not parts:
                    raise _outside(name)
                parts.pop()
                continue
            _check_name(part, name)
            path = "/".join([*parts, part])
            edited = path in self._after and through_new_links
            file = self._after[path] if edited else self.original(path)
            if pending and not edited and path in self.leaving:
                file = None
            if not (file and file.mode == SYMLINK and (pending or follow)):
                parts.append(part)
                continue
            links += 1
            if links > _MAX_LINKS:
                raise EditError("unsafe-path", f"{name} is a loop of symbolic links.", name)
            target = decode(file.data)
            parts = [] if target.startswith("/") else parts
            pending += self._parts(target, name)[::-1]
        if not parts or name.endswith("/"):
            raise EditError("malformed", f"{name} is a folder, not a file.", name)
        return "/".join(parts)

    def _parts(self, path: str, name: str) -> list[str]:
        pure = PurePosixPath(path)
        if not pure.is_absolute():
            return list(pure.parts)
        if pure.is_relative_to(self.files.root):
            return list(pure.relative_to(self.files.root).parts)
        root = os.path.realpath(self.files.root)  # as /tmp is /private/tmp on macOS
        for parent in reversed(pure.parents):
            if os.path.realpath(encode(str(parent))) == os.fsencode(root):
                return list(pure.relative_to(parent).parts)
        raise _outside(name)

    def change(self) -> Change:
        for path in list(self._open):
            self.read(path)
        for path, file in self._after.items():
            if file and not self._before[path]:
                self._check_no_clash(path)
            if file and file.mode == SYMLINK and file != self._before[path]:
                self._check_link(path)
        return Change.between(self._before, self._after)

    def _check_link(self, path: str) -> None:
        try:
            self.resolve(f"{self.files.root}/{path}")
        except EditError as error:
            if error.code == "unsafe-path":
                message = f"The link {path} would lead outside the repository's files."
                raise EditError("unsafe-path", message, path) from None

    def _check_no_clash(self, path: str) -> None:
        """A name cannot be both a file and a folder."""
        parent = path
        while parent := posixpath.dirname(parent):
            if self.read(parent):
                raise EditError("exists", f"{parent} is a file, so it cannot hold {path}.", path)
        if self.files.is_dir(path):
            inside = [p for p in getattr(self.files, "paths", list)() if p.startswith(path + "/")]
            if not inside or any(self.read(p) for p in inside):
                raise EditError("exists", f"{path} is a folder.", path)


def _check_name(part: str, name: str) -> None:
    if _GIT_FOLDER.fullmatch(_INVISIBLE.sub("", part)):
        raise EditError("unsafe-path", f"{name} is inside git's own folder.", name)
    if len(encode(part)) > _MAX_NAME:
        raise EditError("malformed", f"The name {part[:40]}... is too long for a file.")


def _outside(name: str) -> EditError:
    return EditError("unsafe-path", f"{name} leads outside the repository.", name)
