"""Reading and writing tasks, attempts, reviews and the gate's mistakes."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from importlib import import_module
from typing import Any

import sqlalchemy as sa

from editgate.errors import UsageError
from editgate.policy.store import StoreSettings
from editgate.redact import redact
from editgate.store import rows
from editgate.store.database import Database
from editgate.store.records import (
    Attempt,
    Mistake,
    Outcome,
    Review,
    ReviewState,
    Spend,
    StoredChange,
)
from editgate.store.schema import (
    attempts,
    changes,
    decisions,
    findings,
    mistakes,
    reviews,
    tasks,
    texts,
)

_PAGE = 100
_SHORTEST_PREFIX = 4


class Store:
    """For counts and sums, use `query` with the tables of `editgate.store.schema`."""

    def __init__(self, database: Database, settings: StoreSettings) -> None:
        self.database = database
        self.settings = settings

    def query(self, statement: sa.Executable) -> Sequence[sa.RowMapping]:
        with self.database.transaction() as db:
            return db.execute(statement).mappings().all()

    # Tasks

    def begin(self, outcome: Outcome) -> None:
        row = rows.task_row(outcome) | asdict(outcome.spend) | {"attempts": 0, "rejections": 0}
        kept = _change_rows(outcome.id, outcome.base, outcome.kept)
        with self.database.transaction(write=True) as db:
            db.execute(tasks.insert(), row)
            _insert_new(db, changes, kept)

    def update(self, outcome: Outcome, review: Review | None = None) -> None:
        """Store how a task stands, and with it the review that it now awaits."""
        row = {k: v for k, v in rows.task_row(outcome).items() if k not in ("id", "base")}
        kept = _change_rows(outcome.id, outcome.kept, review.kept if review else None)
        update = tasks.update().where(tasks.c.id == outcome.id)
        if outcome.ended_at is None:
            update = update.where(tasks.c.ended_at.is_(None))  # another process may have ended it
        with self.database.transaction(write=True) as db:
            db.execute(update, row)
            _insert_new(db, changes, kept)
            if review:
                db.execute(reviews.delete().where(*_is(review)))
                db.execute(reviews.insert(), rows.review_row(review))

    def rebase(self, outcome: Outcome) -> None:
        """Give an open task another base."""
        row = {key: rows.task_row(outcome)[key] for key in ("head", "base_tree", "base")}
        with self.database.transaction(write=True) as db:
            db.execute(tasks.update().where(tasks.c.id == outcome.id), row)
            _insert_new(db, changes, _change_rows(outcome.id, outcome.base))

    def add_attempt(self, task: str, attempt: Attempt) -> int:
        """Returns its number, which is given here since several processes may share a task."""
        text = rows.text_row(attempt, self.settings.prompts)
        kept = _change_rows(task, attempt.kept)
        counts = {"attempts": 1, "rejections": int(attempt.status == "rejected")}
        with self.database.transaction(write=True) as db:
            add = _add(task, asdict(attempt.spend) | counts)
            if not (row := db.execute(add.returning(tasks.c.attempts, tasks.c.door)).first()):
                raise UsageError(f"The store no longer has the task {task}.")
            number: int = row.attempts
            place = {"task": task, "number": number, "door": row.door}
            db.execute(attempts.insert(), rows.attempt_row(attempt) | place)
            key = {"task": task, "attempt": number}
            db.execute(texts.insert(), text | key)
            if found := rows.finding_rows(text["verdict"]):
                db.execute(findings.insert(), [f | key | {"at": attempt.at} for f in found])
            _insert_new(db, changes, kept)
        return number

    def add_spend(self, task: str, spend: Spend) -> None:
        with self.database.transaction(write=True) as db:
            db.execute(_add(task, asdict(spend)))

    def forget(self, task: str) -> None:
        with self.database.transaction(write=True) as db:
            db.execute(tasks.delete().where(tasks.c.id == task))

    def get(self, task: str) -> Outcome:
        """The task with this id, or with the only id that starts so."""
        self._expire()
        start = task.strip().lower()
        fits = tasks.c.id.startswith(start, autoescape=True)
        found = self._load(sa.select(tasks).where(fits).limit(2), with_changes=True)
        if len(start) < _SHORTEST_PREFIX or len(found) != 1:
            many = "More than one task starts with" if len(found) > 1 else "There is no task"
            raise UsageError(f"{many} {task!r}. `editgate log` lists them.")
        return found[0]

    def open_task(self, repo: str, session: str) -> Outcome | None:
        """The session's unfinished task, without the bytes of its changes."""
        mine = (tasks.c.session == session, tasks.c.repo == repo, tasks.c.ended_at.is_(None))
        newest = sa.select(tasks).where(*mine).order_by(tasks.c.started_at.desc()).limit(1)
        return next(iter(self._load(newest, with_changes=False)), None)

    def latest(self, repo: str, undone: bool) -> Outcome | None:
        """The task that was undone last, or else the newest that may have left changes."""
        unfinished = (tasks.c.writer == "agent") & (tasks.c.end_tree == "") & (tasks.c.attempts > 0)
        fits = tasks.c.undone_at.is_not(None) if undone else tasks.c.applied | unfinished
        order = tasks.c.undone_at if undone else tasks.c.updated_at
        select = sa.select(tasks).where(tasks.c.repo == repo, fits).order_by(order.desc())
        return next(iter(self._load(select.limit(1), with_changes=True)), None)

    def outcomes(
        self,
        *where: sa.ColumnElement[bool],
        limit: int | None = None,
        since: float = 0,
        with_changes: bool = True,
        equal: Mapping[str, object] | None = None,
    ) -> Iterator[Outcome]:
        """Tasks, newest first, read a page at a time. `equal` names columns and their values.

        Those in which nothing has happened yet are left out.
        """
        self._expire()
        begun = (tasks.c.attempts > 0) | tasks.c.ended_at.is_not(None)
        select = sa.select(tasks).where(begun, tasks.c.started_at >= since, *where)
        newest = (tasks.c.started_at.desc(), tasks.c.id.desc())
        select = select.filter_by(**equal or {}).order_by(*newest)
        rest, left = select, float("inf") if limit is None else limit
        while left and (page := self._load(rest.limit(int(min(left, _PAGE))), with_changes)):
            yield from page
            left -= len(page)
            last = (page[-1].started_at, page[-1].id)
            rest = select.where(sa.tuple_(tasks.c.started_at, tasks.c.id) < last)

    def _load(self, select: sa.Select[Any], with_changes: bool) -> list[Outcome]:
        with self.database.transaction() as db:
            found = db.execute(select).mappings().all()
            ids = [row["id"] for row in found]
            kept = _changes(db, changes.c.task.in_(ids if with_changes else []))
            joined = (texts.c.task == attempts.c.task) & (texts.c.attempt == attempts.c.number)
            select = sa.select(attempts, texts.c.verdict, texts.c.prompt, texts.c.reply)
            select = select.where(joined, attempts.c.task.in_(ids)).order_by(attempts.c.number)
            tries = defaultdict(list)
            for row in db.execute(select).mappings():
                tries[row["task"]].append(rows.attempt_of(row, kept[row["task"]]))
            decided: dict[str, list[rows.Row]] = defaultdict(list)
            select = sa.select(decisions).where(decisions.c.task.in_(ids))
            for row in db.execute(select.order_by(decisions.c.position)).mappings():
                decided[row["task"]].append(row)
        return [
            rows.outcome_of(row, tries[task], decided[task], kept[task])
            for task, row in zip(ids, found, strict=True)
        ]

    # Reviews

    def reviews(
        self, state: ReviewState | None = "pending", task: str | None = None, limit: int = 1000
    ) -> list[Review]:
        """Oldest first. Any whose time has run out are marked as expired beforehand."""
        self._expire()
        given = {name: value for name, value in {"state": state, "task": task}.items() if value}
        select = sa.select(reviews).filter_by(**given).order_by(reviews.c.created_at.desc())
        with self.database.transaction() as db:
            found = db.execute(select.limit(limit)).mappings().all()[::-1]
            wanted = changes.c.digest.in_({row["kept"] for row in found} - {None})
            kept = _changes(db, changes.c.task.in_({row["task"] for row in found}) & wanted)
        return [rows.review_of(row, kept[row["task"]]) for row in found]

    def settle(self, review: Review, state: ReviewState, person: str = "", note: str = "") -> bool:
        """False if it was not pending any more."""
        said, now = {"state": state, "person": person, "note": redact(note)}, time.time()
        with self.database.transaction(write=True) as db:
            pending = reviews.update().where(*_is(review), reviews.c.state == "pending")
            if not db.execute(pending, said | {"settled_at": now}).rowcount:
                return False
            if state in ("approved", "rejected"):
                earlier = db.scalar(
                    sa.select(sa.func.count()).where(decisions.c.task == review.task)
                )
                place = {"task": review.task, "attempt": review.attempt, "at": now}
                db.execute(decisions.insert(), said | place | {"position": (earlier or 0) + 1})
            return True

    def _expire(self) -> None:
        late = (reviews.c.state == "pending") & (reviews.c.expires_at < time.time())
        if not self.query(sa.select(reviews.c.task).where(late).limit(1)):
            return
        with self.database.transaction(write=True) as db:
            ended = tasks.c.id.in_(sa.select(reviews.c.task).where(late, reviews.c.final))
            message = "Nobody settled the review in time."
            values = {"status": "rejected", "reason": "expired", "message": message}
            db.execute(tasks.update().where(ended), values)
            expire = reviews.update().where(late)
            db.execute(expire.values(state="expired", settled_at=reviews.c.expires_at))

    # Mistakes and retention

    def add_mistake(self, mistake: Mistake) -> None:
        """Recording the same one twice changes nothing."""
        with self.database.transaction(write=True) as db:
            _insert_new(db, mistakes, [asdict(mistake) | {"note": redact(mistake.note)}])

    def withdraw_mistake(self, task: str, kind: str) -> None:
        with self.database.transaction(write=True) as db:
            db.execute(mistakes.delete().filter_by(task=task, kind=kind))

    def mistakes(self, task: str | None = None) -> list[Mistake]:
        select = sa.select(mistakes).filter_by(**{"task": task} if task else {})
        return [Mistake(**row) for row in self.query(select.order_by(mistakes.c.at))]

    def oldest(self) -> float | None:
        """When the first task that is still kept began."""
        with self.database.transaction() as db:
            began: float | None = db.scalar(sa.select(sa.func.min(tasks.c.started_at)))
        return began

    def prune(self, seconds: float, dry_run: bool = False) -> int:
        """Forget the tasks in which nothing has happened for so long, unless they await review."""
        self._expire()
        awaited = sa.select(reviews.c.task).where(reviews.c.state == "pending")
        old = (tasks.c.updated_at < time.time() - seconds, tasks.c.id.not_in(awaited))
        with self.database.transaction(write=not dry_run) as db:
            if dry_run:
                return db.scalar(sa.select(sa.func.count()).select_from(tasks).where(*old)) or 0
            return db.execute(tasks.delete().where(*old)).rowcount


