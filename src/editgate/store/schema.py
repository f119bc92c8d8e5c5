"""The tables as they are today. Every change to them needs a migration.

Rows that get counted (tasks, attempts, findings) are narrow. Long text has tables of its own.
"""

import json
from typing import Any

import sqlalchemy as sa

REVISION = "0002"
DAY = 86400


class SafeText(sa.TypeDecorator[str]):
    """Neither database takes a lone surrogate, nor PostgreSQL a NUL."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.replace("\0", "\\x00").encode(errors="backslashreplace").decode()


class Json(sa.TypeDecorator[Any]):
    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str:
        return json.dumps(value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        return value and json.loads(value)


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _optional(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names]


def _of_task(name: str, kind: Any = sa.Integer) -> list[sa.Column[Any]]:
    task = sa.ForeignKey("tasks.id", ondelete="CASCADE")
    return [
        sa.Column("task", SafeText, task, primary_key=True),
        sa.Column(name, kind, primary_key=True),
    ]


def _spend() -> list[sa.Column[Any]]:
    kinds = ("input", "output", "cached", "hidden", "unpriced")
    tokens = _required(sa.BigInteger, *(f"{kind}_tokens" for kind in kinds))
    return tokens + _required(sa.Double, "usd", "agent_seconds", "check_seconds")


metadata = sa.MetaData()

tasks = sa.Table(
    "tasks",
    metadata,
    sa.Column("id", SafeText, primary_key=True),
    *_required(SafeText, "status", "reason", "door", "writer"),
    *_optional(SafeText, "model"),
    *_required(sa.Integer, "day", "rung", "attempts", "rejections"),  # day: UTC, since the epoch
    *_required(sa.Boolean, "applied", "shadow", "unchecked"),
    *_required(sa.Double, "started_at", "updated_at"),
    *_optional(sa.Double, "ended_at", "undone_at"),
    *_spend(),
    *_required(SafeText, "repo", "head", "base_tree", "end_tree"),
    *_optional(SafeText, "session", "base", "kept"),  # base, kept: digests in `changes`
    *_required(Json, "files", "must_pass", "allow"),
    *_required(SafeText, "message", "instruction"),
    sa.Column("branch", SafeText, nullable=False, server_default=""),
    sa.Index("tasks_started", "started_at"),
    sa.Index("tasks_updated", "updated_at"),
    sa.Index("tasks_session", "session"),
)

attempts = sa.Table(
    "attempts",
    metadata,
    *_of_task("number"),
    *_required(SafeText, "kind", "status", "action", "door"),
    *_optional(SafeText, "model", "kept"),
    *_required(sa.Integer, "day", "rung"),
    *_required(sa.Boolean, "unchecked"),
    *_required(sa.Double, "at"),
    *_spend(),
    sa.Column("subagent", SafeText, nullable=False, server_default=""),
    sa.Index("attempts_at", "at"),
    sa.Index("attempts_model", "model", "at"),
)

texts = sa.Table(
    "texts",
    metadata,
    *_of_task("attempt"),
    *_required(Json, "verdict"),
    *_required(SafeText, "prompt", "reply"),
)

findings = sa.Table(
    "findings",
    metadata,
    *_of_task("attempt"),
    sa.Column("position", sa.Integer, primary_key=True),
    *_required(sa.Double, "at"),
    *_required(SafeText, "code", "check", "rule", "severity"),
    *_optional(SafeText, "path", "test"),
    *_required(SafeText, "message"),
    sa.Index("findings_kind", "code", "check", "rule", "at"),
    sa.Index("findings_at", "at"),
)

changes = sa.Table(
    "changes",
    metadata,
    *_of_task("digest", SafeText),
    *_required(SafeText, "old_tree", "new_tree"),
    *_required(sa.Boolean, "redacted"),
    *_required(sa.LargeBinary, "data"),  # `Change.to_json`, compressed with zlib
)

reviews = sa.Table(
    "reviews",
    metadata,
    *_of_task("attempt"),
    *_required(SafeText, "state", "tree", "message", "person", "note"),
    *_optional(SafeText, "kept"),
    *_required(sa.Boolean, "final"),
    *_required(sa.Double, "created_at"),
    *_optional(sa.Double, "expires_at", "settled_at"),
    sa.Index("reviews_state", "state", "created_at"),
)

# Only ever added to. A review's own row has no more than how it stands now.
decisions = sa.Table(
    "decisions",
    metadata,
    *_of_task("position"),
    *_required(sa.Integer, "attempt"),
    *_required(SafeText, "state", "person", "note"),
    *_required(sa.Double, "at"),
)

mistakes = sa.Table(
    "mistakes",
    metadata,
    *_of_task("kind", SafeText),
    sa.Column("attempt", sa.Integer, primary_key=True),
    *_required(SafeText, "person", "note", "commit"),
    *_required(sa.Double, "at"),
    sa.Index("mistakes_at", "at"),
)
