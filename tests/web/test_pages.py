"""What the pages show, and what their forms do to the repository, the store and the sets."""

import json
import time

import pytest
from support.loop import BAD, ORIGINAL, QUICK, RIGHT, WORSE, stats
from support.repos import git, write
from support.web import Visitor, add_case, add_run, held, words, work

from editgate.cases import merge, read_set, sets
from editgate.change import Change, File
from editgate.loop.record.learning import inbox
from editgate.loop.record.task_record import store_of
from editgate.store import Outcome, Review
from editgate.web.diffs import MOST_LINES, read_diff
from editgate.web.overview import catch_up

pytestmark = pytest.mark.slow

CASE = "/case?set=evals/set.jsonl&id=one"


def test_from_empty_pages_to_an_approved_change(either_gate):
    gate, visitor = either_gate, Visitor(either_gate)
    for path, advice in {
        "/": "editgate demo --dashboard",
        "/tasks": "No tasks yet",
        "/reviews": "Nothing awaits review",
        "/cases": "editgate cases mine",
        "/runs": "editgate eval run",
    }.items():
        assert advice in visitor.read(path)
    rescued, review = work(gate, BAD, RIGHT), held(gate, instruction="Add a risk")
    overview = visitor.read("/")
    assert "0 of 2 tasks" in overview and "Rescues 1" in overview and "Demo." not in overview
    assert "no-worse forbid: WORSE · editgate.yaml:6 never fired" in overview
    assert "No task of this period" in visitor.read("/?model=other")
    task = visitor.read(f"/tasks/{rescued.id}")
    assert (
        "return 0 # BAD" in task and " ".join(rescued.attempts[0].verdict.feedback.split()) in task
    )
    assert "Add a risk" in visitor.read("/reviews")

    done = visitor.submit(review, "/approve", note="Looks right")
    assert "and landed. Looks right" in words(done)
    assert (gate.repo.root / "risky/a.py").read_text() == "x = 1\n"
    assert "Add a risk" not in visitor.read("/reviews")
    assert "Add a risk" in visitor.read("/reviews?state=settled")


def test_a_rejected_review_lands_nothing_unless_it_is_overridden(gate, visitor):
    review, file = held(gate), gate.repo.root / "risky/a.py"
    assert "Rejected by" in words(visitor.submit(review, "/reject"))
    assert visitor.submit(review, "/approve", override="").status_code == 400
    assert not file.exists()
    visitor.submit(review, "/approve", note="On second thoughts")
    assert file.exists()


def test_an_override_lands_the_attempt_that_was_shown(gate, visitor):
    task = work(gate, WORSE, BAD, BAD)
    visitor.submit(f"/tasks/{task.id}", f"{task.id}.1/approve", note="Wanted")
    assert "WORSE" in stats(gate.repo.root)
    assert "Overrides 1" in visitor.read("/")
    assert "was overridden" in visitor.read(f"/tasks/{task.id}")


def test_approval_needs_the_diff_that_was_seen_and_spares_later_work(gate, visitor):
    review, file = held(gate), gate.repo.root / "risky/a.py"
    assert visitor.submit(review, "/approve", digest="").status_code == 400
    assert visitor.submit(review, "/approve", digest="0" * 64).status_code == 409
    assert not file.exists()
    write(gate.repo.root, {"risky/a.py": "mine\n"})
    refused = visitor.submit(review, "/approve")
    assert (refused.status_code, file.read_text()) == (409, "mine\n")
    assert "Nothing was written" in words(refused)


def test_findings_that_the_approval_did_not_cover_send_it_back(gate, visitor):
    review = held(gate)
    write(gate.repo.root, {"editgate.yaml": QUICK + '  - forbid: "x = 1"\n'})
    again = visitor.submit(review, "/approve")
    assert again.url.path == f"{review[:-1]}2" and not (gate.repo.root / "risky").exists()
    assert "Nothing was written" in words(again) and "forbidden" in words(again)


def test_a_long_diff_says_that_it_is_cut(gate, visitor):
    review = held(gate, content="x = 1\n" * MOST_LINES + "last = 1\n")
    assert "only the start of the diff" in (page := visitor.read(review)) and "last = 1" not in page
    for whole in (f"{review}.diff", f"/tasks/{review[9:-2]}/1.diff"):
        response = visitor.get(whole)
        assert "+last = 1" in response.text and "text/plain" in response.headers["content-type"]


def test_a_files_content_cannot_pass_for_a_header():
    before, after = File(b"-- a/x\nsame\n"), File(b"++ b/y\nsame\ndiff --git a/z b/z")
    change = Change.between({"a b.sql": before}, {"a b.sql": after, "empty": File(b"")})
    first, second = read_diff(change.diff()).files
    assert (first.path, second.path) == ("a b.sql", "empty")
    assert [(n.kind, n.text, n.old, n.new) for n in first.lines[1:5]] == [
        ("removed", "-- a/x", 1, None),
        ("added", "++ b/y", None, 1),
        ("same", "same", 2, 2),
        ("added", "diff --git a/z b/z", None, 3),
    ]


