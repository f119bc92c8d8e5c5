"""Secrets in text: finding them, and taking them out before anything is stored or sent."""

import os
import re
from dataclasses import dataclass
from typing import Any

from editgate.change import File

# Each pattern starts with literal text, which keeps a scan of a large reply quick.
# Where there is a group, only the group is the secret.
_PATTERNS = {
    "anthropic-key": r"sk-ant-[\w-]{20,}",
    "openai-key": r"sk-(?:(?:proj|svcacct|admin|or-v1)-[\w-]{20,}|[A-Za-z0-9]{20,})",
    "aws-key": r"A(?:KIA|SIA)[A-Z0-9]{16}\b",
    "github-token": r"g(?:h[pousr]_[A-Za-z0-9]{30,}|ithub_pat_\w{30,})",
    "gitlab-token": r"glpat-[\w-]{20,}",
    "google-key": r"AIza[\w-]{35}",
    "slack-token": r"xox[abeprs]-[A-Za-z0-9-]{10,}",
    "slack-webhook": r"hooks\.slack\.com/services/([A-Za-z0-9/]{20,})",
    "stripe-key": r"[sr]k_live_[A-Za-z0-9]{16,}",
    "huggingface-token": r"hf_[A-Za-z0-9]{30,}",
    "npm-token": r"npm_[A-Za-z0-9]{36}",
    "pypi-token": r"pypi-AgE[\w-]{50,}",
    "sendgrid-key": r"SG\.[\w-]{22}\.[\w-]{43}",
    "jwt": r"eyJ[\w-]{10,500}+\.eyJ[\w-]{10,8000}+\.[\w-]{10,}",
    "private-key": (
        r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:(?:(?!-----BEGIN)[\s\S]){40,16000}?-----END [A-Z ]{0,50}-----"
        r"|[\s\\nr\"']{1,40}[A-Za-z0-9+/]{40}[A-Za-z0-9+/=\s\\]*)"
    ),
    "bearer-token": r"Bearer ((?=[\w.~+/-]{0,200}\d)[\w.~+/-]{24,}=*)",
    "url-password": r"://[^\s/:@'\"]{0,100}:([^\s/@'\"]{3,200})@",
}
_COMPILED = {kind: re.compile(pattern, re.ASCII) for kind, pattern in _PATTERNS.items()}
_ASSIGNED = re.compile(
    r"(?:secret|token|password|passwd|api_?key|access_key|private_key)(?:_?(?:access_)?key)?"
    r"\\?[\"']?[ ]?[:=][ ]?\\?[\"']((?=[^\s\"']*\d)(?=[^\s\"']*[a-z])[\w+/=.!@#%^&*~-]{16,200})"
    r"\\?[\"']",
    re.IGNORECASE | re.ASCII,
)
_STAND_IN = re.compile(
    r"example|placeholder|changeme|redacted|your[_-]|x{6}|\*{3}|^[$<{%]"
    r"|^(?:pass|passwd|password|pwd|secret|test|postgres|root|user|guest)$",
    re.IGNORECASE,
)
_SECRET_NAME = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD|WEBHOOK)$")
_SHORTEST_VALUE = 12


@dataclass(frozen=True)
class Secret:
    kind: str
    start: int
    end: int
    line: int  # counted from one


def find_secrets(text: str) -> list[Secret]:
    """Whatever has the shape of a credential, in order. Plain stand-ins are left out."""
    spans = [
        (*match.span(match.lastindex or 0), kind)
        for kind, pattern in (_COMPILED | {"assigned-secret": _ASSIGNED}).items()
        for match in pattern.finditer(text)
        if _starts_a_word(text, match, kind)
    ]
    found: list[Secret] = []
    line, at = 1, 0
    for start, end, kind in sorted(spans, key=lambda span: (span[0], -span[1])):
        if (found and start < found[-1].end) or is_stand_in(text[start:end]):
            continue
        line, at = line + text.count("\n", at, start), start
        found.append(Secret(kind, start, end, line))
    return found


def is_stand_in(value: str) -> bool:
    return bool(_STAND_IN.search(value))


def redact(text: str) -> str:
    """The text without its secrets, nor the values of this process's secret variables."""
    parts, at = [], 0
    for secret in find_secrets(text):
        parts += [text[at : secret.start], f"[redacted:{secret.kind}]"]
        at = secret.end
    text = "".join(parts) + text[at:]
    for name in os.environ:
        if _SECRET_NAME.search(name) and len(os.environ[name]) >= _SHORTEST_VALUE:
            text = text.replace(os.environ[name], f"[redacted:{name}]")
    return text


def redact_bytes(data: bytes) -> bytes:
    """As `redact`. All other bytes stay as they are, in any encoding."""
    return redact(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def redact_file(file: File | None) -> File | None:
    return file if file is None or file.binary else File(redact_bytes(file.data), file.mode)


def redact_json(value: Any) -> Any:
    """As `redact`, for every string within JSON-like data."""
    if isinstance(value, dict):
        return {key: redact_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact_json(item) for item in value]
    return redact(value) if isinstance(value, str) and value else value


def _starts_a_word(text: str, match: re.Match[str], kind: str) -> bool:
    """`task-...` holds `sk-...`, but is no key. An escape such as `\\n` ends a word."""
    before = text[max(match.start() - 2, 0) : match.start()]
    inside = before[-1:].isalnum() and not before.startswith("\\")
    return not inside or kind in ("url-password", "assigned-secret", "private-key")
