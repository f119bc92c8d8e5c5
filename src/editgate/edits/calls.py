"""The edit tools of the agents that we know, and those that a policy describes."""

import posixpath
from collections.abc import Callable, Sequence
from typing import Any

from editgate.edits import names
from editgate.edits.patch import file_step
from editgate.edits.refusals import truncated
from editgate.edits.shell import embedded_patches
from editgate.edits.steps import Delete, Insert, Patch, Replace, Step, Write
from editgate.edits.tags import JSON_START, parse_json
from editgate.edits.text import split
from editgate.errors import EditError
from editgate.policy.tools import EditTool
from editgate.replies import Call, as_fields

ReadText = Callable[[str, str | None], list[Step]]  # an edit in a string, and its file if known

_PATH = ("file_path", "filePath", "path")
_OPERATIONS = {"create_file": "Add", "update_file": "Update", "delete_file": "Delete"}


class _Input:
    """A call's fields. Each getter takes the names under which a field is known."""

    def __init__(self, tool: str, *layers: object) -> None:
        self.tool = tool
        self.layers = layers

    def get(self, *keys: str | None) -> Any:
        values = (names.lookup(layer, key) for layer in self.layers for key in keys if key)
        return next((value for value in values if value is not None), None)

    def bad(self, key: str | None, what: str) -> EditError:
        return EditError("malformed", f"The {self.tool} call needs `{key}`, as {what}.")

    def text(self, *keys: str | None) -> str:
        if not isinstance(value := self.get(*keys), str):
            raise self.bad(keys[0], "a string")
        return value

    def number(self, key: str) -> int:
        value = str(self.get(key)).strip()
        if not value.removeprefix("-").isdecimal() or len(value) > 12:
            raise self.bad(key, "a whole number")
        return int(value)

    def flag(self, *keys: str | None) -> bool:
        value = str(self.get(*keys)).strip().lower()
        if value not in ("true", "false", "none"):
            raise self.bad(keys[0], "true or false")
        return value == "true"

    def each(self, key: str | None) -> list["_Input"]:
        if self.get(key) is None:
            return [self]
        if not isinstance(items := self.get(key), list):
            raise self.bad(key, "a list")
        return [_Input(self.tool, item, *self.layers) for item in items]


def call_steps(call: Call, tools: Sequence[EditTool], read: ReadText) -> list[Step]:
    """The steps of one call; none if it is no edit."""
    own = [tool for tool in tools if tool.name == call.name]
    name, given = names.plain_name(call.name), call.input
    if not own and name not in (*names.EDIT_TOOLS, *names.SHELLS):
        return []
    if isinstance(given, str) and JSON_START.match(given):
        given, end = parse_json(whole := given.strip())
        if end < len(whole):
            raise EditError("malformed", f"The {name} call has text after its JSON input.")
    fields = _Input(call.name, {"input": given} if isinstance(given, str) else as_fields(given))
    if own:
        tool = next((tool for tool in own if names.fits(tool, given)), None)
        if tool is None:
            return []
        return [step for item in fields.each(tool.each) for step in _own(tool, item, read)]
    if name in names.SHELLS:
        found = embedded_patches(given)
        return [_moved(step, folder) for folder, text in found for step in read(text, None)]
    if given in ("", {}):
        raise truncated(f"the {name} call has no input")
    return _known(name, fields, read)


def _known(name: str, fields: _Input, read: ReadText) -> list[Step]:
    if name in names.REPLACERS:
        return [] if fields.flag("dryRun") else [_replace(item) for item in fields.each("edits")]
    if name in names.WRITERS:
        return [Write(fields.text(*_PATH), fields.text("content", "contents"))]
    if name in names.EDITORS:
        return _text_editor(fields)
    if name == "editor":
        return [_cline_editor(fields)]
    if name == "replace_in_file":
        return read(fields.text("diff"), fields.text("path"))
    if name == "apply_patch":
        return _apply_patch(fields, read)
    raise EditError("malformed", f"What a {name} call does cannot be read from the call.")


def _replace(fields: _Input) -> Replace:
    count: int | None = 1
    if fields.flag("replace_all", "replaceAll", "allow_multiple"):
        count = None
    elif fields.get("expected_replacements") is not None:
        count = max(fields.number("expected_replacements"), 1)
    old = fields.text("old_string", "oldString", "old_str", "old_text", "oldText")
    new = fields.text("new_string", "newString", "new_str", "new_text", "newText")
    return Replace(fields.text(*_PATH), old, new, count)


def _text_editor(fields: _Input) -> list[Step]:
    command = fields.text("command")
    if command == "view":
        return []
    path = fields.text("path")
    if command == "create":
        return [Write(path, fields.text("file_text"))]
    if command == "insert":
        return [Insert(path, fields.number("insert_line"), fields.text("insert_text", "new_str"))]
    if command == "str_replace":
        return [Replace(path, fields.text("old_str"), fields.text("new_str"))]
    raise EditError("malformed", f"What `{command[:40]}` does cannot be read from the call.", path)


def _cline_editor(fields: _Input) -> Step:
    path, new = fields.text("path"), fields.text("new_text")
    if fields.get("insert_line") is not None:
        return Insert(path, fields.number("insert_line") - 1, new)
    return Replace(path, "" if fields.get("old_text") is None else fields.text("old_text"), new)


def _apply_patch(fields: _Input, read: ReadText) -> list[Step]:
    operation = _Input(fields.tool, as_fields(fields.get("operation")), *fields.layers)
    if action := _OPERATIONS.get(str(operation.get("type"))):
        body = [] if action == "Delete" else split(operation.text("diff"))
        return [file_step(action, operation.text("path"), body)]
    return read(fields.text("input", "patch", "patchText", "command"), None)


def _own(tool: EditTool, fields: _Input, read: ReadText) -> list[Step]:
    if tool.patch:
        return read(fields.text(tool.patch), fields.text(tool.path) if tool.path else None)
    path = fields.text(tool.path)
    if tool.delete:
        return [Delete(path)]
    if tool.content:
        return [Write(path, fields.text(tool.content))]
    if tool.after_line:
        return [Insert(path, fields.number(tool.after_line), fields.text(tool.new))]
    count = None if fields.flag(tool.replace_all) else 1
    return [Replace(path, fields.text(tool.old), fields.text(tool.new), count)]


def _moved(step: Step, folder: str) -> Step:
    step.path = posixpath.join(folder, step.path)
    if isinstance(step, Patch) and step.target:
        step.target = posixpath.join(folder, step.target)
    return step
