"""A change: an edit resolved against a base, as paths, bytes and modes."""

import base64
import hashlib
import io
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, Self

REGULAR = 0o100644
EXECUTABLE = 0o100755
SYMLINK = 0o120000

_RENAME_SIMILARITY = 0.5  # git's own threshold
_RENAME_PAIRS = 10_000
_CONTEXT = 3
_UNSEEN = (
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ud800-\udfff"
    r"\ufeff\U000e0000-\U000e007f]"
)


@dataclass(frozen=True)
class File:
    """A file's content and git mode. A symlink's content is its target."""

    data: bytes
    mode: int = REGULAR

    @property
    def text(self) -> str:
        """For reading only: bytes that are not UTF-8 do not survive."""
        return self.data.decode("utf-8-sig", "replace")

    @property
    def binary(self) -> bool:
        return b"\0" in self.data[:8000]

    @cached_property
    def lines(self) -> list[bytes]:
        """Split on LF only, with the endings kept."""
        return io.BytesIO(self.data).readlines()


class Files(Protocol):
    """The files that an edit is resolved against. Paths are relative, with forward slashes."""

    @property
    def root(self) -> Path:
        """The repository, to which absolute paths in an edit refer."""

    def read(self, path: str) -> File | None:
        """The file or symlink at exactly this path; links are not followed."""

    def is_dir(self, path: str) -> bool: ...


@dataclass(frozen=True)
class FileChange:
    path: str
    before: File | None
    after: File | None

    @cached_property
    def spans(self) -> list[tuple[range, range]]:
        """Each run of lines that differs: old and new line indexes, counted from zero."""
        from rapidfuzz.distance import Indel

        spans: list[tuple[range, range]] = []
        for op in Indel.opcodes(_lines(self.before), _lines(self.after)):
            if op.tag == "equal":
                continue
            old, new = op.src_start, op.dest_start
            if spans and (spans[-1][0].stop, spans[-1][1].stop) == (old, new):
                old, new = (side.start for side in spans.pop())
            spans.append((range(old, op.src_end), range(new, op.dest_end)))
        return spans

    @property
    def added(self) -> dict[int, str]:
        """The new lines, by line number."""
        lines = _lines(self.after)
        return {n + 1: _shown(lines[n]) for _, new in self.spans for n in new}

    @property
    def removed(self) -> dict[int, str]:
        """The lines that are gone, by their old line number."""
        lines = _lines(self.before)
        return {n + 1: _shown(lines[n]) for old, _ in self.spans for n in old}

    def diff(self) -> str:
        """A unified diff for people and models. `Tree.patch_to` gives a lossless one."""
        before, after = self.before, self.after
        out = [f"diff --git a/{self.path} b/{self.path}"]
        if before and after:
            if before.mode != after.mode:
                out += [f"old mode {before.mode:o}", f"new mode {after.mode:o}"]
        elif only := before or after:
            out.append(f"{'new' if after else 'deleted'} file mode {only.mode:o}")
        old = f"a/{self.path}" if before else "/dev/null"
        new = f"b/{self.path}" if after else "/dev/null"
        if any(file and file.binary for file in (before, after)):
            out.append(f"Binary files {old} and {new} differ")
        elif self.spans:
            out += [f"--- {old}", f"+++ {new}", *self._hunks()]
        return "\n".join(out) + "\n"

    def _hunks(self) -> Iterator[str]:
        before, after = _lines(self.before), _lines(self.after)
        groups: list[list[tuple[range, range]]] = []
        for span in self.spans:
            if groups and span[0].start - groups[-1][-1][0].stop <= 2 * _CONTEXT:
                groups[-1].append(span)
            else:
                groups.append([span])
        for group in groups:
            lead = min(_CONTEXT, group[0][0].start)
            tail = min(_CONTEXT, len(before) - group[-1][0].stop)
            old, new = (range(group[0][i].start - lead, group[-1][i].stop + tail) for i in (0, 1))
            yield f"@@ -{old.start + bool(old)},{len(old)} +{new.start + bool(new)},{len(new)} @@"
            at = old.start
            for gone, came in group:
                yield from _marked(" ", before[at : gone.start])
                yield from _marked("-", before[gone.start : gone.stop])
                yield from _marked("+", after[came.start : came.stop])
                at = gone.stop
            yield from _marked(" ", before[at : old.stop])


