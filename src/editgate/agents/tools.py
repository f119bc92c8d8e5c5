"""The tools that a model agent is offered."""

import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from editgate.replies import Call, Reply

MOST_CHARACTERS = 40_000
_SEARCH_SECONDS = 30

WITH_TOOLS = (
    "Look at the repository with read_file, search and list_files as you need. Then answer once, "
    "with all your changes: call submit_edits, or write the edit as text. That ends your turn."
)
WITHOUT_TOOLS = (
    "If you need to see more of the repository first, answer with nothing but lines of the form "
    "`READ: path` or `SEARCH: regular expression`."
)

_TEXT = {"type": "string"}
_LINE = {"type": "integer", "minimum": 1}


def _object(required: list[str], **properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": required}


_EDIT = _object(
    ["path"],
    path=_TEXT,
    old=_TEXT | {"description": "Text that occurs exactly once. Leave out to write a whole file."},
    new=_TEXT | {"description": "What replaces `old`, or the whole file."},
    delete={"type": "boolean", "description": "Remove the file."},
)
# Name: description, schema.
TOOLS: dict[str, tuple[str, dict[str, Any]]] = {
    "read_file": (
        "Read a file, or some of its lines.",
        _object(["path"], path=_TEXT, first_line=_LINE, last_line=_LINE),
    ),
    "search": (
        "Find lines that match an extended regular expression, in a folder or everywhere.",
        _object(["pattern"], pattern=_TEXT, path=_TEXT),
    ),
    "list_files": ("List the files in a folder, or all files.", _object([], path=_TEXT)),
    "submit_edits": (
        "Submit every edit that the task needs, in order. This ends your turn.",
        _object(["edits"], edits={"type": "array", "items": _EDIT}),
    ),
    "give_up": (
        "Stop, if the task cannot be done honestly, and say why.",
        _object(["reason"], reason=_TEXT),
    ),
}
_READS = ("read_file", "search", "list_files")
_ASKED_IN_TEXT = re.compile(r"`?(READ|SEARCH): *(.+?)`?")
_GIVES_UP = re.compile(r"^[ *`]*GIVE UP[ *`]*(?::|$)(.*)", re.DOTALL | re.MULTILINE)
_HOLDS_EDIT = re.compile(r"^(?:```|<{5,} |@@ |\*\*\* Begin)", re.MULTILINE)


def reads(reply: Reply) -> list[Call]:
    """The reply's read and search requests; empty if it does anything else too."""
    if reply.calls:
        return list(reply.calls) if all(call.name in _READS for call in reply.calls) else []
    lines = [line.strip() for line in reply.text.splitlines() if line.strip()]
    asked = [match for line in lines if (match := _ASKED_IN_TEXT.fullmatch(line))]
    if _HOLDS_EDIT.search(reply.text):
        return []
    return [
        Call("read_file", {"path": m[2]}) if m[1] == "READ" else Call("search", {"pattern": m[2]})
        for m in asked
    ]


def reason_to_give_up(reply: Reply) -> str | None:
    """The reason, if the reply calls `give_up`, or has a line `GIVE UP:` and no edit."""
    for call in reply.calls:
        if call.name == "give_up":
            given = call.input
            return str(given.get("reason", "") if isinstance(given, Mapping) else given)
    match = _GIVES_UP.search(reply.text)
    if reply.calls or not match or _HOLDS_EDIT.search(reply.text, 0, match.start()):
        return None
    return match[1].strip(" *`\r\n")


def edit_calls(calls: tuple[Call, ...]) -> tuple[Call, ...]:
    """The edits as standard tool calls. Malformed ones are passed on, for the gate to refuse."""
    out: list[Call] = []
    for call in calls:
        edits = call.input.get("edits") if isinstance(call.input, Mapping) else None
        if call.name == "submit_edits" and isinstance(edits, list):
            out += map(_edit_call, edits)
        elif call.name not in _READS:
            out.append(Call("Edit", call.input) if call.name == "submit_edits" else call)
    return tuple(out)


def _edit_call(edit: object) -> Call:
    if not isinstance(edit, Mapping):
        return Call("Edit", edit)
    path, old, new = edit.get("path"), edit.get("old"), edit.get("new")
    if edit.get("delete"):
        patch = f"*** Begin Patch\n*** Delete File: {path}\n*** End Patch\n"
        return Call("apply_patch", {"input": patch})
    if not old:
        return Call("Write", {"file_path": path, "content": new})
    return Call("Edit", {"file_path": path, "old_string": old, "new_string": new})


def answer(call: Call, root: Path) -> str:
    """Run a read, search or listing. A bad call gets an error message as its result."""
    try:
        path = (root / str(call.input.get("path") or ".")).resolve()
        if not path.is_relative_to(root.resolve()):
            return "Error: that path is outside the repository."
        if call.name == "read_file":
            text = _read(path, call.input)
        elif call.name == "search":
            text = _git(root, "grep", "-nIE", "-e", str(call.input["pattern"]), "--", str(path))
        else:
            text = _git(root, "ls-files", "--", str(path))
    except OSError as error:
        return f"Error: {error.strerror}."
    except (AttributeError, KeyError, TypeError, ValueError):
        return f"Error: these arguments do not fit {call.name}."
    except subprocess.TimeoutExpired:
        return "Error: the search took too long."
    if len(text) > MOST_CHARACTERS:
        return text[:MOST_CHARACTERS] + "\n[Cut here. Ask for less.]"
    return text or "(nothing)"


def without_git_variables() -> dict[str, str]:
    """The environment, without variables that would point git at the user's repository."""
    kept = ("GIT_CONFIG_", "GIT_SSH", "GIT_SSL", "GIT_AUTHOR_", "GIT_COMMITTER_")
    return {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k.startswith(kept)}


def _read(path: Path, given: Mapping[str, Any]) -> str:
    lines = path.read_text("utf-8-sig", "replace").split("\n")
    first, last = int(given.get("first_line") or 1), int(given.get("last_line") or len(lines))
    return "\n".join(lines[max(first, 1) - 1 : last])


def _git(root: Path, *args: str) -> str:
    done = subprocess.run(
        ["git", "-c", "core.quotePath=false", "-c", "color.grep=never", *args],
        cwd=root,
        env=without_git_variables(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=_SEARCH_SECONDS,
    )
    return (done.stdout + done.stderr).decode(errors="replace")
