"""Findings that keep coming back, grouped by what they have in common."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from editgate.checks.ids import function_of
from editgate.store.records import GAVE_UP
from editgate.store.schema import findings, tasks
from editgate.store.store import Store

MOST_FINDINGS = 50_000

# As ruff, mypy and eslint, tsc and rustc name their rules.
_RULE = re.compile(r"^([A-Z]{1,5}\d{2,5})\b|[\[(]([\w@/-]+)[\])]$")
_PARTICULARS = re.compile(r"""(?<!\w)(["'`]).*?\1|\S*[/.]\w\S*|\d+""")


@dataclass(frozen=True)
class Group:
    code: str
    check: str
    subject: str  # a test, a linter's rule or the wording of a criterion; empty for a whole code
    example: str  # the newest message
    tasks: tuple[str, ...]  # newest first
    count: int
    paths: tuple[str, ...]  # commonest first

    def to_json(self) -> dict[str, Any]:
        return dict(vars(self))


def recurring(store: Store, *, since: float = 0, least: int = 2, repo: str = "") -> list[Group]:
    """The groups that blocked `least` tasks or more, the widest first.

    Tasks are counted, not findings: one agent that is stuck shows no habit.
    """
    select = sa.select(findings).where(
        findings.c.at >= since,
        findings.c.severity == "reject",
        # The task's own test, still red, says nothing of the next task.
        findings.c.code.not_in((GAVE_UP, "must-pass")),
    )
    if repo:
        select = select.where(findings.c.task.in_(sa.select(tasks.c.id).filter_by(repo=repo)))
    alike = defaultdict(list)
    for row in store.query(select.order_by(findings.c.at.desc()).limit(MOST_FINDINGS)):
        alike[row["code"], row["check"], _subject(row)].append(row)
    groups = [
        Group(
            *key,
            example=rows[0]["message"],
            tasks=tuple(dict.fromkeys(row["task"] for row in rows)),
            count=len(rows),
            paths=tuple(p for p, _ in Counter(row["path"] for row in rows).most_common(5) if p),
        )
        for key, rows in alike.items()
    ]
    wide = (group for group in groups if len(group.tasks) >= least)
    return sorted(wide, key=lambda group: (-len(group.tasks), -group.count, group.code))


def _subject(row: sa.RowMapping) -> str:
    message = row["message"].partition("\n")[0]
    if row["code"] in ("test-failed", "case-failed") and row["test"]:
        return function_of(row["test"])
    if row["code"] in ("lint", "types") and (rule := _RULE.search(message)):
        return rule[1] or rule[2]
    if row["code"] == "forbidden":
        return str(message)
    if row["rule"] or row["code"] in ("lint", "types"):
        return _PARTICULARS.sub("_", message)
    return ""
