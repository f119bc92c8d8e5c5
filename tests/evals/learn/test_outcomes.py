"""Which tasks become cases, and what the cases carry."""

import json
import os
import threading
import time
from types import SimpleNamespace

import pytest
from filelock import FileLock
from support.evals import snippet
from support.learn import forget, learn, settle, task
from support.loop import BAD, ORIGINAL, RIGHT, Scripted, call, edit, project
from support.proxy import BROKEN, GOOD, Rig
from support.proxy import edit as tool_call
from support.repos import ROOT, cli, commit, git, write

from editgate import Gate, guard
from editgate.cases import merge, read_set, sets
from editgate.evals.replay import Replayer
from editgate.hooks.handler import handle
from editgate.loop.record import bases
from editgate.loop.record.learning import for_worker, inbox
from editgate.policy import Policy
from editgate.policy.load import load_policy
from editgate.store import open_store, schema
from editgate.testing import Say

pytestmark = pytest.mark.slow

POLICIES = ROOT / "policies"
AUTO = "learn: {auto: true}\n"


@pytest.fixture
def repo(make_repo):
    return make_repo(project())


def base_files(repo, case):
    with Replayer(repo) as replayer:
        replay = replayer.replay(case)
        assert replay.reference
        return {path: replay.base.read(path).data for path in replay.base.paths()}


def test_a_case_carries_only_what_is_not_published(repo):
    git(repo.parent, "clone", "-q", "--no-local", str(repo), "clone")
    clone = repo.parent / "clone"
    commit(clone, {"local.py": "a = 1\n", "logo.bin": b"\0\xff"})
    write(clone, {"dirty.py": "b = 2\r\n"})
    outcome = task(clone, BAD, RIGHT)
    forget(clone, {"local.py": None, "logo.bin": None, "dirty.py": None})
    case = learn(clone)[1][outcome.id]
    assert case.base.commit == git(repo, "rev-parse", "HEAD")
    assert set(case.base.files) == {"local.py", "logo.bin", "dirty.py"}
    files = base_files(repo, case)
    assert (files["logo.bin"], files["dirty.py"]) == (b"\0\xff", b"b = 2\r\n")


def test_bases_of_several_commits_survive(repo):
    outcomes = []
    for number in range(2):
        write(repo, {"stats.py": ORIGINAL, f"only{number}.py": f"n = {number}\n"})
        git(repo, "add", "-A")
        git(repo, "commit", "-q", "--amend", "-m", f"Round {number}")
        outcomes.append(task(repo, BAD, edit(f"return {number}")))
    forget(repo, {"only0.py": None, "only1.py": None})
    cases = learn(repo)[1]
    assert base_files(repo, cases[outcomes[1].id])["only0.py"] == b"n = 0\n"
    assert "only1.py" not in base_files(repo, cases[outcomes[0].id])


@pytest.mark.parametrize("by_command", [False, True])
def test_a_base_is_kept_as_long_as_its_task(repo, monkeypatch, by_command):
    packs, then = repo / ".git/editgate/bases/pack", time.time() - 2 * bases.PERIOD
    with monkeypatch.context() as patch:
        patch.setattr(bases, "time", SimpleNamespace(time=lambda: then))
        task(repo, BAD, RIGHT)
    for path in (old := set(packs.iterdir())):
        os.utime(path, (then, then))
    store = open_store(repo / ".git/editgate")
    with store.database.transaction(write=True) as db:
        db.execute(schema.tasks.update().values(started_at=then, updated_at=then))
    assert cli("store", "prune", "--older-than", "100d", "--repo", repo).exit_code == 0
    assert old and old == set(packs.iterdir())

    keep = {} if by_command else {"editgate.yaml": project("store: {keep: 30d}\n")["editgate.yaml"]}
    commit(repo, {"stats.py": ORIGINAL, "only.py": "n = 1\n", **keep})
    outcome = task(repo, BAD, RIGHT)
    if by_command:
        assert cli("store", "prune", "--older-than", "30d", "--repo", repo).exit_code == 0
    assert old.isdisjoint(packs.iterdir())
    forget(repo, {"only.py": None, **dict.fromkeys(set(project()) - {"editgate.yaml"}, "# new\n")})
    with Gate(repo) as gate:  # whole, although the dropped pack had most of its files
        base = bases.commit_tree(gate.repo, store.get(outcome.id))
        assert all(base.read(path) for path in [*project(), "only.py"])


def test_duplicates_secrets_and_other_cases_stay_out(repo):
    key, out = "sk-ant-" + "a1B2" * 8, repo / "evals/set.jsonl"
    commit(repo, {"settings.py": f'KEY = "{key}"\n', "prod.tfvars": "hunter2"})
    first = task(repo, edit(f"return '{key}'  # BAD"), RIGHT, instruction=f"Use {key}")
    learn(repo, out)
    write(repo, {"stats.py": ORIGINAL})
    twin = task(repo, BAD, RIGHT)
    write(repo, {"stats.py": ORIGINAL})
    other = task(repo, BAD, edit("return 1"))
    write(repo, {"stats.py": ORIGINAL})
    task(repo, edit("return 2"))  # passed at once
    report, cases = learn(repo, out)
    assert list(cases) == [first.id, other.id] and report["known"] == 1
    assert report["dropped"] == [{"task": twin.id, "reason": "duplicate", "detail": first.id}]
    assert key not in out.read_text() and "hunter2" not in out.read_text()
    assert "evals/set.jsonl" not in base_files(repo, cases[other.id])