@dataclass(frozen=True)
class Change:
    """Files that differ, sorted by path. A rename is a removal and an addition."""

    files: tuple[FileChange, ...] = ()

    @classmethod
    def between(cls, before: Mapping[str, File | None], after: Mapping[str, File | None]) -> Self:
        """The paths of `after` at which it differs from `before`."""
        files = (FileChange(path, before.get(path), after[path]) for path in sorted(after))
        return cls(tuple(file for file in files if file.before != file.after))

    def __iter__(self) -> Iterator[FileChange]:
        return iter(self.files)

    def __len__(self) -> int:
        return len(self.files)

    @property
    def paths(self) -> list[str]:
        return [file.path for file in self.files]

    @property
    def before(self) -> dict[str, File | None]:
        return {file.path: file.before for file in self.files}

    @property
    def after(self) -> dict[str, File | None]:
        return {file.path: file.after for file in self.files}

    @property
    def changed_lines(self) -> int:
        return sum(len(old) + len(new) for file in self.files for old, new in file.spans)

    @cached_property
    def renames(self) -> dict[str, str]:
        """New path to old path, for removed and added files that are mostly alike."""
        gone = {f.path: f.before for f in self.files if f.before and not f.after}
        came = {f.path: f.after for f in self.files if f.after and not f.before}
        by_content = {file.data: path for path, file in gone.items()}
        found = {p: by_content.pop(f.data) for p, f in came.items() if f.data in by_content}
        sources, targets = set(gone) - set(found.values()), set(came) - set(found)
        if 0 < len(sources) * len(targets) <= _RENAME_PAIRS:
            from rapidfuzz.distance.Indel import normalized_similarity as alike

            pairs = [(alike(gone[s].lines, came[t].lines), s, t) for s in sources for t in targets]
            for score, source, target in sorted(pairs, reverse=True):
                if score >= _RENAME_SIMILARITY and source in sources and target not in found:
                    found[target] = source
                    sources.remove(source)
        return found

    @cached_property
    def digest(self) -> str:
        """Identifies this exact change, on these exact files."""
        return hashlib.sha256(json.dumps(self.to_json()).encode()).hexdigest()

    def then(self, later: "Change") -> "Change":
        """This change followed by `later`, as one."""
        return Change.between(later.before | self.before, self.after | later.after)

    def reversed(self) -> "Change":
        return Change.between(self.after, self.before)

    def diff(self) -> str:
        return "".join(file.diff() for file in self.files)

    def to_json(self) -> list[dict[str, Any]]:
        """A lossless form."""

        def dump(file: File | None) -> dict[str, Any] | None:
            if file is None:
                return None
            return {"base64": base64.b64encode(file.data).decode(), "mode": file.mode}

        return [{"path": f.path, "before": dump(f.before), "after": dump(f.after)} for f in self]

    @classmethod
    def from_json(cls, rows: list[dict[str, Any]]) -> Self:
        def load(file: dict[str, Any] | None) -> File | None:
            return File(base64.b64decode(file["base64"]), file["mode"]) if file else None

        return cls(tuple(FileChange(r["path"], load(r["before"]), load(r["after"])) for r in rows))


def spelt_out(text: str) -> str:
    """Text with escapes for all that could disguise a change or steer a terminal."""
    return re.sub(_UNSEEN, lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def _lines(file: File | None) -> list[bytes]:
    return file.lines if file and not file.binary else []


def _shown(line: bytes) -> str:
    return line.decode(errors="replace").rstrip("\r\n")


def _marked(mark: str, lines: list[bytes]) -> Iterator[str]:
    for line in lines:
        yield mark + line.decode(errors="replace").removesuffix("\n")
        if not line.endswith(b"\n"):
            yield "\\ No newline at end of file"
