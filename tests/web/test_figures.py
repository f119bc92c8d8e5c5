"""Figures against sums that are worked out here, on both databases."""

import time
from dataclasses import replace

import pytest

from editgate.policy.load import parse_policy
from editgate.store import Attempt, Mistake, Outcome, Review, Spend, figures, open_store
from editgate.store.figures import RuleCount, Scope, StoreExtent, Totals
from editgate.store.schema import DAY
from editgate.verdict import Finding, Verdict
from editgate.web.overview import rules
from editgate.web.trends import step_for

TODAY = int(time.time() // DAY * DAY)
PAID = Spend(10, 10, usd=1.0, check_seconds=2.0)
UNPRICED = Spend(10, 10, unpriced_tokens=20, check_seconds=2.0)
LINT = Finding("lint", "F821", check="ruff")
RULE = Finding("forbidden", "No.", check="no-bad", rule="editgate.yaml:2")


def add(store, name, tries, *, days=0, model="a", spend=PAID, wait=None, **ending):
    """`tries` has each attempt's findings."""
    task = Outcome(name, f"Do 100% of {name}", started_at=TODAY - days * DAY)
    store.begin(task)
    for found in tries:
        verdict = Verdict("rejected" if found else "accepted", findings=tuple(found))
        store.add_attempt(name, Attempt(0, "finish", verdict, model=model, spend=spend))
        model = "stronger"
    review = wait and Review(
        name, 1, None, "", state="approved", message="?", created_at=5, settled_at=5 + wait
    )
    ending = {"status": "accepted", "reason": "passed", "ended_at": time.time()} | ending
    store.update(replace(task, **ending), review)


@pytest.fixture
def store(tmp_path, store_settings):
    store = open_store(tmp_path, store_settings)
    add(store, "first", [[]])
    add(store, "undone", [[]], model=None, spend=UNPRICED)
    add(store, "rescued", [[LINT, LINT], []])
    add(store, "climbed", [[LINT], []], rung=1, model="b")
    add(store, "forced", [[RULE]], reason="approved", wait=60)
    add(store, "broke", [[RULE]], status="error", reason="error")
    add(store, "going", [[replace(RULE, code="policy-changed")]], status="open", ended_at=None)
    add(store, "old", [[LINT]], days=40, status="rejected", reason="attempts")
    store.add_mistake(Mistake("forced", "override", 1))
    store.add_mistake(Mistake("undone", "revert", 1))
    return store


def test_figures_and_the_lists_behind_them(store):
    month = Scope(TODAY - 30 * DAY)
    totals = figures.totals(store, month, DAY)
    total = Totals.of(totals.values())
    assert {key: t.tasks for key, t in totals.items()} == {
        (TODAY, "a"): 4,
        (TODAY, "b"): 1,
        (TODAY, "unnamed"): 1,
    }
    assert (total.first_try_rate, total.stumbled, total.asked) == (2 / 6, 4, 1)
    # Seven priced attempts, the failed task's too, for four accepted changes with a price.
    assert (total.cost_per_change, total.gate_wait, total.person_wait) == (7 / 4, 2, 60)
    for kind, names in {
        "first_try": {"first", "undone"},
        "rescued": {"rescued", "climbed"},
        "escalated": {"climbed", "forced"},
        "overridden": {"forced"},
        "reverted": {"undone"},
        "error": {"broke"},
    }.items():
        lines = figures.task_lines(store, month, figures.task_filter(kind), 0, 50)
        assert ({line.id for line in lines}, getattr(total, kind)) == (names, len(names))
    assert figures.extent(store, Scope()) == StoreExtent(7, TODAY - 40 * DAY, TODAY)
    assert figures.extent(store, Scope(model="nobody")) is None
    assert totals[TODAY, "unnamed"].cost_per_change is None

    found = [(r.code, r.tasks, r.findings) for r in figures.recurring(store, month, 2)]
    assert found == [("forbidden", 2, 2), ("lint", 2, 3)]
    assert [(r.code, r.tasks) for r in figures.recurring(store, Scope(), 1)] == [("lint", 3)]
    assert [r.findings for r in figures.recurring(store, Scope(model="b"), 9)] == [1]
    assert [(f.check, f.findings) for f in figures.rule_counts(store)] == [("no-bad", 2)]


def test_an_override_is_no_escalation_and_an_early_abort_is_an_error(store):
    add(store, "pushed", [[RULE]], reason="approved")
    store.update(store.get("pushed"), Review("pushed", 1, None, "", state="approved", settled_at=0))
    add(store, "aborted", [], status="error", reason="error")
    total = Totals.of(figures.totals(store, Scope(), DAY).values())
    assert (total.escalated, total.asked, total.person_wait, total.error) == (2, 1, 60, 2)
    for kind in figures.KINDS.keys() & vars(total):
        listed = figures.count_tasks(store, Scope(), figures.task_filter(kind))
        assert listed == getattr(total, kind), kind


def test_lists_are_searched_and_paged(store):
    def ids(scope=None, offset=0, limit=50, **given):
        where = figures.task_filter(**given)
        return [t.id for t in figures.task_lines(store, scope or Scope(), where, offset, limit)]

    assert len(ids()) == 8 and ids()[-1] == "old"
    assert [name for at in (0, 3, 6) for name in ids(offset=at, limit=3)] == ids()
    assert ids(text="100% OF RES") == ["rescued"]
    assert ids(text="1%s") == ids(text="\0'") == []
    assert ids(Scope(model="b"), code="lint", check="ruff") == ["climbed"]


def test_a_rule_keeps_its_count_when_its_line_moves():
    policy = b"criteria:\n- {forbid: a, name: named}\n- forbid: b\n- forbid: c\n"
    fired = [
        RuleCount("named", "p:9", 2, 5),
        RuleCount("named", "p:2", 1, 7),
        RuleCount("forbid", "p:3", 1, 1),
    ]
    found = rules(parse_policy(policy, "p").criteria, fired)
    assert [(rule.about, rule.findings, rule.last) for rule in found] == [
        ("forbid: c", 0, None),
        ("forbid: b", 1, 1),
        ("forbid: a", 3, 7),
    ]


def test_a_point_covers_more_time_when_tasks_are_few():
    assert [step_for(StoreExtent(tasks, 0, 30 * DAY)) for tasks in (5000, 20)] == [DAY, 7 * DAY]
