"""Reaching the warm process.

This is all that a hook loads when that process answers. `pathlib`, `typing` and `socket` would each
take longer to import than the answer takes, so they are done without.
"""

from __future__ import annotations

import _socket
import json
import os
import stat
import sys
import zlib

from editgate.version import __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

_MOST_RELAYED_BYTES = 2**22
_NO_EVENT = {"install", "uninstall", "-h", "--help"}


def root_of(folder: str) -> str | None:
    """The working tree that a path is in, found without starting git."""
    folder = os.path.realpath(folder)
    while not os.path.exists(os.path.join(folder, ".git")):
        if folder == (folder := os.path.dirname(folder)):
            return None
    return folder


def address(root: str) -> str:
    """Not under the git directory: a socket's path may be only about 100 bytes long."""
    folder = f"/tmp/editgate-{os.getuid()}"
    os.makedirs(folder, 0o700, exist_ok=True)
    status = os.lstat(folder)
    if status.st_uid != os.getuid() or status.st_mode != stat.S_IFDIR | 0o700:
        raise PermissionError(f"{folder} must be a folder that only you can open.")
    name = os.fsencode(root)
    return f"{folder}/{zlib.crc32(name):08x}{zlib.adler32(name):08x}.sock"


def exchange(
    root: str, request: dict[str, Any], given_up: Callable[[], bool] = bool
) -> Iterator[dict[str, Any]]:
    """The messages that answer a request. They just end if nothing listens, or it dies."""
    caller = {"root": root, "program": [__version__, sys.prefix], "environment": dict(os.environ)}
    connection, unread = _socket.socket(_socket.AF_UNIX), b""
    try:
        connection.connect(address(root))
        connection.sendall(json.dumps(request | caller).encode() + b"\n")
        connection.settimeout(0.2)
        while not given_up():
            try:
                if not (received := connection.recv(2**20)):
                    return
            except TimeoutError:
                continue
            *lines, unread = (unread + received).split(b"\n")
            yield from map(json.loads, lines)
    except (OSError, ValueError):
        return
    finally:
        connection.close()


def relay_hook(arguments: list[str]) -> bytes:
    """Print the warm process's answer and exit. Failing that, return what was read of the event."""
    if _NO_EVENT.intersection(arguments) or sys.stdin.isatty():
        return b""
    event = sys.stdin.buffer.read(_MOST_RELAYED_BYTES)
    root = root_of(os.environ.get("CLAUDE_PROJECT_DIR") or ".")
    if root and len(event) < _MOST_RELAYED_BYTES:
        call = {"flags": arguments, "event": event.decode("latin-1"), "folder": os.getcwd()}
        for message in exchange(root, {"door": "relay", "arguments": call}):
            if (answer := message.get("answer")) is not None:
                if answer:
                    print(json.dumps(answer), flush=True)
                os._exit(0)  # Python's own way out takes a tenth of the hook's time
    return event
