"""The client of `editgate warm`. Every check loads it, so it imports little."""

import json
import os
import socket
import stat
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from editgate import __version__
from editgate.errors import CheckError, EditgateError, UsageError

LANDING = "landing"  # the progress message after which a check must not simply be repeated


def root_of(folder: Path) -> Path | None:
    """The working tree that a folder is in, found without starting git."""
    folder = folder.expanduser().resolve()
    if not folder.is_dir():
        return None
    return next((path for path in (folder, *folder.parents) if (path / ".git").exists()), None)


def socket_path(root: Path) -> Path:
    """Not under the git directory: a socket's path may be only about 100 bytes long."""
    folder = Path(f"/tmp/editgate-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode != stat.S_IFDIR | 0o700:
        raise PermissionError(f"{folder} must be a folder that only you can open.")
    name = os.fsencode(root)
    return folder / f"{zlib.crc32(name):08x}{zlib.adler32(name):08x}.sock"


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
) -> dict[str, Any] | None:
    """The daemon's answer. None if there is no daemon, it has other settings, or it has died."""
    if (root := root_of(repo)) is None:
        return None
    request: dict[str, Any] = {"door": door, "arguments": arguments, "root": str(root)}
    request |= {"program": [__version__, sys.prefix], "options": gate_settings(options or {})}
    request["environment"] = dict(os.environ)
    landing = False
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(socket_path(root)))
            connection.sendall(json.dumps(request).encode() + b"\n")
            with connection.makefile("rb") as lines:
                for message in map(json.loads, lines):
                    if "progress" not in message:
                        return _unwrap(message)
                    landing |= message["progress"] == LANDING
                    progress(message["progress"])
    except (OSError, ValueError):
        pass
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
