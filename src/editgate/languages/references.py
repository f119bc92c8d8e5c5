"""A broken reference, in any language whose compiler would not find it."""

from collections.abc import Iterable
from dataclasses import dataclass

from editgate.verdict import Finding, Severity


@dataclass(frozen=True)
class Broken:
    code: str
    message: str
    path: str
    line: int | None
    hint: str = ""  # what is really there
    name: str = ""  # what was asked for
    severity: Severity = "reject"


def grouped(found: Iterable[Broken]) -> list[Finding]:
    """One finding for each fault, with every place that has it."""
    groups: dict[tuple[str, Severity], list[Broken]] = {}
    for one in sorted(set(found), key=lambda one: (one.path, one.line or 0, one.message)):
        groups.setdefault((one.message, one.severity), []).append(one)
    findings = []
    for first, *rest in groups.values():
        others = ", ".join(f"{one.path}:{one.line}" for one in rest)
        detail = f"{first.hint}\n{others and f'Also at {others}'}".strip()
        place = first.path, first.line
        findings.append(
            Finding(first.code, first.message, *place, None, first.severity, detail=detail)
        )
    return findings
