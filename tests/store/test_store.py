"""The same behaviour on SQLite and on PostgreSQL."""

import json
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from editgate.change import EXECUTABLE, Change, File
from editgate.errors import UsageError
from editgate.policy.store import StoreSettings
from editgate.store import (
    Attempt,
    Mistake,
    Outcome,
    Review,
    Spend,
    StoredChange,
    StoreError,
    open_store,
    schema,
)
from editgate.store.export import export
from editgate.verdict import CheckRun, Finding, Verdict

pytestmark = pytest.mark.slow

KEY = "sk-ant-" + "a1B2" * 8


@pytest.fixture
def store(tmp_path, store_settings):
    return open_store(tmp_path, store_settings)


def kept(data=b"\0\xff\r\n"):
    change = Change.between({"é.py": File(b"old")}, {"é.py": File(data, EXECUTABLE)})
    return StoredChange(change, change.digest, "old", "new")


def attempt(text="text", change=None):
    change = change or kept()
    finding = Finding("test-failed", text, "a.py", 3, "t::x", check="pytest", rule="p.yaml:2")
    runs = (CheckRun("pytest", "test", "failed", text, flaky=("f",)),)
    verdict = Verdict("rejected", text, (finding,), checks=runs, change=change.change)
    return Attempt(
        1, "finish", verdict, "retry", 0, "m", text, text, Spend(3, 4, usd=0.5), kept=change
    )


def begin(store, name, **more):
    store.begin(outcome := Outcome(name, more.pop("instruction", "Task"), **more))
    return outcome


def count(store, table):
    return store.query(sa.select(sa.func.count().label("n")).select_from(table))[0]["n"]


def test_a_task_comes_back_whole(store):
    outcome = begin(store, "abcdef", must_pass=("t::x",), base=kept(b"dirty"), session="s")
    tried = attempt()
    assert store.add_attempt("abcdef", tried) == 1
    outcome = replace(outcome, status="review", kept=kept(), ended_at=time.time())
    store.update(outcome, review := Review("abcdef", 1, kept(), "tree"))
    assert store.get("ABCD") == replace(outcome, attempts=(tried,), spend=tried.spend)
    assert store.reviews() == [review]
    (row,) = store.query(sa.select(schema.findings.c["code", "check", "rule"]))
    assert tuple(row.values()) == ("test-failed", "pytest", "p.yaml:2")
    assert [store.settle(review, "approved") for _ in range(2)] == [True, False]


def test_the_migrations_give_todays_tables(store):
    with store.database.transaction() as db:
        context = MigrationContext.configure(db)
        assert context.get_current_revision() == schema.REVISION
        assert compare_metadata(context, schema.metadata) == []


def test_no_secret_reaches_a_table(store):
    secret = kept(f"key = '{KEY}'\n".encode())
    outcome = begin(store, "abcdef", instruction=KEY, base=secret)
    store.add_attempt("abcdef", attempt(f"saw {KEY}", secret))
    store.update(replace(outcome, message=KEY), Review("abcdef", 1, secret, "t", message=KEY))
    store.add_mistake(Mistake("abcdef", "override", note=KEY))
    for table in schema.metadata.tables.values():
        assert KEY not in str(store.query(sa.select(table)))
    stored = store.get("abcdef")
    assert stored.redacted and stored.attempts[0].kept.digest == secret.digest
    assert stored.base.change.after["é.py"].data == b"key = '[redacted:anthropic-key]'\n"


def test_any_text_can_be_stored(store):
    text = "nul \0, half \udcff, quote '); --"
    begin(store, "abcdef", instruction=text)
    store.add_attempt("abcdef", attempt(text))
    stored = store.get("abcdef")
    assert stored.instruction == "nul \\x00, half \\udcff, quote '); --"
    assert stored.feedback == text


def test_prompts_can_be_left_out(tmp_path):
    store = open_store(tmp_path, StoreSettings(prompts=False))
    begin(store, "abcdef")
    store.add_attempt("abcdef", attempt())
    assert (store.get("abcdef").attempts[0].prompt, store.get("abcdef").feedback) == ("", "text")


def test_fifty_tasks_write_at_once_to_a_new_store(tmp_path, store_settings):
    def work(number):
        store = open_store(tmp_path, store_settings)
        outcome = begin(store, f"task{number:02}", started_at=1.0)
        numbers = [store.add_attempt(outcome.id, attempt()) for _ in range(2)]
        store.update(replace(outcome, status="rejected", ended_at=2.0))
        return numbers

    with ThreadPoolExecutor(50) as pool:
        assert list(pool.map(work, range(50))) == [[1, 2]] * 50
    outcomes = list(open_store(tmp_path, store_settings).outcomes())
    assert [(len(o.attempts), o.spend.tokens, o.cost) for o in outcomes] == [(2, 14, 1)] * 50


