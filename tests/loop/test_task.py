import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.loop import BAD, ORIGINAL, QUICK, RIGHT, RIGHT_LINE, call, new_file, stats
from support.repos import PROJECT, cli, git, replace, write

from editgate import Gate, Task, UsageError
from editgate.agents import Reply, Usage
from editgate.errors import Cancelled
from editgate.loop import review
from editgate.loop.record.task_record import store_of

KEY = "sk-ant-" + "a1B2" * 8


def test_proposals_pile_up_and_land_at_the_finish(quick):
    gate = quick()
    task = Task(gate, "Task")
    assert task.propose(new_file("a.py")).action == "proceed"
    assert task.propose(BAD).action == "retry"
    assert task.propose(replace("a.py", "1", "2")).action == "proceed"
    assert git(gate.repo.root, "status", "--short") == ""
    decision = task.finish(RIGHT)
    assert (decision.action, decision.ended, decision.verdict.applied) == ("proceed", True, True)
    assert (gate.repo.root / "a.py").read_text() == "x = 2\n"
    assert store_of(gate).get(task.id).change.paths == ["a.py", "stats.py"]
    with pytest.raises(UsageError, match="has ended"):
        task.propose(RIGHT)


def test_an_earlier_proposal_cannot_change_the_policy_for_a_later_one(quick):
    task = Task(quick(), "Task")
    assert task.propose(new_file("editgate.yaml", QUICK + "mode: shadow\n")).action == "proceed"
    assert task.propose(BAD).action == "retry"
    assert task.finish().action == "review"


def test_shell_edits_count_at_the_finish_after_a_resume(quick):
    gate = quick("retry: {attempts: 2}")
    root = gate.repo.root
    first = Task.open(gate, "s", "Task", door="hook")
    assert first.propose(call(RIGHT_LINE)).action == "proceed"
    assert stats(root) == ORIGINAL
    write(root, {"by_shell.py": "BAD\n"})
    decision = first.finish()
    assert decision.action == "retry"
    assert "still in the working tree" in decision.feedback
    with Gate(root) as later:
        assert Task.resume(later, "other") is None
        task = Task.resume(later, "s")
        assert (task.id, task.finish().action) == (first.id, "stop")
        assert Task.resume(later, "s") is None
    assert cli("undo", "--repo", root).exit_code == 0
    assert git(root, "status", "--short") == ""


def test_a_task_resumes_after_its_snapshots_are_gone(quick):
    gate = quick()
    root = gate.repo.root
    write(root, {"mine.py": "BAD\n"})
    Task.open(gate, "s").propose(RIGHT)
    gate.close()
    for entry in gate.repo.state.iterdir():
        if not entry.name.startswith("store.db"):
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    write(root, {"new.py": "x = 1\n"})
    with Gate(root) as later:
        task = Task.resume(later, "s")
        assert task.finish().verdict.change.paths == ["new.py"]


def test_a_policy_written_by_the_agent_is_not_in_force(quick, tmp_path):
    gate = quick()
    first = Task.open(gate, "s")
    policy = f"mode: shadow\nstore: {{url: 'sqlite:///{tmp_path}/other.db'}}"
    write(gate.repo.root, {"editgate.yaml": policy})
    task = Task.open(gate, "s")
    assert (task.id, task.propose(BAD).action) == (first.id, "retry")
    assert task.finish().action == "review"


def test_racing_hooks_share_one_task(quick):
    gate = quick()

    def hook(number):
        task = Task.open(gate, "s")
        task.propose(new_file(f"f{number}.py"))
        return task.id

    with ThreadPoolExecutor(6) as pool:
        (only,) = set(pool.map(hook, range(6)))
    assert [a.number for a in store_of(gate).get(only).attempts] == [1, 2, 3, 4, 5, 6]


def test_the_ladder_is_remembered(quick):
    gate = quick("retry: {attempts: 1}\nescalate: [{model: 'openai:a'}, {model: 'anthropic:b'}]")
    task = Task.open(gate, "s", model="anthropic:small", door="proxy", providers={"anthropic"})
    decision = task.propose(BAD, reply=Reply(BAD, usage=Usage(70, 30)))
    assert (decision.action, decision.model) == ("escalate", "anthropic:b")
    again = Task.resume(gate, "s")
    assert (again.model, again.outcome.spend.hidden_tokens) == ("anthropic:b", 100)


