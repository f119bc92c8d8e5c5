"""Each page's time with 100,000 attempts stored, beside its time with a hundredth of them.

    python benchmarks/dashboard.py [--attempts N] [--postgres URL]

The tasks are made up, and all fall within the overview's default period, which is its worst case.
Pages are fetched over HTTP. It exits with 1 if a page's median is a second or more.
"""

import argparse
import os
import random
import secrets
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx2
import sqlalchemy as sa

from editgate.cases import Case, Metadata, merge
from editgate.change import Change, File
from editgate.demo import task
from editgate.evals.runs import Result, Run, Runs, Variant
from editgate.gate import Gate
from editgate.loop.record.task_record import store_of
from editgate.server.listener import Server
from editgate.store import Attempt, Mistake, Outcome, Review, Spend, StoredChange, schema
from editgate.store.store import Store
from editgate.verdict import Finding, Verdict
from editgate.web import dashboard

REPEATS, PATTERNS, BATCH = 5, 200, 2000
MODELS = {"model-a": 0.62, "model-b": 0.5, "model-c": 0.36}  # the chance that an attempt passes
FINDINGS = (
    Finding("test-failed", "test_total failed: assert 3 == 4", "tests/test_a.py", check="pytest"),
    Finding("lint", "F821 Undefined name `amount`", "shop/a.py", check="ruff"),
    Finding("syntax", "SyntaxError: '(' was never closed", "shop/a.py", check="python-compile"),
    Finding("forbidden", "Do not use `float(`.", "shop/a.py", check="cents", rule="rules:2"),
)
POLICY = 'criteria:\n  - {name: cents, forbid: "float("}\n  - max_changed_lines: 400\n'
CODE = "".join(f"value_{n} = compute({n})\n" for n in range(60))
CHANGE = Change.between({"a.py": File(CODE.encode())}, {"a.py": File(CODE[200:].encode())})
KEPT = StoredChange(CHANGE, CHANGE.digest)


def add_pattern(store: Store, chance: random.Random) -> None:
    """One task, stored as the loop would store it."""
    model = chance.choice(list(MODELS))
    task = Outcome(secrets.token_hex(6), "Make the totals add up.\n" + CODE[:300], model=model)
    store.begin(task)
    for number in (1, 2, 3, 4):
        passed = chance.random() < MODELS[model]
        found = () if passed else tuple(chance.choices(FINDINGS, k=chance.randint(1, 3)))
        verdict = Verdict("accepted" if passed else "rejected", CODE[:500], found, change=CHANGE)
        spend = Spend(4000, 500, usd=0.02, check_seconds=chance.uniform(0.1, 4))
        rung = number // 4
        store.add_attempt(
            task.id, Attempt(0, "finish", verdict, "retry", rung, model, CODE, "", spend, kept=KEPT)
        )
        if passed:
            break
    review = None if passed else Review(task.id, number, KEPT, "")
    ending = ("accepted", "passed") if passed else ("review", "attempts")
    store.update(
        Outcome(task.id, task.instruction, *ending, model=model, rung=rung, ended_at=time.time()),
        review,
    )
    if review and chance.random() < 0.6:
        store.settle(review, "approved", "the benchmark")
        store.add_mistake(Mistake(task.id, "override", number))


