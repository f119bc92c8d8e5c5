"""Cases in a table, as a spreadsheet saves it: one a row, under a header that names fields."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from editgate.cases import jsonl
from editgate.errors import UsageError

SUFFIXES = (".csv", ".tsv")

_TASKS = {"instruction", "prompt", "input", "problem_statement"}
_TITLE_ROWS = 20
_LISTS = ("tags", "files", "fail_to_pass", "pass_to_pass", "must_pass")
_OBJECTS = ("metadata", "base", "tests")
_METADATA = ("file", "files", "tags", "commit")


def rows(text: str, name: str) -> Iterator[tuple[int, Callable[[], dict[str, Any]]]]:
    """Each row's first line, and a function that gives its fields or raises `ValueError`."""
    csv.field_size_limit(jsonl.MAX_LINE)
    for delimiter, spaced in itertools.product(",;\t|", (False, True)):
        records = _records(text, delimiter, spaced)
        for _, cells in itertools.islice(records, _TITLE_ROWS):
            header = [] if isinstance(cells, str) else [*map(_field, cells)]
            if _TASKS & set(header):
                if cells[1:] and all(cell.startswith(" ") for cell in cells[1:]):
                    break  # a space follows each separator; otherwise it would indent code
                if twice := {one for one in header if one and header.count(one) > 1}:
                    raise UsageError(f"{name} has two columns called {min(twice)}.")
                return ((line, partial(_row, header, cells)) for line, cells in records)
    raise UsageError(f"{name} has no header with a column called {' or '.join(sorted(_TASKS))}.")


def _records(text: str, delimiter: str, spaced: bool) -> Iterator[tuple[int, list[str] | str]]:
    """The cells of each row that has any, or what is wrong with it."""
    lines = io.StringIO(text, newline=None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, strict=True)
    while True:
        line = reader.line_num + 1
        try:
            if any(map(str.strip, cells := next(reader))):
                yield line, cells
        except csv.Error as error:
            yield line, f"a quote is out of place ({error})"
        except StopIteration:
            return


def _field(heading: str) -> str:
    return re.sub(r"[\s-]+", "_", heading.strip().lower())


def _row(header: list[str], cells: list[str] | str) -> dict[str, Any]:
    if isinstance(cells, str):
        raise ValueError(cells)
    if any(map(str.strip, cells[len(header) :])):
        raise ValueError("more cells than the header has; put quotes round text with a separator")
    named = zip(header, cells, strict=False)
    row = {key: _value(key, cell) for key, cell in named if key and cell.strip()}
    if "instance_id" in row:  # SWE-bench's fields are in capitals
        return {key.upper() if key.endswith("_to_pass") else key: row[key] for key in row}
    if "ground_truth" in header:
        row.setdefault("ground_truth", "")
    for key in [key for key in row if key in _METADATA or key.startswith("metadata.")]:
        row.setdefault("metadata", {})[key.removeprefix("metadata.")] = row.pop(key)
    return row


def _value(key: str, cell: str) -> Any:
    key, text = key.removeprefix("metadata."), cell.strip()
    if key in _OBJECTS or (key in _LISTS and text.startswith("[")):
        value = jsonl.parse(text)
        if key in _OBJECTS and not isinstance(value, dict):
            raise ValueError(f"{key} is not a JSON object")
        return value
    if key in _LISTS:  # a test's id may have a comma in its brackets
        return [one for part in re.split(r"\n|[,;](?![^\[]*\])", text) if (one := part.strip())]
    return text if key in ("id", "status", "form", *_METADATA) else cell