def test_what_cannot_be_read_is_left_to_the_finish(quick):
    task = Task.open(quick("retry: {attempts: 1}"), "s")
    loose = replace("stats.py", "nothing like this", "x")
    for decision in (task.propose(loose), task.skip("a shell command"), task.finish(loose)):
        assert (decision.action, decision.verdict.unchecked) == ("proceed", True)
    assert task.outcome.status == "open"
    assert task.propose(new_file(".git/hooks/pre-commit")).action == "stop"


def test_a_turn_that_changed_nothing_leaves_no_record(quick):
    gate = quick()
    task = Task.open(gate, "s")
    assert list(store_of(gate).outcomes()) == []
    assert (task.finish().action, task.ended) == ("proceed", True)
    assert list(store_of(gate).outcomes()) == []


def test_a_cancelled_check_leaves_the_task_usable(make_repo):
    with Gate(make_repo(PROJECT | {"editgate.yaml": "checks: [{use: python-compile}]"})) as gate:
        task, cancel = Task.open(gate, "s"), threading.Event()
        cancel.set()
        with pytest.raises(Cancelled):
            task.propose(RIGHT, cancel=cancel)
        assert task.propose(RIGHT).action == "proceed"


def test_the_policy_can_undo_a_failed_task_and_a_person_can_redo_it(quick):
    gate = quick("retry: {attempts: 1, undo: true}")
    root = gate.repo.root
    write(root, {"mine.py": "# from before the task\n"})
    task = Task.open(gate, "s")
    write(root, {"stats.py": f"key = '{KEY}'\n", "tests/test_stats.py": None})
    assert "undone" in task.propose(new_file("never_written.py", "BAD\n")).feedback
    assert git(root, "status", "--short") == "?? mine.py"
    assert cli("undo", "--redo", "--repo", root).exit_code == 0
    assert stats(root) == f"key = '{KEY}'\n"
    assert not (root / "never_written.py").exists()


def test_undo_of_an_accepted_change_is_the_gates_mistake(quick):
    gate = quick()
    root, task = gate.repo.root, Task(gate, "Task")
    task.finish([call(RIGHT_LINE), new_file("a.py")])
    write(root, {"a.py": "# mine\n"})
    refused = cli("undo", "--repo", root)
    assert (refused.exit_code, "a.py changed" in refused.stderr) == (4, True)
    assert RIGHT_LINE in stats(root)
    write(root, {"a.py": "x = 1\n"})
    assert cli("undo", task.id[:6], "--repo", root).exit_code == 0
    assert git(root, "status", "--short") == ""
    assert [mistake.kind for mistake in store_of(gate).mistakes()] == ["revert"]
    assert cli("undo", "--repo", root).exit_code == 2


def test_a_held_edit_keeps_the_task_open_and_is_asked_about_once(quick):
    gate = quick()
    task = Task.open(gate, "s")
    held = task.propose(new_file("risky/a.py"))
    assert (held.action, held.ended) == ("review", False)
    assert task.propose(new_file("risky/a.py")).review == held.review
    review.approve(gate, held.review)
    assert (gate.repo.root / "risky/a.py").exists()
    assert Task.resume(gate, "s").finish().verdict.accepted


def test_the_record_replays_a_dirty_base_in_another_clone(quick, tmp_path):
    gate = quick()
    write(gate.repo.root, {"data.bin": b"\0\xff\r\n", "tests/test_stats.py": None})
    task = Task(gate, "Task")
    task.finish(RIGHT)
    stored = store_of(gate).get(task.id)
    git(tmp_path, "clone", "-q", gate.repo.root, "clone")
    with Gate(tmp_path / "clone") as other:
        base = other.repo.tree(stored.head).with_files(stored.base.change.after)
        assert base.id == stored.base_tree
        assert base.with_files(stored.change.after).id == gate.repo.snapshot().id
    assert not stored.redacted
