"""The client of `editgate warm`. Every check loads it, so it imports little."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from editgate.cli import wire
from editgate.errors import CheckError, EditgateError, UsageError

LANDING = "landing"  # the progress message after which a check must not simply be repeated


def socket_path(root: Path) -> Path:
    return Path(wire.address(str(root)))


def gate_settings(options: dict[str, Any]) -> dict[str, Any]:
    """`policy`, `python` and `timeout`, as a process in another folder must be given them."""
    policy, python = options.get("policy"), options.get("python")
    if python and os.sep in python and os.path.exists(python):
        python = os.path.abspath(python)
    policy = policy and os.path.abspath(policy)
    return {"policy": policy, "python": python, "timeout": options.get("timeout")}


def ask(
    repo: Path,
    door: str,
    arguments: dict[str, Any],
    options: dict[str, Any] | None = None,
    progress: Callable[[str], None] = lambda _: None,
    given_up: Callable[[], bool] = bool,
) -> dict[str, Any] | None:
    """The daemon's answer. None if there is no daemon, it has other settings, or it has died."""
    folder = os.path.expanduser(repo)
    if not os.path.isdir(folder) or (root := wire.root_of(folder)) is None:
        return None
    request = {"door": door, "arguments": arguments, "options": gate_settings(options or {})}
    landing = False
    for message in wire.exchange(root, request, given_up):
        if "progress" not in message:
            return _unwrap(message)
        landing |= message["progress"] == LANDING
        progress(message["progress"])
    if landing and arguments.get("apply"):
        raise CheckError(
            "The warm process died as a change was landing. The next command finds that change "
            "whole or undone: look at `git status` before you apply the edit again."
        )
    return None


def _unwrap(message: dict[str, Any]) -> dict[str, Any] | None:
    if "error" in message:
        usage = message["exit_code"] == UsageError.exit_code
        raise (UsageError if usage else EditgateError)(message["error"])
    answer: dict[str, Any] | None = message["answer"]
    return answer
