"""Reads JSON files within size limits, and keeps append-only journals that survive a kill."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from editgate.errors import UsageError

MAX_FILE = 512 * 2**20
MAX_LINE = 32 * 2**20
MAX_DEPTH = 32


def read_text(path: Path, limit: int = MAX_FILE) -> str:
    """Line endings are kept, since a patch needs them."""
    try:
        with path.open("rb") as file:
            too_big = os.fstat(file.fileno()).st_size > limit
            data = b"" if too_big else file.read(limit + 1)
        if too_big or len(data) > limit:
            raise UsageError(f"{path} is over the limit of {limit // 2**20} MiB.")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}:{line}: not UTF-8. Save the file as UTF-8.") from None


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank."""
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if line := line.removeprefix("\ufeff").strip():  # joined files keep their marks
            yield number, line


def parse(text: str, limit: int = MAX_LINE) -> Any:
    """One JSON value. Raises `ValueError` with the cause."""
    if len(text) > limit:
        raise ValueError(f"over the limit of {limit // 2**20} MiB")
    if text.startswith(("#", "//")):
        raise ValueError("JSON has no comments; put a note in a field of the case")
    if text.startswith("```"):
        raise ValueError("a Markdown fence is not JSON; remove it")
    too_deep = ValueError(f"nested deeper than the limit of {MAX_DEPTH}")
    try:
        value = json.loads(text, object_pairs_hook=_unique)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, " if error.lineno > 1 else ""
        comma = text[: error.pos].rstrip().endswith(",") and text[error.pos : error.pos + 1] in "}]"
        cause = "trailing comma" if comma else error.msg
        raise ValueError(f"not JSON ({cause}: {where}column {error.colno})") from None
    except RecursionError:
        raise too_deep from None
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nests = (v.values() if isinstance(v, dict) else v for v in level if type(v) in (dict, list))
        level = [item for nest in nests for item in nest]
    if level:
        raise too_deep
    return value


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise ValueError(f"the key {key!r} is there twice")
        fields[key] = value
    return fields


def explain(error: ValueError) -> str:
    """A parsing or validation error in one line."""
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    if first["loc"] == ("version",) and type(first["input"]) is int:
        return f"format version {first['input']!r} needs a newer editgate"
    field = ".".join(map(str, first["loc"]))
    return f"{field}: {first['msg']}" if field else first["msg"]


def append_line(path: Path, row: object) -> None:
    """Add to a journal. The leading newline ends a line that a kill left unfinished."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(b"\n" + json.dumps(row).encode())


def read_journal(path: Path) -> Iterator[Any]:
    """The rows of a journal, less any that a kill cut short: that work is done again."""
    if path.exists():
        with path.open("rb") as file:
            for line in file:
                try:
                    yield json.loads(line)
                except ValueError:
                    continue
