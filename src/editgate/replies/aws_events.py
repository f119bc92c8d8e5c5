"""AWS's binary event stream, in which Bedrock wraps the events of a model's reply."""

import base64
import json
import struct
from collections.abc import Iterator
from zlib import crc32

CONTENT_TYPE = "application/vnd.amazon.eventstream"

_PRELUDE = struct.Struct(">III")  # the frame's length, its headers' length, their checksum
_STRING = 7  # the type of a header's value


def chunk(event: bytes) -> bytes:
    """The frame that carries one of the model's events."""
    payload = {"bytes": base64.b64encode(event).decode()}
    return _frame({":message-type": "event", ":event-type": "chunk"}, payload)


def exception(message: str) -> bytes:
    kind = {":message-type": "exception", ":exception-type": "modelStreamErrorException"}
    return _frame(kind, {"message": message})


def frames(stream: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each frame with the event in it. AWS's own exceptions become Anthropic's `error` event.

    It ends at a damaged frame, as clients do.
    """
    at = 0
    while at + _PRELUDE.size <= len(stream):
        length, headers_length, _ = _PRELUDE.unpack_from(stream, at)
        frame, start = stream[at : at + length], _PRELUDE.size + headers_length
        if len(frame) < start + 4 or crc32(frame[:-4]).to_bytes(4) != frame[-4:]:
            return
        at += length
        if _header(":message-type", "event") not in frame[:start]:
            yield frame, b'{"type": "error"}'
            continue
        try:
            yield frame, base64.b64decode(json.loads(frame[start:-4])["bytes"])
        except (LookupError, TypeError, ValueError):
            yield frame, b""


def _header(name: str, value: str) -> bytes:
    return bytes([len(name), *name.encode(), _STRING]) + len(value).to_bytes(2) + value.encode()


def _frame(headers: dict[str, str], payload: dict[str, str]) -> bytes:
    headers = headers | {":content-type": "application/json"}
    head, body = b"".join(_header(*pair) for pair in headers.items()), json.dumps(payload).encode()
    lengths = (_PRELUDE.size + len(head) + len(body) + 4).to_bytes(4) + len(head).to_bytes(4)
    frame = lengths + crc32(lengths).to_bytes(4) + head + body
    return frame + crc32(frame).to_bytes(4)
