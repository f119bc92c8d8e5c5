"""Adds editgate to an agent's settings, and takes it out again. All else there is kept."""

import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from editgate.errors import UsageError
from editgate.files import write_whole
from editgate.hooks.events import Json
from editgate.policy.model import LONGEST_DEADLINE

_TIMEOUT = LONGEST_DEADLINE + 60  # the policy's deadline always comes first
_OURS = re.compile(r"""(?:^|[\s/\\'"])editgate(?:\.exe)?['"]? hook(?: --|$)""")
_PLUGIN_MARK = b"// Written by `editgate hook install"


@dataclass(frozen=True)
class Setup:
    file: str  # from the repository's root
    events: tuple[str, ...]  # for a prompt, a tool call and a stop; then for a call's end
    tools: tuple[str, ...]  # those that edit
    commands: tuple[str, ...]  # regexes for those that may write anything
    note: str = ""
    timeout: int = _TIMEOUT
    home: tuple[str, str] = ("", "")  # a variable that moves its settings, and their path there
    fail_closed: tuple[str, object] | None = None


_CLAUDE_EVENTS = ("UserPromptSubmit", "PreToolUse", "Stop", "PostToolUse")
AGENTS = {
    "claude": Setup(
        ".claude/settings.json",
        (*_CLAUDE_EVENTS, "PostToolUseFailure"),
        ("Edit", "MultiEdit", "Write"),
        ("Bash", "NotebookEdit", "mcp__.*"),
        home=("CLAUDE_CONFIG_DIR", "settings.json"),
        fail_closed=("onFailure", "block"),
    ),
    "codex": Setup(
        ".codex/hooks.json",
        _CLAUDE_EVENTS,
        ("apply_patch",),
        ("Bash", "mcp__.*"),
        "Codex silently skips hooks that you have not trusted: start it and run /hooks.",
        home=("CODEX_HOME", "hooks.json"),
    ),
    "gemini": Setup(
        ".gemini/settings.json",
        ("BeforeAgent", "BeforeTool", "AfterAgent", "AfterTool"),
        ("replace", "write_file"),
        ("run_shell_command", "mcp_.*"),
        timeout=_TIMEOUT * 1000,
        home=("GEMINI_CLI_HOME", ".gemini/settings.json"),
    ),
    "cursor": Setup(
        ".cursor/hooks.json",
        ("beforeSubmitPrompt", "preToolUse", "stop", "postToolUse"),
        ("Write", "StrReplace"),
        ("Shell", "Delete", "MCP:.*"),
        fail_closed=("failClosed", True),
    ),
    "opencode": Setup(
        ".opencode/plugins/editgate.js",
        (),
        ("edit", "multiedit", "write", "apply_patch"),
        (),
        "OpenCode cannot be sent back to work by a plugin: a failed finish is only reported.",
        home=("XDG_CONFIG_HOME", "opencode/plugins/editgate.js"),
    ),
}


def own_program() -> list[str]:
    """The command for this editgate, whatever the PATH. `-P` keeps the project's modules out."""
    script = Path(sys.executable).with_name("editgate")
    return [str(script)] if script.is_file() else [sys.executable, "-P", "-m", "editgate"]


def settings_path(name: str, root: Path | None) -> Path:
    """In the repository or, without one, in the home folder."""
    agent = AGENTS[name]
    if root:
        return root / agent.file
    if moved := os.environ.get(agent.home[0]):
        return Path(moved, agent.home[1])
    return Path.home() / (f".config/{agent.home[1]}" if name == "opencode" else agent.file)


def is_installed(name: str, root: Path) -> bool:
    paths = filter(Path.is_file, (settings_path(name, root), settings_path(name, None)))
    return any(re.search(rb"editgate\W{0,4} ?hook", path.read_bytes()) for path in paths)