def test_pages_lose_and_repeat_nothing(store, monkeypatch):
    monkeypatch.setattr("editgate.store.store._PAGE", 2)
    for number in range(7):
        begin(store, f"task{number}", started_at=number // 3 + 0.1, ended_at=9.0)
    assert [o.id[-1] for o in store.outcomes()] == list("6543210")
    assert [o.id[-1] for o in store.outcomes(limit=3)] == list("654")


KILLED = """
import os, sys, pathlib, sqlalchemy as sa
from editgate.policy.store import StoreSettings
from editgate.store import open_store

@sa.event.listens_for(sa.Engine, "after_cursor_execute")
def die(connection, cursor, statement, *rest):
    if "CREATE TABLE findings" in statement:
        os.kill(os.getpid(), 9)

open_store(pathlib.Path(sys.argv[1]), StoreSettings(url=sys.argv[2] or None))
"""


def test_a_kill_during_a_migration_leaves_nothing_half_done(tmp_path, store_settings):
    done = subprocess.run([sys.executable, "-c", KILLED, tmp_path, store_settings.url or ""])
    assert done.returncode == -9
    store = open_store(tmp_path, store_settings)
    begin(store, "abcdef")
    assert store.add_attempt("abcdef", attempt()) == 1


def test_a_store_that_is_up_to_date_needs_no_alembic(tmp_path):
    open_store(tmp_path)
    script = (
        "import sys, pathlib; from editgate.store import open_store\n"
        "assert 'sqlalchemy' not in sys.modules\n"
        "open_store(pathlib.Path(sys.argv[1])); assert 'alembic' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == 0


def test_a_newer_store_is_left_alone(store, tmp_path, store_settings):
    with store.database.transaction(write=True) as db:
        db.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StoreError, match="newer editgate"):
        open_store(tmp_path, store_settings)


def test_retention_spares_what_awaits_review(store, monkeypatch):
    with monkeypatch.context() as past:
        past.setattr(time, "time", lambda: 1000.0)
        for name in ("old1", "old2"):
            outcome = begin(store, name)
            store.add_attempt(name, attempt())
        store.update(outcome, Review("old2", 1, kept(), "tree"))
    begin(store, "new1", ended_at=1.0)
    assert (store.prune(3600, dry_run=True), store.prune(3600), store.prune(3600)) == (1, 1, 0)
    assert {outcome.id for outcome in store.outcomes()} == {"old2", "new1"}
    assert {count(store, t) for t in (schema.texts, schema.findings, schema.changes)} == {1}


def test_export_loses_no_byte_of_a_change(store):
    begin(store, "abcdef")
    store.add_attempt("abcdef", attempt())
    store.add_mistake(Mistake("abcdef", "revert"))
    (line,) = map(json.loads, export(store))
    assert (line["version"], line["mistakes"][0]["kind"]) == (1, "revert")
    assert Change.from_json(line["attempts"][0]["change"]["files"]) == kept().change


def test_a_full_disk_loses_only_the_attempt_in_hand(tmp_path):
    store = open_store(tmp_path)
    begin(store, "abcdef")

    def shrink(connection, _):
        if isinstance(connection, sqlite3.Connection):
            connection.execute("PRAGMA max_page_count = 1")

    sa.event.listen(sa.pool.Pool, "connect", shrink)
    try:
        with pytest.raises(StoreError, match="disk is full"):
            store.add_attempt("abcdef", attempt("long " * 20_000))
    finally:
        sa.event.remove(sa.pool.Pool, "connect", shrink)
    assert store.add_attempt("abcdef", attempt()) == 1


def test_a_damaged_file_is_named_and_kept(tmp_path):
    (tmp_path / "store.db").write_text("not a database, " * 100)
    with pytest.raises(StoreError, match=r"store\.db cannot be used"):
        open_store(tmp_path)
    assert (tmp_path / "store.db").read_text().startswith("not a database")


@pytest.mark.parametrize("url", ["${NOT_SET_HERE}", "mysql://u:hunter22@h/d", "sqlite://", "what"])
def test_a_bad_url_is_bad_usage(tmp_path, url):
    with pytest.raises(UsageError) as caught:
        open_store(tmp_path, StoreSettings(url=url))
    assert "hunter22" not in str(caught.value)


def test_a_server_that_is_down_does_not_show_the_password(tmp_path):
    with pytest.raises(StoreError) as caught:
        open_store(tmp_path, StoreSettings(url=f"postgresql://u:hunter22@/d?host={tmp_path}"))
    assert "hunter22" not in str(caught.value)
