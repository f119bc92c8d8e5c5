"""Counts, sums and listings, worked out by the database. Only narrow rows are read."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any, Self

import sqlalchemy as sa

from editgate.store.records import ReviewState
from editgate.store.schema import attempts, findings, mistakes, reviews, tasks
from editgate.store.store import Store

Condition = sa.ColumnElement[bool]

UNNAMED = "unnamed"
_HEADLINE = 200

# Not every door knows its model before the first reply, which also gives the exact name.
_first = attempts.alias("first_attempt")
_with_model = tasks.outerjoin(_first, (_first.c.task == tasks.c.id) & (_first.c.number == 1))
_model = sa.func.coalesce(_first.c.model, tasks.c.model, sa.literal_column(f"'{UNNAMED}'"))
_headline = sa.func.substr(tasks.c.instruction, 1, _HEADLINE).label("instruction")

_broke = tasks.c.status == "error"
_ended = tasks.c.ended_at.is_not(None) & ((tasks.c.attempts > 0) | _broke)
_accepted = _ended & (tasks.c.status == "accepted")
_passed = _accepted & (tasks.c.reason == "passed")
_failed_first = (tasks.c.rejections > 0) | (tasks.c.rung > 0)
# An override leaves a review too, but one that the gate gave no reason for, as it never asked.
_was_asked_for = reviews.c.message != ""
_first_asked = ~sa.exists().where(
    attempts.c.task == reviews.c.task,
    attempts.c.number == reviews.c.attempt,
    attempts.c.kind == "recheck",
)
_asked = tasks.c.id.in_(sa.select(reviews.c.task).where(_was_asked_for, _first_asked))
_tokens = tasks.c.input_tokens + tasks.c.output_tokens
_priced = ((_tokens > 0) | (tasks.c.usd > 0)) & (tasks.c.unpriced_tokens == 0)


def _has_mistake(kind: str) -> Condition:
    return tasks.c.id.in_(sa.select(mistakes.c.task).where(mistakes.c.kind == kind))


# A figure and the list behind it share one definition.
KINDS: dict[str, Condition] = {
    "accepted": _accepted,
    "first_try": _passed & ~_failed_first,
    "rescued": _passed & _failed_first,
    "escalated": _ended & ((tasks.c.rung > 0) | _asked),
    "overridden": _ended & _has_mistake("override"),
    "reverted": _ended & _has_mistake("revert"),
    "rejected": tasks.c.status == "rejected",
    "review": tasks.c.status == "review",
    "error": _ended & _broke,
    "open": tasks.c.status == "open",
}


@dataclass(frozen=True)
class Scope:
    """A filter on tasks: when they began, and which model made the first attempt."""

    since: float = 0
    model: str = ""

    @property
    def conditions(self) -> list[Condition]:
        recent = [tasks.c.started_at >= self.since] if self.since else []
        return recent + ([_model == self.model] if self.model else [])


@dataclass(frozen=True)
class Totals:
    """Sums over tasks that have ended. A ratio is None where there is nothing to divide by."""

    tasks: int = 0
    attempts: int = 0
    accepted: int = 0
    first_try: int = 0
    stumbled: int = 0
    rescued: int = 0
    escalated: int = 0
    asked: int = 0
    overridden: int = 0
    reverted: int = 0
    error: int = 0
    priced: int = 0
    priced_accepted: int = 0
    usd: float = 0.0
    check_seconds: float = 0.0
    settled: int = 0
    review_seconds: float = 0.0

    @classmethod
    def of(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(sum, zip(*(vars(part).values() for part in parts), strict=True)))

    @property
    def first_try_rate(self) -> float | None:
        return self.first_try / self.tasks if self.tasks else None

    @property
    def cost_per_change(self) -> float | None:
        """Failed tasks are paid for too. Those of unknown cost are left out on both sides."""
        return self.usd / self.priced_accepted if self.priced_accepted else None

    @property
    def gate_wait(self) -> float | None:
        return self.check_seconds / self.attempts if self.attempts else None

    @property
    def person_wait(self) -> float | None:
        return self.review_seconds / self.settled if self.settled else None


@dataclass(frozen=True)
class StoreExtent:
    tasks: int
    first: float
    last: float


@dataclass(frozen=True)
class Recurring:
    code: str
    check: str
    findings: int
    tasks: int
    example: str


@dataclass(frozen=True)
class RuleCount:
    check: str
    rule: str
    findings: int
    last: float


@dataclass(frozen=True)
class TaskLine:
    id: str
    instruction: str
    status: str
    reason: str
    door: str
    model: str
    attempts: int
    shadow: bool
    unchecked: bool
    started_at: float
    undone_at: float | None
    cost: float | None


@dataclass(frozen=True)
class ReviewLine:
    task: str
    attempt: int
    instruction: str
    state: ReviewState
    message: str
    person: str
    created_at: float
    expires_at: float | None
    settled_at: float | None


def extent(store: Store, scope: Scope) -> StoreExtent | None:
    began = tasks.c.started_at
    select = sa.select(sa.func.count(), sa.func.min(began), sa.func.max(began))
    (row,) = store.query(_within(select, scope).where(_ended))
    found = StoreExtent(*(row[key] for key in row))
    return found if found.tasks else None


def totals(store: Store, scope: Scope, step: int) -> dict[tuple[int, str], Totals]:
    """By the start of each span of `step` seconds, and by model."""
    waits = (
        sa.select(
            reviews.c.task,
            sa.func.count().label("settled"),
            sa.func.sum(reviews.c.settled_at - reviews.c.created_at).label("seconds"),
        )
        .where(reviews.c.state.in_(["approved", "rejected"]), _was_asked_for)
        .group_by(reviews.c.task)
        .subquery()
    )
    counted = KINDS | {"stumbled": _failed_first, "asked": _asked, "priced": _priced}
    counted["priced_accepted"] = _priced & _accepted
    sums: dict[str, Any] = {name: sa.func.count().filter(fits) for name, fits in counted.items()}
    sums |= {
        "tasks": sa.func.count(),
        "attempts": sa.func.sum(tasks.c.attempts),
        "usd": sa.func.sum(tasks.c.usd).filter(_priced),
        "check_seconds": sa.func.sum(tasks.c.check_seconds),
        "settled": sa.cast(sa.func.sum(waits.c.settled), sa.Integer),
        "review_seconds": sa.func.sum(waits.c.seconds),
    }
    # SQLite's cast rounds down, and its floor() is a slow call into Python.
    spans = tasks.c.started_at / float(step)
    span = sa.cast(spans, sa.Integer) if store.database.sqlite else sa.func.floor(spans)
    names = [field.name for field in fields(Totals)]
    select = (
        sa.select(span.label("span"), _model.label("named"), *(sums[n].label(n) for n in names))
        .select_from(_with_model.outerjoin(waits, waits.c.task == tasks.c.id))
        .where(_ended, *scope.conditions)
        .group_by("span", "named")
    )
    return {
        (int(row["span"]) * step, row["named"]): Totals(*(row[name] or 0 for name in names))
        for row in store.query(select)
    }


def recurring(store: Store, scope: Scope, most: int) -> list[Recurring]:
    """The kinds of finding that stopped the most tasks."""
    kind, hit = (findings.c.code, findings.c.check), sa.func.count(findings.c.task.distinct())
    example = sa.func.max(findings.c.message)
    select = sa.select(*kind, sa.func.count(), hit, example).where(findings.c.severity != "warn")
    if scope.model:
        select = select.where(findings.c.task.in_(_within(sa.select(tasks.c.id), scope)))
    elif scope.since:
        # The same, but quicker: few tasks span the period's start, and many lie within it.
        spanning = (tasks.c.started_at < scope.since, tasks.c.updated_at >= scope.since)
        earlier = sa.select(tasks.c.id).where(*spanning)
        select = select.where(findings.c.at >= scope.since, findings.c.task.not_in(earlier))
    select = select.group_by(*kind).order_by(hit.desc(), *kind).limit(most)
    return [Recurring(*row.values()) for row in store.query(select)]


def rule_counts(store: Store) -> list[RuleCount]:
    """What the policy's rules have found, for as far back as the store goes."""
    rule = (findings.c.check, findings.c.rule)
    select = sa.select(*rule, sa.func.count(), sa.func.max(findings.c.at))
    # An edit to a rule's own code is reported under its name, but is nothing that it caught.
    select = select.where(findings.c.rule != "", findings.c.code != "policy-changed")
    return [RuleCount(*row.values()) for row in store.query(select.group_by(*rule))]


