"""Brings a set what people did to the automatically learned cases that it has already."""

from collections.abc import Mapping
from pathlib import Path

from editgate.cases import Case, jsonl, sets
from editgate.loop.record.learning import inbox
from editgate.workspace import Repository


def carry_over(repo: Repository, learned: Mapping[str, Case], out: Path) -> None:
    """Only what is new since the last time, so that what was done in the set itself stands."""
    if out.resolve() == inbox(repo).resolve():
        return
    journal, where = repo.state / "learned-seen.jsonl", str(out.resolve())
    seen = {row["id"]: row for row in jsonl.read_journal(journal) if row["set"] == where}
    with sets.editing(out) as cases:
        for name, now in learned.items():
            if (own := cases.get(name)) and own.digest == now.digest:
                was = seen.get(name, {"status": "candidate", "tags": []})
                old, new = set(was["tags"]), now.metadata.tags
                tags = [*own.metadata.tags, *(tag for tag in new if tag not in old)]
                kept = dict.fromkeys(tag for tag in tags if tag in new or tag not in old)
                status = {"status": now.status if own.status == was["status"] else own.status}
                cases[name] = own.with_metadata(tags=tuple(kept)).model_copy(update=status)
    for name, now in learned.items():
        row = {"set": where, "id": name, "status": now.status, "tags": list(now.metadata.tags)}
        if seen.get(name) != row:
            jsonl.append_line(journal, row)
