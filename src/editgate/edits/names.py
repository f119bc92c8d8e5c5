"""Which tool calls are edits. Hooks ask this on every call, so it imports nothing heavy."""

from __future__ import annotations

import json

from editgate.edits.shell import embedded_patches

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from editgate.policy.tools import EditTool

REPLACERS = ("Edit", "edit", "MultiEdit", "multiedit", "replace", "StrReplace", "edit_file")
WRITERS = ("Write", "write", "write_file", "write_to_file")
EDITORS = ("str_replace_based_edit_tool", "str_replace_editor", "file_editor")
PATCHERS = ("apply_patch", "replace_in_file")
UNREADABLE = ("NotebookEdit",)
EDIT_TOOLS = (*REPLACERS, *WRITERS, *EDITORS, *PATCHERS, *UNREADABLE, "editor")
SHELLS = (
    *("Bash", "bash", "Shell", "shell", "local_shell", "shell_command", "exec", "exec_command"),
    *("run_shell_command", "run_commands", "execute_command", "execute_bash", "terminal"),
)


def is_edit_tool(name: str, input: object, tools: Sequence[EditTool] = ()) -> bool:
    """Whether this call changes files in a way that can be read without running it.

    A `view` is no edit, nor is a shell call, unless it hands a literal patch to `apply_patch`.
    """
    if own := [tool for tool in tools if tool.name == name]:
        return any(fits(tool, _fields(input)) for tool in own)
    name = plain_name(name)
    if name in EDITORS:
        return lookup(_fields(input), "command") != "view"
    return name in EDIT_TOOLS or (name in SHELLS and bool(embedded_patches(_fields(input))))


def plain_name(name: str) -> str:
    return name.removeprefix("functions.")


def fits(tool: EditTool, fields: object) -> bool:
    return all(lookup(fields, key) == value for key, value in tool.when.items())


def lookup(fields: object, dotted: str) -> object:
    for key in dotted.split("."):
        fields = fields.get(key) if isinstance(fields, dict) else None
    return fields


def _fields(input: object) -> object:
    try:
        return json.loads(input) if isinstance(input, str) else input
    except (ValueError, RecursionError):
        return input
