"""The store as JSON Lines: one task a line, with all that belongs to it."""

import json
from collections.abc import Iterator
from typing import Any

from editgate.store.records import StoredChange
from editgate.store.store import Store

VERSION = 1


def export(store: Store, since: float = 0) -> Iterator[str]:
    """Newest first. A line is the outcome's JSON, with its changes in their lossless form."""
    for outcome in store.outcomes(since=since):
        line: dict[str, Any] = {"version": VERSION} | outcome.to_json()
        line |= {"base": _lossless(outcome.base), "change": _lossless(outcome.kept)}
        for data, attempt in zip(line["attempts"], outcome.attempts, strict=True):
            data["change"] = _lossless(attempt.kept)
        line["reviews"] = [review.to_json() for review in store.reviews(None, outcome.id)]
        line["mistakes"] = [mistake.to_json() for mistake in store.mistakes(outcome.id)]
        yield json.dumps(line) + "\n"


def _lossless(kept: StoredChange | None) -> dict[str, Any] | None:
    return {"redacted": kept.redacted, "files": kept.change.to_json()} if kept else None
