import asyncio
import json

import pytest
from support.loop import (
    BAD,
    EMPTY_TEST,
    MUST_PASS,
    ORIGINAL,
    RIGHT,
    RIGHT_LINE,
    WORSE,
    WRONG,
    Scripted,
    new_file,
    stats,
)
from support.repos import PROJECT, git, replace, write

import editgate
from editgate.agents import Reply, Usage
from editgate.loop import Task, run
from editgate.loop.record.task_record import store_of

pytestmark = pytest.mark.slow


def test_a_wrong_edit_goes_back_with_the_failing_test(make_repo):
    repo = make_repo(PROJECT | {"tests/test_empty.py": EMPTY_TEST})
    agent = Scripted(WRONG, lambda _: RIGHT if stats(repo) == ORIGINAL else "written too early")
    outcome = editgate.guard(repo)(agent)("Empty is 0.0", files=["stats.py"], must_pass=[MUST_PASS])
    assert [attempt.status for attempt in outcome.attempts] == ["rejected", "accepted"]
    assert (outcome.status, outcome.applied, outcome.exit_code) == ("accepted", True, 0)
    first, second = (turn.prompt for turn in agent.turns)
    assert all(part in first for part in ("Empty is 0.0", ORIGINAL, MUST_PASS))
    assert all(part in second for part in (first, "test_mean", "+    return 0.0", "discarded"))
    assert RIGHT_LINE in stats(repo)
    assert git(repo, "status", "--short") == "M stats.py"


def test_nothing_lands_when_attempts_run_out(quick):
    gate = quick()
    outcome = editgate.guard(gate)(Scripted(BAD, "I looked at it.", None))("Task")
    assert (outcome.status, outcome.reason, outcome.exit_code) == ("rejected", "attempts", 1)
    assert [a.verdict.findings[0].code for a in outcome.attempts][1:] == ["no-edit", "no-edit"]
    assert git(gate.repo.root, "status", "--short") == ""


def test_repair_builds_on_the_rejected_edit(quick):
    gate = quick("retry: {start: repair}")
    agent = Scripted(BAD, replace("stats.py", "0  # BAD", "1"))
    outcome = editgate.guard(gate)(agent)("Task", files="stats.py")
    assert outcome.accepted
    assert "on top of it" in agent.turns[1].feedback
    assert stats(gate.repo.root) == "def mean(xs):\n    return 1\n"


def test_a_bare_block_is_for_the_one_named_file(quick):
    gate = quick()
    answer = f"```python\ndef mean(xs):\n    {RIGHT_LINE}\n```"
    assert editgate.guard(gate)(Scripted(answer))("Task", files=["stats.py"]).accepted
    assert RIGHT_LINE in stats(gate.repo.root)


def test_an_agent_may_edit_its_copy(quick):
    gate, copies = quick(), []

    def agent(turn):
        copies.append(turn.workdir)
        write(turn.workdir, {f"try{turn.attempt}.py": "BAD\n" if turn.attempt == 1 else "x = 1\n"})

    assert editgate.guard(gate)(agent)("Task").change.paths == ["try2.py"]
    assert not any(copy.exists() for copy in copies)


def test_a_cut_off_reply_is_never_applied_even_in_shadow_mode(quick):
    gate = quick("mode: shadow\nretry: {attempts: 1}")
    outcome = editgate.guard(gate)(Scripted(Reply(RIGHT, cut_off=True)))("Task")
    assert outcome.verdict.findings[0].code == "truncated"
    assert stats(gate.repo.root) == ORIGINAL


def test_shadow_mode_records_and_blocks_nothing(quick):
    gate = quick("mode: shadow")
    outcome = editgate.guard(gate)(Scripted(BAD))("Task")
    assert (outcome.status, outcome.applied, outcome.exit_code) == ("rejected", True, 0)
    assert len(store_of(gate).get(outcome.id).attempts) == 1
    assert "BAD" in stats(gate.repo.root)


@pytest.mark.parametrize(("on_error", "lands"), [("block", False), ("allow", True)])
def test_a_check_that_cannot_run_is_not_retried(make_repo, on_error, lands):
    policy = f"on_error: {on_error}\nchecks: [{{run: no-such-tool-here, stage: lint}}]"
    repo, agent = make_repo(PROJECT | {"editgate.yaml": policy}), Scripted(RIGHT)
    outcome = editgate.guard(repo)(agent)("Task")
    assert (outcome.status, len(agent.turns), outcome.unchecked) == ("error", 1, lands)
    assert (stats(repo) != ORIGINAL, outcome.exit_code) == (lands, 0 if lands else 4)


def raises(error):
    def agent(turn):
        raise error

    return agent


