"""Records to rows and back. Secrets are redacted here, before anything is stored."""

import json
import time
import zlib
from collections.abc import Mapping
from dataclasses import asdict, fields, replace
from typing import Any

from editgate.change import Change, FileChange
from editgate.redact import redact, redact_file, redact_json
from editgate.store.records import Attempt, Outcome, Review, ReviewDecision, Spend, StoredChange
from editgate.store.schema import DAY
from editgate.verdict import Verdict

Row = Mapping[Any, Any]
Changes = Mapping[str, StoredChange]

MOST_CHARACTERS = 1_000_000  # of a prompt or a reply
_MESSAGE = 300


def task_row(outcome: Outcome) -> dict[str, Any]:
    """The columns that describe a task. The store updates the counts and sums itself."""
    row = _plain(outcome, "attempts", "decisions", "spend")
    row |= {name: redact(row[name]) for name in ("instruction", "message")}
    row |= {name: row[name] and row[name].digest for name in ("base", "kept")}
    return row | {"day": int(outcome.started_at // DAY), "updated_at": time.time()}


def outcome_of(row: Row, attempts: list[Attempt], decided: list[Row], changes: Changes) -> Outcome:
    values = _picked(Outcome, row)
    values |= {name: tuple(row[name]) for name in ("files", "must_pass", "allow")}
    values |= {name: changes.get(row[name]) for name in ("base", "kept")}
    values["attempts"] = tuple(attempts)
    values["decisions"] = tuple(ReviewDecision(**_picked(ReviewDecision, r)) for r in decided)
    return Outcome(**values, spend=Spend(**_picked(Spend, row)))


def attempt_row(attempt: Attempt) -> dict[str, Any]:
    return {
        **_plain(attempt, "verdict", "prompt", "reply", "spend"),
        **asdict(attempt.spend),
        "kept": attempt.kept and attempt.kept.digest,
        "status": attempt.status,
        "unchecked": attempt.verdict.unchecked,
        "day": int(attempt.at // DAY),
    }


def text_row(attempt: Attempt, prompts: bool) -> dict[str, Any]:
    said = {"prompt": attempt.prompt, "reply": attempt.reply}
    row = {name: redact(text)[:MOST_CHARACTERS] if prompts else "" for name, text in said.items()}
    return row | {"verdict": redact_json(attempt.verdict.to_json())}


def finding_rows(verdict: Row) -> list[dict[str, Any]]:
    """From a verdict's redacted JSON."""
    names = ("code", "check", "rule", "severity", "path", "test")
    return [
        {name: found[name] for name in names}
        | {"position": n, "message": found["message"][:_MESSAGE]}
        for n, found in enumerate([*verdict["findings"], *verdict["warnings"]])
    ]


def attempt_of(row: Row, changes: Changes) -> Attempt:
    kept = changes.get(row["kept"])
    verdict = Verdict.from_json(row["verdict"], kept.change if kept else None)
    values: dict[str, Any] = _picked(Attempt, row) | {"kept": kept, "verdict": verdict}
    return Attempt(**values, spend=Spend(**_picked(Spend, row)))


def change_row(kept: StoredChange) -> dict[str, Any]:
    files = (FileChange(f.path, redact_file(f.before), redact_file(f.after)) for f in kept.change)
    clean = Change(tuple(files))
    data = zlib.compress(json.dumps(clean.to_json()).encode())
    redacted = kept.redacted or clean != kept.change
    return _plain(kept, "change") | {"data": data, "redacted": redacted}


def kept_of(row: Row) -> StoredChange:
    return StoredChange(
        Change.from_json(json.loads(zlib.decompress(row["data"]))), **_picked(StoredChange, row)
    )


def review_row(review: Review) -> dict[str, Any]:
    texts = {"message": redact(review.message), "note": redact(review.note)}
    return _plain(review) | texts | {"kept": review.kept and review.kept.digest}


def review_of(row: Row, changes: Changes) -> Review:
    return replace(Review(**_picked(Review, row)), kept=changes.get(row["kept"]))


def _plain(record: Any, *left_out: str) -> dict[str, Any]:
    return {f.name: getattr(record, f.name) for f in fields(record) if f.name not in left_out}


def _picked(kind: Any, row: Row) -> dict[str, Any]:
    return {f.name: row[f.name] for f in fields(kind) if f.name in row}
