import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from support.loop import BAD, ORIGINAL, RIGHT, Scripted, edit, new_file, stats
from support.repos import PROJECT, cli, git, write

import editgate
from editgate.loop import review as reviewing
from editgate.loop.record.task_record import store_of

pytestmark = pytest.mark.slow

PERSON = "retry: {attempts: 1}\nescalate: [{person: {expires: 1h}}]\n"
KEY = "sk-ant-" + "a1B2" * 8


def ask(gate, answer):
    return editgate.guard(gate)(Scripted(answer))("Fix <!channel> it")


def review(gate, *args):
    done = cli("review", *args, "--repo", gate.repo.root, "--json")
    return done.exit_code, json.loads(done.stdout)


def test_an_escalation_is_stored_notified_and_approved(quick, server, monkeypatch, tmp_path):
    monkeypatch.setenv("REVIEW_URL", f"{server.url}/models")
    person = {"webhook": "${REVIEW_URL}", "command": f"cat > {tmp_path}/notice"}
    gate = quick(f"retry: {{attempts: 1}}\nescalate: [{json.dumps({'person': person})}]")
    outcome = ask(gate, edit(f"return '{KEY}'  # BAD"))
    assert (outcome.status, outcome.exit_code, stats(gate.repo.root)) == ("review", 3, ORIGINAL)

    (posted,) = server.others
    assert posted.body == json.loads((tmp_path / "notice").read_text())
    assert "# BAD" in posted.body["diff"] and posted.body["attempts"][0]["findings"]
    assert KEY.encode() not in posted.raw and "<!channel>" not in posted.body["text"]

    _, (waiting,) = review(gate)
    assert waiting["id"] == posted.body["id"]
    shown = cli("review", "--repo", gate.repo.root, "show", outcome.id).stdout
    assert "# BAD" in shown and waiting["digest"][:12] in shown
    assert review(gate, "approve", outcome.id, "--digest", "0" * 12)[0] == 4
    code, settled = review(gate, "approve", outcome.id, "--digest", waiting["digest"])
    assert (code, settled["status"], settled["reason"]) == (0, "accepted", "approved")
    assert KEY in stats(gate.repo.root)  # the exact diff, though the store never had it
    assert [mistake.kind for mistake in store_of(gate).mistakes()] == ["override"]
    assert review(gate) == (0, [])
    assert review(gate, "approve", outcome.id)[0] == 2


@pytest.mark.parametrize(
    ("person", "said"),
    [
        ("webhook: '${NOT_SET_HERE}'", "NOT_SET_HERE"),
        ("webhook: 'URL/hook/s3cret'", "answered 404"),
        ("command: 'exit 7'", "exited with 7"),
    ],
)
def test_a_failed_notice_leaves_the_review_waiting(quick, server, person, said):
    gate = quick(f"escalate: [{{person: {{{person.replace('URL/', server.url + '/')}}}}}]")
    outcome = ask(gate, new_file("risky/a.py"))
    assert said in outcome.message and "s3cret" not in outcome.message
    assert len(review(gate)[1]) == 1


def test_a_rejection_closes_the_review_and_can_be_overridden(quick):
    gate = quick()
    outcome = ask(gate, new_file("risky/a.py"))
    code, settled = review(gate, "reject", outcome.id, "--note", "Not now.")
    assert (code, settled["status"], settled["review"]["note"]) == (0, "rejected", "Not now.")
    assert review(gate, "approve", outcome.id)[0] == 2
    assert git(gate.repo.root, "status", "--short") == ""
    assert review(gate, "approve", outcome.id, "--override")[0] == 0
    assert store_of(gate).mistakes() == []  # the gate had only asked


def test_a_person_may_override_any_rejected_attempt(quick):
    gate = quick("retry: {attempts: 2}")
    outcome = editgate.guard(gate)(Scripted(BAD, edit("return 2  # BAD")))("Task")
    assert review(gate, "approve", f"{outcome.id}.1", "--override")[0] == 0
    assert "return 0  # BAD" in stats(gate.repo.root)
    assert [(m.kind, m.attempt) for m in store_of(gate).mistakes()] == [("override", 1)]


def test_a_review_expires(quick, monkeypatch):
    gate = quick(PERSON)
    outcome, later = ask(gate, BAD), time.time() + 3601
    monkeypatch.setattr(time, "time", lambda: later)
    assert store_of(gate).get(outcome.id).reason == "expired"
    assert review(gate) == (0, [])
    assert review(gate, "approve", outcome.id)[0] == 2


def test_the_same_diff_lands_on_a_file_that_changed_elsewhere(quick):
    gate = quick(PERSON)
    padded = "# one\n# two\n# three\n# four\n" + ORIGINAL
    write(gate.repo.root, {"stats.py": padded})
    outcome = ask(gate, BAD)
    write(gate.repo.root, {"stats.py": "# mine\n" + padded})
    assert review(gate, "approve", outcome.id)[0] == 0
    assert stats(gate.repo.root).startswith("# mine\n") and "BAD" in stats(gate.repo.root)


def test_a_diff_that_no_longer_fits_is_refused(quick):
    gate = quick(PERSON)
    outcome = ask(gate, BAD)
    write(gate.repo.root, {"stats.py": "def mean(xs):\n    return 7\n"})
    code, said = review(gate, "approve", outcome.id)
    assert (code, "no longer fits" in said["feedback"]) == (4, True)
    assert "return 7" in stats(gate.repo.root)