def task_filter(kind: str = "", text: str = "", code: str = "", check: str = "") -> list[Condition]:
    where: list[Condition] = [(tasks.c.attempts > 0) | tasks.c.ended_at.is_not(None)]
    if kind:
        where.append(KINDS[kind])
    if text:
        named = tasks.c.id.startswith(text.lower(), autoescape=True)
        where.append(named | tasks.c.instruction.icontains(text, autoescape=True))
    if code:
        found = sa.select(findings.c.task).filter_by(code=code, check=check)
        where.append(tasks.c.id.in_(found.where(findings.c.severity != "warn")))
    return where


def count_tasks(store: Store, scope: Scope, where: Iterable[Condition]) -> int:
    return _count(store, _within(sa.select(sa.func.count()), scope).where(*where))


def task_lines(
    store: Store, scope: Scope, where: Iterable[Condition], offset: int, limit: int
) -> list[TaskLine]:
    """Newest first."""
    newest = (tasks.c.started_at.desc(), tasks.c.id.desc())
    ids = _within(sa.select(tasks.c.id), scope).where(*where).order_by(*newest)
    cost = sa.case((_priced, tasks.c.usd))
    made: dict[str, Any] = {"instruction": _headline, "model": _model, "cost": cost}
    columns = (made[f.name] if f.name in made else tasks.c[f.name] for f in fields(TaskLine))
    chosen = tasks.c.id.in_(ids.offset(offset).limit(limit).correlate(None))
    select = sa.select(*columns).select_from(_with_model).where(chosen).order_by(*newest)
    return [TaskLine(*row.values()) for row in store.query(select)]


def count_reviews(store: Store, waiting: bool) -> int:
    store.reviews(limit=0)  # marks those whose time has run out
    return _count(store, sa.select(sa.func.count()).where(_in_state(waiting)))


def review_lines(store: Store, waiting: bool, offset: int, limit: int) -> list[ReviewLine]:
    """Those that wait, oldest first; or the others, last settled first."""
    columns = (reviews.c.get(field.name, _headline) for field in fields(ReviewLine))
    order = reviews.c.created_at if waiting else reviews.c.settled_at.desc()
    select = sa.select(*columns).join_from(reviews, tasks).where(_in_state(waiting))
    select = select.order_by(order, reviews.c.task, reviews.c.attempt).offset(offset).limit(limit)
    return [ReviewLine(*row.values()) for row in store.query(select)]


def _in_state(waiting: bool) -> Condition:
    pending = reviews.c.state == "pending"
    return pending if waiting else ~pending


def _within(select: sa.Select[*tuple[Any, ...]], scope: Scope) -> sa.Select[*tuple[Any, ...]]:
    return select.select_from(_with_model if scope.model else tasks).where(*scope.conditions)


def _count(store: Store, select: sa.Executable) -> int:
    (row,) = store.query(select)
    return int(*row.values())