def fill_store(store: Store, attempts: int) -> None:
    """Copies the patterns' rows, since storing each task by itself would take many minutes."""
    chance = random.Random(0)
    for _ in range(min(PATTERNS, attempts // 4)):
        add_pattern(store, chance)
    patterns = defaultdict(list)
    for table in schema.metadata.sorted_tables:
        for row in store.query(sa.select(table)):
            patterns[row.get("task") or row["id"]].append((table, dict(row)))
    ordered = sorted(patterns.values(), key=lambda rows: rows[0][1]["started_at"])
    stored = sum(rows[0][1]["attempts"] for rows in ordered)
    while stored < attempts:
        batch = defaultdict(list)
        while stored < attempts and len(batch[schema.tasks]) < BATCH:
            name, age = chance.randbytes(6).hex(), 29 * schema.DAY * (1 - stored / attempts)
            for table, row in chance.choice(ordered):
                times = {k: v - age for k, v in row.items() if k.split("_")[-1] == "at" and v}
                batch[table].append(row | times | {"task" if "task" in row else "id": name})
                stored += table is schema.attempts
        with store.database.transaction(write=True) as db:
            for table in filter(batch.get, schema.metadata.sorted_tables):
                db.execute(table.insert(), batch[table])
    if not store.database.sqlite:
        with store.database.transaction(write=True) as db:
            for table in schema.metadata.tables:
                db.exec_driver_sql(f"ANALYZE {table}")  # as autovacuum would have by now


def fill_evals(gate: Gate, count: int) -> None:
    chance, runs, diff = random.Random(0), Runs(gate.repo.state), CHANGE.diff()
    about = {"instruction": "Fix it.", "context": CODE, "metadata": Metadata(tags=("bug",))}
    cases = [Case(id=f"case-{n}", ground_truth=diff, form="patch", **about) for n in range(count)]
    merge(gate.repo.root / "set.jsonl", cases)
    planned = {case.id: case.digest for case in cases}
    for name, share in MODELS.items():
        head = {"started": "2026-01-01T00:00:00+00:00", "set": "set.jsonl", "set_hash": ""}
        runs.create(Run(id=name, planned=planned, variant=Variant(agent=name), **head))
        for case, digest in planned.items():
            status = "passed" if chance.random() < share else "failed"
            runs.add(name, Result(case=case, digest=digest, status=status, diff=diff, raw=diff))


@contextmanager
def own_schema(url: str) -> Iterator[str]:
    """A URL for a new schema in that database, which is dropped afterwards."""
    given, name = sa.make_url(url).set(drivername="postgresql+psycopg"), f"b{secrets.token_hex(6)}"
    with sa.create_engine(given, isolation_level="AUTOCOMMIT").connect() as db:
        db.exec_driver_sql(f"CREATE SCHEMA {name}")
        try:
            own = given.update_query_dict({"options": f"-csearch_path={name}"})
            yield own.render_as_string(hide_password=False)
        finally:
            db.exec_driver_sql(f"DROP SCHEMA {name} CASCADE")


def pages(store: Store) -> dict[str, str]:
    review = store.reviews(limit=1)[0]
    return {
        "overview": "/",
        "overview, one day": "/?days=1",
        "overview, one model": "/?model=model-b",
        "tasks": "/tasks",
        "tasks, last page": "/tasks?page=999999",
        "tasks, searched": "/tasks?q=nowhere",
        "tasks, by finding and model": "/tasks?code=lint&check=ruff&model=model-b",
        "a task": f"/tasks/{review.task}",
        "review queue": "/reviews",
        "a review": f"/reviews/{review.id}",
        "cases": "/cases",
        "a case": "/case?set=set.jsonl&id=case-1",
        "runs": "/runs",
        "a run": "/runs/model-a",
        "an answer": "/runs/model-a/answer?case=case-1",
        "a comparison": "/compare?before=model-a&after=model-b",
    }


def measure(attempts: int, postgres: str | None) -> dict[str, list[float]]:
    with ExitStack() as stack:
        root, policy = Path(stack.enter_context(tempfile.TemporaryDirectory())), POLICY
        if postgres:
            os.environ["BENCHMARK_STORE"] = stack.enter_context(own_schema(postgres))
            policy += 'store: {url: "${BENCHMARK_STORE}"}\n'
        task.create(root, {"editgate.yaml": policy})
        gate = stack.enter_context(Gate(root))
        fill_store(store := store_of(gate), attempts)
        fill_evals(gate, max(2, attempts // 100))
        url = stack.enter_context(Server().running(dashboard(gate)))
        client = stack.enter_context(httpx2.Client(base_url=url, timeout=120, trust_env=False))
        return {
            name: [
                client.get(path).raise_for_status().elapsed.total_seconds() for _ in range(REPEATS)
            ]
            for name, path in pages(store).items()
        }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--attempts", type=int, default=100_000)
    parser.add_argument("--postgres", metavar="URL", help="use this server in place of SQLite")
    given = parser.parse_args()
    few, many = (measure(n, given.postgres) for n in (given.attempts // 100, given.attempts))
    print(f"Median of {REPEATS} loads, in ms; load average {os.getloadavg()[0]:.1f}")
    print(f"{'page':<28}{given.attempts // 100:>9,}{given.attempts:>9,}{'ratio':>7}{'slowest':>9}")
    for name, times in many.items():
        small, large = (statistics.median(one) * 1000 for one in (few[name], times))
        print(f"{name:<28}{small:>9.0f}{large:>9.0f}{large / small:>7.1f}{max(times) * 1000:>9.0f}")
    return int(any(statistics.median(times) >= 1 for times in many.values()))


if __name__ == "__main__":
    sys.exit(main())