@pytest.mark.parametrize("answer", [raises(editgate.GiveUp("No spec.")), "**GIVE UP:** No spec."])
def test_an_agent_may_give_up(quick, answer):
    outcome = editgate.guard(quick())(Scripted(BAD, answer))("Task")
    assert (outcome.status, outcome.reason) == ("rejected", "gave-up")
    assert outcome.message == "The agent gave up: No spec."


@pytest.mark.parametrize("error", [ZeroDivisionError("mine"), KeyboardInterrupt()])
def test_the_agents_own_exception_comes_through_and_ends_the_task(quick, error):
    gate = quick()
    with pytest.raises(type(error)):
        editgate.guard(gate)(raises(error))("Task")
    (outcome,) = store_of(gate).outcomes()
    assert (outcome.status, bool(outcome.ended_at)) == ("error", True)


def test_the_money_budget_uses_the_policys_prices(quick):
    gate = quick(
        "retry: {attempts: 9, budget: {usd: 5}, prices: [{model: m, input: 2, output: 10}]}"
    )
    outcome = editgate.guard(gate)(Scripted(Reply(BAD, model="m-1", usage=Usage(10**6, 10**5))))(
        "T"
    )
    assert (outcome.reason, len(outcome.attempts), outcome.cost) == ("budget", 2, 6)


def test_an_unknown_price_is_never_zero(quick, capsys):
    gate = quick("retry: {budget: {usd: 5}}")
    outcome = editgate.guard(gate)(Scripted(Reply(RIGHT, model="m", usage=Usage(5, 5))))("Task")
    assert outcome.to_json()["cost"] is None
    assert "retry.prices" in capsys.readouterr().err


def test_a_file_that_the_user_edits_meanwhile_is_not_overwritten(quick):
    gate = quick()
    mine = {"stats.py": "# mine\n"}
    outcome = editgate.guard(gate)(lambda _: write(gate.repo.root, mine) or RIGHT)("Task")
    assert (outcome.status, outcome.reason) == ("error", "conflict")
    assert stats(gate.repo.root) == "# mine\n"
    assert RIGHT_LINE in outcome.change.diff()


@pytest.mark.parametrize(("name", "status"), [("notes.txt", "accepted"), ("frozen", "error")])
def test_a_change_is_checked_again_if_other_files_have_moved(make_repo, name, status):
    check = {"run": "! test -e frozen || ! grep -q else stats.py", "stage": "lint"}
    repo = make_repo(PROJECT | {"editgate.yaml": json.dumps({"checks": [check]})})
    outcome = editgate.guard(repo)(lambda _: write(repo, {name: ""}) or RIGHT)("Task")
    assert (outcome.status, stats(repo) != ORIGINAL) == (status, status == "accepted")


def test_async_agents_run_side_by_side_on_the_callers_loop(quick):
    gate = quick()

    async def main():
        together = asyncio.Barrier(3)

        @editgate.guard(gate)
        async def agent(turn):
            await together.wait()
            return new_file(f"{turn.instruction}.py", "x = 1\n" if turn.feedback else "BAD\n")

        return await asyncio.gather(*map(agent, "abc"))

    outcomes = asyncio.run(main())
    assert [(o.status, len(o.attempts)) for o in outcomes] == [("accepted", 2)] * 3
    assert git(gate.repo.root, "status", "--short").count("??") == 3


def test_cancelling_an_async_task_stops_the_agent(quick):
    gate = quick()

    async def main():
        asked = asyncio.Event()

        @editgate.guard(gate)
        async def agent(turn):
            asked.set()
            await asyncio.Event().wait()

        running = asyncio.create_task(agent("Task"))
        await asked.wait()
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running

    asyncio.run(main())
    assert next(store_of(gate).outcomes()).reason == "interrupted"


def test_an_eval_run_leaves_no_trace(quick):
    gate = quick()
    base = gate.repo.tree("HEAD")
    write(gate.repo.root, {"stats.py": "# elsewhere\n"})
    agent = Scripted(BAD, WORSE, RIGHT)
    task = Task(gate, "Task", base=base, land=False, store=False)
    outcome = run(task, agent, prompt=lambda task, last: "blind")
    assert (outcome.status, outcome.applied, outcome.change.paths) == (
        "accepted",
        False,
        ["stats.py"],
    )
    assert {turn.prompt for turn in agent.turns} == {"blind"}
    assert stats(gate.repo.root) == "# elsewhere\n"
    assert not (gate.repo.state / "store.db").exists()


def test_a_value_that_cannot_be_read_raises_at_once(quick):
    agent = Scripted({"patch": RIGHT})
    with pytest.raises(editgate.UsageError, match="cannot read"):
        editgate.guard(quick())(agent)("Task")
    assert len(agent.turns) == 1


def test_work_in_the_copy_counts_whatever_is_returned(quick):
    agent = Scripted(lambda turn: (turn.workdir / "new.py").write_text("x = 1\n"))
    assert editgate.guard(quick())(agent)("Task").change.paths == ["new.py"]
