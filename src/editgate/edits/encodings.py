"""Refuses text that would change a file's encoding, or lose the characters that are not ASCII."""

import codecs
import re

from editgate.change import File
from editgate.edits.text import decode, split
from editgate.errors import DamagingEdit

_WIDE = {
    codecs.BOM_UTF32_LE: "UTF-32",
    codecs.BOM_UTF32_BE: "UTF-32",
    codecs.BOM_UTF16_LE: "UTF-16",
    codecs.BOM_UTF16_BE: "UTF-16",
}
_UNKNOWN = "\ufffd"
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_NOT_ASCII = re.compile("[^\0-\x7f\udc80-\udcff]")


def wide_encoding(data: bytes) -> str | None:
    """The encoding, if its byte order mark says that no UTF-8 text can go into this file."""
    return next((name for mark, name in _WIDE.items() if data.startswith(mark)), None)


def is_utf8(data: bytes) -> bool:
    """A stray byte or two in a file that is otherwise UTF-8 does not count."""
    valid = data.decode(errors="ignore")
    stray, wide = len(data) - len(valid.encode()), len(valid.encode()) - len(valid)
    return stray <= wide


def adds_utf8(old: str, new: str) -> bool:
    return not new.isascii() and bool(set(_NOT_ASCII.findall(new)) - set(old))


def only_ascii(path: str) -> DamagingEdit:
    """UTF-8 text in a file of another encoding would leave it readable as neither."""
    message = (
        f"{path} is not UTF-8, so only ASCII can be added to it. "
        "Edit only the lines that change, and use escapes."
    )
    return DamagingEdit("malformed", message, path)


def refuse_recoding(path: str, old: File, content: str) -> None:
    """Raises if writing `content` whole would spoil the characters that `old` has."""
    wide = wide_encoding(old.data)
    if content and (wide or (old.binary and "\0" not in content)):
        message = (
            f"{path} is {wide or 'not UTF-8 text'}, and this write would turn it into UTF-8. "
            "It has to be changed by a program that keeps its encoding."
        )
        raise DamagingEdit("malformed", message, path)
    if old.data.isascii():
        return
    if lost := _garbled(decode(old.data), content):
        message = (
            f"This write would garble the characters of {path} that are not ASCII, as in "
            f"{lost[:80]!r}. Edit only the lines that change."
        )
        raise DamagingEdit("malformed", message, path)
    if adds_utf8("", content) and not is_utf8(old.data):
        raise only_ascii(path)


def _garbled(old: str, new: str) -> str | None:
    """A new line that shows that the file was read in the wrong encoding."""
    before, after = ({line.strip() for line in split(text)} for text in (old, new))
    gone, came = [line for line in before - after if not line.isascii()], after - before
    misread = {form for line in gone for form in _misreadings(line)} - {""}
    unknown = gone and new.count(_UNKNOWN) > old.count(_UNKNOWN)
    found = (line for line in came if line in misread or (unknown and _UNKNOWN in line))
    return min(found, default=None)


def _misreadings(line: str) -> list[str]:
    if _STRAY_BYTE.search(line):
        return [_STRAY_BYTE.sub(mark, line) for mark in ("", "?")]
    return [line.encode().decode(legacy, "replace") for legacy in ("latin-1", "cp1252")]
