"""Server-sent events, read from a stream that is already in memory."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

Json = dict[str, Any]

KEEP_ALIVE = b": held by editgate\n\n"


@dataclass(frozen=True)
class ServerEvent:
    """Keeps its own lines, which `httpx2.EventSource` does not, to be sent on as it came."""

    lines: list[bytes]

    @property
    def payload(self) -> bytes:
        return b"\n".join(line[5:] for line in self.lines if line.startswith(b"data:")).strip()

    @property
    def raw(self) -> bytes:
        return b"\n".join(self.lines) + b"\n\n"

    def json(self) -> Json:
        """Empty for a comment, and for data that is no JSON object."""
        return parse(self.payload) or {}


def read_events(stream: bytes) -> Iterator[ServerEvent]:
    lines: list[bytes] = []
    for line in [*stream.removeprefix(b"\xef\xbb\xbf").splitlines(), b""]:
        if line:
            lines.append(line)
        elif lines:
            yield ServerEvent(lines)
            lines = []


def parse(data: bytes | str) -> Json | None:
    value = None
    try:
        value = from_json(data)  # three times as fast on a long history
    except (ValueError, TypeError):
        # It refuses half a surrogate pair, which JavaScript clients send when they cut text.
        with suppress(ValueError, RecursionError):
            value = json.loads(data)
    return value if isinstance(value, dict) else None


def dump(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def event(data: Json) -> bytes:
    """An event that is named after its `type`, if it has one."""
    name = f"event: {data['type']}\n".encode() if "type" in data else b""
    return name + b"data: " + dump(data) + b"\n\n"
