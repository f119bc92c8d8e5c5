"""Files in memory, for reading edits without a repository."""

import base64
from pathlib import Path

from editgate.change import EXECUTABLE, SYMLINK, File
from editgate.edits import read_edit
from editgate.errors import EditError

ROOT = "/project"


def as_file(value):
    """From text, bytes, or the forms that tests/data/edits.jsonl uses."""
    if value is None or isinstance(value, File):
        return value
    if isinstance(value, str | bytes):
        return File(value.encode() if isinstance(value, str) else value)
    if "symlink" in value:
        return File(value["symlink"].encode(), SYMLINK)
    data = base64.b64decode(value["base64"]) if "base64" in value else value["text"].encode()
    return File(data, EXECUTABLE) if value.get("executable") else File(data)


def as_files(files):
    return {path: as_file(value) for path, value in files.items()}


class Memory:
    root = Path(ROOT)

    def __init__(self, files):
        self.files = as_files(files)

    def read(self, path):
        return self.files.get(path)

    def is_dir(self, path):
        return any(name.startswith(path + "/") for name in self.files)

    def paths(self):
        return list(self.files)


def outcome(files, edit, **options):
    """The changed files, or the code of the refusal."""
    try:
        return read_edit(edit, Memory(files), **options).after
    except EditError as error:
        return error.code


def check(files, edit, expected, **options):
    """`expected` is the changed files, a refusal's code, or a list of codes that will do."""
    wanted = as_files(expected) if isinstance(expected, dict) else expected
    assert outcome(files, edit, **options) in (wanted if isinstance(wanted, list) else [wanted])