def test_an_approval_does_not_cover_new_findings(quick):
    gate = quick()
    root = gate.repo.root
    outcome = ask(gate, [new_file("risky/a.py"), new_file("b.py", "LATER\n")])
    policy = (root / "editgate.yaml").read_text()
    write(root, {"editgate.yaml": policy + "  - forbid: LATER\n"})
    code, settled = review(gate, "approve", outcome.id)
    assert (code, settled["status"], (root / "b.py").exists()) == (3, "review", False)
    assert [waiting["id"] for waiting in review(gate)[1]] == [f"{outcome.id}.2"]
    assert review(gate, "approve", outcome.id)[0] == 0


def test_an_approval_does_not_cover_a_check_that_never_ran(make_repo):
    policy = "checks: [{run: no-such-tool-here, stage: test}]\n"
    policy += "criteria: [{protect: stats.py, severity: review}]"
    with editgate.Gate(make_repo(PROJECT | {"editgate.yaml": policy})) as gate:
        outcome = ask(gate, RIGHT)
        assert outcome.status == "review"
        assert review(gate, "approve", outcome.id)[0] == 4
        assert stats(gate.repo.root) == ORIGINAL


def test_another_worktree_cannot_land_it(quick, tmp_path):
    gate = quick(PERSON)
    outcome = ask(gate, BAD)
    git(gate.repo.root, "worktree", "add", "-q", tmp_path / "other")
    done = cli("review", "approve", outcome.id, "--repo", tmp_path / "other")
    assert (done.exit_code, "belongs to" in done.stderr) == (2, True)


def test_giving_up_reaches_the_person_with_nothing_to_approve(quick):
    gate = quick(PERSON)
    outcome = ask(gate, "GIVE UP: the tests contradict each other")
    assert "contradict" in review(gate)[1][0]["message"]
    assert review(gate, "approve", outcome.id)[0] == 2
    assert review(gate, "reject", outcome.id)[0] == 0
    assert ask(gate, RIGHT).accepted


def test_an_override_adds_to_the_record(quick):
    gate = quick(PERSON)
    outcome = ask(gate, BAD)
    reviewing.reject(gate, outcome.id, person="first", note="Not signed off")
    settled = reviewing.approve(gate, outcome.id, override=True, person="second", note="Ship it")
    said = [(one.state, one.person, one.note) for one in settled.outcome.decisions]
    assert said == [("rejected", "first", "Not signed off"), ("approved", "second", "Ship it")]
    for command in (("log", outcome.id), ("store", "export")):
        assert "Not signed off" in cli(*command, "--repo", gate.repo.root).stdout


def test_reviews_in_a_store_that_a_team_shares(quick, store_settings):
    gate = quick(PERSON + f'store: {{url: "{store_settings.url}"}}' * bool(store_settings.url))
    declined, raced = ask(gate, BAD), ask(gate, new_file("risky/a.py"))
    assert [one["task"] for one in review(gate)[1]] == [declined.id, raced.id]

    def approve(person):
        with editgate.Gate(gate.repo.root) as own, suppress(editgate.UsageError):
            return reviewing.approve(own, raced.id, person=person).review.person

    with ThreadPoolExecutor() as pool:
        (winner,) = filter(None, pool.map(approve, ("first", "second")))
    store = store_of(gate)
    assert [one.person for one in store.get(raced.id).decisions] == [winner]
    assert review(gate, "reject", declined.id, "--note", "No.")[0] == 0
    assert review(gate, "approve", declined.id, "--override")[0] == 0  # on a tree that has moved
    assert [one.state for one in store.get(declined.id).decisions] == ["rejected", "approved"]
    assert [(one.task, one.kind) for one in store.mistakes()] == [(declined.id, "override")]
    assert git(gate.repo.root, "status", "--short").split() == ["M", "stats.py", "??", "risky/"]
    assert review(gate) == (0, [])


def test_it_lands_on_another_branch_only_if_told_to(quick):
    gate = quick(PERSON)
    outcome = ask(gate, BAD)
    git(gate.repo.root, "switch", "-qc", "other")
    assert "branch main" in cli("review", "approve", outcome.id, "--repo", gate.repo.root).stderr
    assert stats(gate.repo.root) == ORIGINAL
    write(gate.repo.root, {"stats.py": f"# By hand.\n{ORIGINAL}"})
    code, settled = review(gate, "approve", outcome.id, "--here")
    assert (code, settled["merged"]) == (0, ["stats.py"])


def test_an_undo_where_the_change_is_not_leaves_it_to_be_undone(quick):
    gate = quick("")
    git(root := gate.repo.root, "switch", "-qc", "feature")
    outcome = ask(gate, RIGHT)
    git(root, "commit", "-qam", "Work")
    for branch, files in (("main", []), ("feature", ["stats.py"])):
        git(root, "switch", "-q", branch)
        assert (
            json.loads(cli("undo", outcome.id, "--repo", root, "--json").stdout)["files"] == files
        )
    (kept,) = root.glob(".git/editgate/kept/*")
    assert "if xs" in stats(kept) and str(kept) in store_of(gate).get(outcome.id).message
