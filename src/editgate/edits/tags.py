"""Tool calls written as text: JSON, Cline's tags and OpenHands' `<function=...>`."""

import json
import re

from editgate.edits.refusals import truncated
from editgate.errors import EditError, too_deep

JSON_START = re.compile(r'\s*(?:\[\s*)?(?:\{\s*(?:"|\Z)|(?<=\[)\s*\Z)')
OPENER = re.compile(r"<function=([\w.-]+)>|<([\w-]+)>")

_STRUCTURE = re.compile(r'"(?:[^"\\]|\\.)*+("?)|[\[\]{}]', re.S)
_PARAMETER = re.compile(r"<parameter=(\w+)>(.*?)</parameter>(?=\s*(?:<parameter=|\Z))", re.S)
_WHOLE = ("content", "file_text")
_DECODER = json.JSONDecoder(strict=False)  # models put raw newlines and tabs in strings


def parse_json(text: str, start: int = 0) -> tuple[object, int]:
    """The JSON value at `start`, and the offset after it."""
    try:
        return _DECODER.raw_decode(text, start)
    except RecursionError:
        raise too_deep() from None
    except ValueError as error:
        depth = 0
        for token in _STRUCTURE.finditer(text, start):
            depth += (token[0] in "[{") - (token[0] in "]}")
            if depth <= 0:
                raise EditError("malformed", f"The tool call is not JSON: {error}.") from None
        raise truncated("a JSON value is never closed") from None


def parse_tagged(text: str, opener: re.Match[str]) -> tuple[dict[str, object], int]:
    """The call that `opener` begins, and the offset after it. Entities are not decoded."""
    name = opener[1] or opener[2]
    closer = "</function>" if opener[1] else f"</{name}>"
    # Only tags that stand beside a field's tag count; others are content.
    edges = re.compile(rf"({re.escape(opener[0])})\s*<\w|</\w+>\s*{closer}")
    depth = 0
    for edge in edges.finditer(text, opener.end()):
        depth += 1 if edge[1] else -1
        if depth < 0:
            body = text[opener.end() : edge.end() - len(closer)]
            fields = dict(_PARAMETER.findall(body)) if opener[1] else _fields(body)
            return {"name": name, "input": {k: _value(k, v) for k, v in fields.items()}}, edge.end()
    raise truncated(f"{opener[0]} is never closed")


def _fields(body: str) -> dict[str, str]:
    fields, at = {}, 0
    tag = re.compile(r"<(\w+)>")
    while field := tag.search(body, at):
        closer = f"</{field[1]}>"
        end = (body.rfind if field[1] in ("content", "diff") else body.find)(closer, field.end())
        if end < 0:
            raise EditError("malformed", f"{field[0]} is never closed.")
        fields[field[1]], at = body[field.end() : end], end + len(closer)
    return fields


def _value(name: str, text: str) -> str:
    """A value on lines of its own does not include the breaks that set it off."""
    if name.endswith("path") or name == "command":
        return text.strip()
    if not text.startswith("\n"):
        return text
    return text[1:] if name in _WHOLE else text[1:].removesuffix("\n")