def install(
    name: str,
    path: Path,
    command: Sequence[str],
    tools: Sequence[str] = (),
    *,
    strict: bool = False,
) -> None:
    """`tools` are the team's own edit tools. With `strict`, a hook that crashes stops an edit."""
    agent = AGENTS[name]
    names = list(dict.fromkeys([*agent.tools, *tools]))
    _try_out(command)
    if name == "opencode":
        _require_our_plugin(path)
        plugin = files(__package__).joinpath("opencode.js").read_text("utf-8")
        values = {"__COMMAND__": list(command), "__TOOLS__": names}
        write_whole(path, re.sub("|".join(values), lambda m: json.dumps(values[m[0]]), plugin))
        return
    text, settings = _read(path)
    _remove_ours(settings)
    if name == "cursor":
        settings.setdefault("version", 1)
    prompt, before, stop, *after = agent.events
    edits, commands = "|".join(map(re.escape, names)), "|".join(agent.commands)
    wanted = [(prompt, ""), (before, edits), (before, commands), (stop, "")]
    for event, matcher in (*wanted, *((event, commands) for event in after)):
        hook: Json = {"command": shlex.join(command), "timeout": agent.timeout}
        if strict and agent.fail_closed and matcher == edits:
            hook |= dict([agent.fail_closed])
        entry: Json = hook if name == "cursor" else {"hooks": [{"type": "command"} | hook]}
        if matcher:
            entry = {"matcher": matcher} | entry
        if event == "stop":
            entry["loop_limit"] = None  # the policy counts the blocks
        settings.setdefault("hooks", {}).setdefault(event, []).append(entry)
    write_whole(path, _dump(settings, like=text))


def uninstall(name: str, path: Path) -> bool:
    """Whether there was anything to remove."""
    if not path.exists():
        return False
    if name == "opencode":
        _require_our_plugin(path)
    else:
        text, settings = _read(path)
        if not _remove_ours(settings):
            return False
        if set(settings) - {"version"} or path.is_symlink():
            write_whole(path, _dump(settings, like=text))
            return True
    path.unlink()
    with suppress(OSError):  # they hold something else
        for folder in path.parents[: AGENTS[name].file.count("/")]:
            folder.rmdir()
    return True


def _try_out(command: Sequence[str]) -> None:
    """Run the hook once: an agent whose hook cannot start silently goes on unchecked."""
    if not _OURS.search(shlex.join(command)):
        raise UsageError("The command has to end in `editgate`, as `uv run editgate` does.")
    try:
        event = b'{"hook_event_name": "Probe"}'
        subprocess.run(command, input=event, capture_output=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError) as error:
        raise UsageError(f"`{shlex.join(command)}` does not run: {error}") from None


def _require_our_plugin(path: Path) -> None:
    if path.exists() and not path.read_bytes().startswith(_PLUGIN_MARK):
        raise UsageError(f"{path} was not written by editgate, and is left as it is.")


def _read(path: Path) -> tuple[str, Json]:
    try:
        text = path.read_bytes().decode() if path.exists() else ""
        settings = json.loads(text.removeprefix("\ufeff").strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"{path} is not plain JSON, and is left as it is: {error}. Take out any comments and "
            "trailing commas, which editgate could not keep."
        ) from None
    hooks = settings.get("hooks", {}) if isinstance(settings, dict) else None
    events = {event for agent in AGENTS.values() for event in agent.events}
    if not isinstance(hooks, dict) or any(not isinstance(hooks.get(e, []), list) for e in events):
        raise UsageError(f"{path} has no `hooks` of the expected shape, and is left as it is.")
    return text, settings


def _remove_ours(settings: Json) -> bool:
    hooks, removed = settings.get("hooks", {}), False
    for event, entries in list(hooks.items()):
        if isinstance(entries, list) and (kept := _without_ours(entries)) != entries:
            hooks[event], removed = kept, True
            if not kept:
                del hooks[event]
    if removed and not hooks:
        del settings["hooks"]
    return removed


def _without_ours(entries: list[object]) -> list[object]:
    kept: list[object] = []
    for entry in entries:
        if isinstance(entry, dict) and isinstance(inner := entry.get("hooks"), list) and inner:
            kept += [entry | {"hooks": rest}] if (rest := _without_ours(inner)) else []
        elif not (isinstance(entry, dict) and _OURS.search(str(entry.get("command")))):
            kept.append(entry)
    return kept


def _dump(settings: Json, like: str) -> str:
    indent = re.search(r"\n([ \t]+)", like)
    text = json.dumps(settings, indent=indent[1] if indent else 2, ensure_ascii=False)
    text += "\n" if like.endswith("\n") or not like else ""
    bom = "\ufeff" if like.startswith("\ufeff") else ""
    return bom + (text.replace("\n", "\r\n") if "\r\n" in like else text)