def test_an_override_settles_an_open_case_and_is_a_mistake(repo):
    outcome = task(repo, BAD)
    assert learn(repo)[0]["open"] == [outcome.id]
    assert cli("review", "approve", outcome.id, "--override", "--repo", repo).exit_code == 0
    report, cases = learn(repo)
    assert {"settled", "override"} <= set(cases[outcome.id].metadata.tags)
    assert "# BAD" in cases[outcome.id].ground_truth
    assert [mistake["kind"] for mistake in report["mistakes"]] == ["override"]


def test_a_git_revert_is_a_mistake_until_it_is_reverted(repo):
    outcome = task(repo, BAD, RIGHT)
    commit(repo, {"notes.txt": "More than the task did.\n"})
    assert learn(repo)[0]["mistakes"] == []
    git(repo, "revert", "--no-edit", "HEAD")
    report, cases = learn(repo)
    (mistake,) = report["mistakes"]
    assert (mistake["task"], mistake["commit"]) == (outcome.id, git(repo, "rev-parse", "HEAD"))
    assert cases[outcome.id].status == "archived"
    assert learn(repo, repo.parent / "new.jsonl")[0]["reasons"] == {"reverted": 1}
    git(repo, "revert", "--no-edit", "HEAD")
    assert learn(repo)[0]["mistakes"] == []


def test_a_revert_before_the_task_is_none_of_its(repo):
    commit(repo, {"stats.py": "def mean(xs):\n    return 1\n"})
    git(repo, "revert", "--no-edit", "HEAD")
    task(repo, edit("return 1"))
    assert learn(repo)[0]["mistakes"] == []


def test_candidates_enter_no_frozen_set(repo):
    outcome, working, frozen = task(repo, BAD, RIGHT), repo.parent / "set.jsonl", repo / "v1.jsonl"
    learn(repo)
    assert cli("cases", "freeze", working, "--out", frozen).exit_code == 2
    cli("cases", "approve", working, outcome.id)
    assert cli("cases", "freeze", working, "--out", frozen).exit_code == 0
    refused = cli("cases", "learn", "--out", frozen, "--repo", repo)
    assert refused.exit_code == 2 and "frozen" in refused.stderr


def test_the_policy_learns_from_hooks_in_the_background(make_repo):
    repo = make_repo(project(AUTO))
    with Gate(repo) as gate:

        def send(name, **more):
            event = {"hook_event_name": name, "session_id": "s", "cwd": str(repo)}
            return handle(gate, event | more)

        send("UserPromptSubmit", prompt="Tidy mean()")
        assert send("PreToolUse", tool_name="Edit", tool_input=call("return 0  # BAD")["input"])
        write(repo, {"stats.py": "def mean(xs):\n    return 1\n"})
        assert send("Stop") == {}
        settle()
        (case,) = read_set(inbox(gate.repo))
    assert case.instruction == "Tidy mean()" and "door:hook" in case.metadata.tags
    assert git(repo, "status", "--porcelain") == "M stats.py"
    assert learn(repo)[1] == {case.id: case}


def test_one_worker_waits_for_its_turn_and_sees_every_task(make_repo, store_settings):
    store = f'store: {{url: "{store_settings.url}"}}\n' * bool(store_settings.url)
    repo = make_repo(project(AUTO + store))
    (folder := repo / ".git/editgate/learning").mkdir(parents=True)
    with FileLock(folder / "working"):  # as if an earlier worker were still at it
        names = []
        for number in (1, 2):
            write(repo, {"stats.py": ORIGINAL})
            names.append(guard(repo)(Scripted(BAD, edit(f"return {number}")))("Tidy").id)
        assert [thread.name for thread in threading.enumerate()].count("editgate-learn") == 1
    settle()
    assert [case.id for case in read_set(folder.parent / "learned.jsonl")] == names
    assert not (folder / "error.log").exists()


def test_a_failing_worker_fails_no_task_and_says_why(make_repo):
    repo = make_repo(project(AUTO))
    write(state := repo / ".git/editgate", {"learned.jsonl": "{torn\n"})
    assert task(repo, BAD, RIGHT).accepted
    assert "learned.jsonl:1: not JSON" in (state / "learning/error.log").read_text()


def test_what_is_done_to_a_learned_case_reaches_the_set_that_has_it(repo):
    merge(learned := repo / ".git/editgate/learned.jsonl", [snippet("one"), snippet("two")])
    out = repo.parent / "set.jsonl"
    learn(repo)
    sets.tag(learned, ["one"], ["new", "unwanted"])
    sets.set_status(learned, ["one", "two"], "approved")
    sets.set_status(out, ["two"], "archived")
    learn(repo)
    sets.tag(out, ["one"], ["own"], ["unwanted"])
    assert [(case.status, case.metadata.tags) for case in learn(repo)[1].values()] == [
        ("approved", ("new", "own")),
        ("archived", ()),
    ]


@pytest.mark.parametrize("path", sorted(POLICIES.glob("*.yaml")), ids=lambda path: path.name)
def test_a_policy_reaches_the_worker_whole(path):
    policy = load_policy(path)
    assert Policy.model_validate_json(for_worker(policy)).model_dump() == policy.model_dump()


def test_the_policy_learns_from_the_proxy(tmp_path):
    with Rig(tmp_path, more=AUTO) as rig:
        rig.model.script(tool_call(BROKEN), tool_call(GOOD), Say("Done."))
        rig.agent("chat").work()
        settle()
        (case,) = read_set(rig.repo / ".git/editgate/learned.jsonl")
    assert "door:proxy" in case.metadata.tags and GOOD in case.ground_truth
    assert json.dumps(case.to_json()).count('"code": "syntax"') == 1