def test_long_lists_have_pages_and_late_reviews_leave_the_queue(gate, visitor):
    store = store_of(gate)
    for n in range(52):
        task = Outcome(f"{n:012}", f"Chore {n}.", "review", started_at=n, ended_at=n)
        store.begin(task)
        expires = time.time() - 1 if n == 0 else None
        store.update(task, Review(task.id, 1, None, "", created_at=n, expires_at=expires))
    assert "1 to 50 of 52" in visitor.read("/tasks")
    last = visitor.read("/tasks?page=7")
    assert "51 to 52 of 52" in last and "Chore 0." in last and "Chore 2." not in last
    assert "q=Chore&amp;page=2" in visitor.get("/tasks?q=Chore").text
    assert "1 to 50 of 51" in (queue := visitor.read("/reviews")) and "Chore 0." not in queue


def test_a_revert_in_git_is_counted(gate, visitor):
    work(gate, RIGHT)
    git(gate.repo.root, "commit", "-qam", "Fix mean")
    git(gate.repo.root, "revert", "--no-edit", "HEAD")
    catch_up(gate)
    assert stats(gate.repo.root) == ORIGINAL and "1 revert " in visitor.read("/")


def test_a_broken_policy_is_named_and_the_figures_stay(gate, visitor):
    work(gate, RIGHT)
    write(gate.repo.root, {"editgate.yaml": "critera: []\n"})
    assert "critera" in (page := visitor.read("/")) and "1 of 1 task" in page
    assert "No eval set yet" in visitor.read("/cases")


def test_cases_are_approved_tagged_and_archived(gate, visitor):
    add_case(gate), add_case(gate, "two")

    def stored():
        return [(c.status, c.metadata.tags) for c in read_set(gate.repo.root / "evals/set.jsonl")]

    assert visitor.submit(CASE, "/case/status", to="approved", digest="old").status_code == 409
    assert "Approved." in words(visitor.submit(CASE, "/case/status", to="approved"))
    visitor.submit(CASE, "/case/tags", add=" hard , é,")
    assert stored() == [("approved", ("hard", "é")), ("candidate", ())]
    visitor.submit(CASE, "/case/tags", remove="hard")
    listed = visitor.submit("/cases", "id=two", to="archived")
    assert "Candidates 0 Approved 1 Archived 1" in words(listed)
    assert stored() == [("approved", ("é",)), ("archived", ())]
    assert "Approved 1 Archived 0" in visitor.read("/cases?tag=é")


def test_which_sets_are_shown_and_which_can_be_changed(gate, tmp_path):
    root, case = gate.repo.root, add_case(gate)
    lesson = {"task": "abc", "door": "hook", "how": "rescued"}
    lesson["attempts"] = [{"number": 1, "findings": [{"code": "lint", "message": "F821 x"}]}]
    merge(inbox(gate.repo), [case.model_copy(update={"lesson": lesson})])
    sets.freeze([case], root / "frozen.jsonl")
    for name in ("given", "outside"):
        merge(tmp_path / f"{name}.jsonl", [case])
    (root / "link.jsonl").symlink_to(tmp_path / "outside.jsonl")
    line = json.dumps(case.to_json())
    write(root, {"log.jsonl": "{}\n", "bad.jsonl": f"{line}\n{{", "bom.jsonl": f"\ufeff{line}\r\n"})
    visitor = Visitor(gate, sets=[tmp_path / "given.jsonl"])

    assert "given.jsonl" in (page := visitor.read("/cases")) and "log.jsonl" not in page
    assert "F821 x" in visitor.read("/case?set=learned automatically&id=one")
    assert "Write one" in visitor.read("/cases?set=bom.jsonl")
    assert "bad.jsonl:2" in visitor.read("/cases?set=bad.jsonl")
    assert "Archive" not in visitor.read("/case?set=frozen.jsonl&id=one")
    assert visitor.submit(CASE, "/case/tags", add="x", set="frozen.jsonl").status_code == 400
    for name in ("link.jsonl", "../outside.jsonl", str(tmp_path / "outside.jsonl")):
        assert visitor.submit(CASE, "/case/tags", add="x", set=name).status_code == 404
    assert read_set(tmp_path / "outside.jsonl") == [case]


def test_a_grade_counts_in_the_run_and_in_comparisons(gate, visitor):
    one, two = add_case(gate), add_case(gate, "two")
    add_run(gate, "old", [(one, "failed"), (two, "passed")])
    runs = add_run(gate, "new", [(one, "ungraded"), (two, "passed")])
    write(gate.repo.state, {"runs/torn/run.json": "{"})
    answer, comparison = "/runs/new/answer?case=one", "/compare?before=old&after=new"
    assert "Grade 1" in (page := visitor.read("/runs")) and "torn unreadable" in page
    assert "Write one" in visitor.read(answer) and "Left out 1" in visitor.read(comparison)
    assert visitor.submit(answer, "/grade", grade="fit", case="two").status_code == 400
    for grade, rate, better in (("fit", "100%", 1), ("unfit", "50%", 0)):
        visitor.submit(answer, "/grade", grade=grade)
        assert runs.load("new").results[0].fit is (grade == "fit")
        assert f"Pass rate {rate}" in visitor.read("/runs/new")
        assert f"Better {better} of 2" in visitor.read(comparison)


@pytest.mark.parametrize(
    "status, paths",
    [
        (400, "/?days=x /tasks?page=-1 /tasks?page=² /tasks?page=99999999999 /tasks?kind=x"),
        (404, "/x /tasks/none /tasks/%00 /reviews/none /runs/none /compare /case /static/x"),
    ],
)
def test_a_bad_address_gets_a_page_that_says_so(visitor, status, paths):
    for path in paths.split():
        response = visitor.get(path)
        assert (response.status_code, "Go to the overview" in response.text) == (status, True), path