def _is(review: Review) -> tuple[sa.ColumnElement[bool], ...]:
    return reviews.c.task == review.task, reviews.c.attempt == review.attempt


def _add(task: str, amounts: dict[str, Any]) -> sa.Update:
    sums = {name: tasks.c[name] + amount for name, amount in amounts.items()}
    return tasks.update().where(tasks.c.id == task).values(**sums, updated_at=time.time())


def _change_rows(task: str, *given: StoredChange | None) -> list[dict[str, Any]]:
    unique = {kept.digest: kept for kept in given if kept}
    return [rows.change_row(kept) | {"task": task} for kept in unique.values()]


def _insert_new(db: sa.Connection, table: sa.Table, values: Iterable[dict[str, Any]]) -> None:
    insert = import_module(f"sqlalchemy.dialects.{db.dialect.name}").insert
    for row in values:
        db.execute(insert(table).on_conflict_do_nothing(), row)


def _changes(
    db: sa.Connection, where: sa.ColumnElement[bool]
) -> dict[str, dict[str, StoredChange]]:
    """By task, then by digest."""
    kept: dict[str, dict[str, StoredChange]] = defaultdict(dict)
    for row in db.execute(sa.select(changes).where(where)).mappings():
        kept[row["task"]][row["digest"]] = rows.kept_of(row)
    return kept
