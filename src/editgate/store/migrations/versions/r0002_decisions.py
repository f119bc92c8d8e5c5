"""Adds a row for every decision on a review, a task's branch and an attempt's subagent."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for table, name in (("tasks", "branch"), ("attempts", "subagent")):
        op.add_column(table, sa.Column(name, sa.Text, nullable=False, server_default=""))
    op.create_table(
        "decisions",
        sa.Column("task", sa.Text, sa.ForeignKey("tasks.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("attempt", sa.Integer, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("state", "person", "note")),
        sa.Column("at", sa.Double, nullable=False),
    )
    op.execute(
        "INSERT INTO decisions (task, position, attempt, state, person, note, at) "
        "SELECT task, ROW_NUMBER() OVER (PARTITION BY task ORDER BY settled_at, attempt), "
        "attempt, state, person, note, settled_at "
        "FROM reviews WHERE state IN ('approved', 'rejected')"
    )
