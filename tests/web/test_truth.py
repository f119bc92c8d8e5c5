"""In a browser: the pages say what is so, and lose nothing that a person does on them."""

import itertools
import json
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect
from support.loop import BAD, ORIGINAL, WORSE, stats
from support.repos import PROJECT, replace, write
from support.web import OVERFLOW, TOKEN, Visitor, add_case, add_run, held, work

from editgate.cases import merge, read_set, sets
from editgate.evals.reporting.report import Report
from editgate.evals.runs import Result, Run, Runs, Variant
from editgate.gate import Gate
from editgate.loop import Task
from editgate.loop.record.learning import inbox
from editgate.loop.record.task_record import store_of
from editgate.server.listener import Server
from editgate.web import dashboard

pytestmark = pytest.mark.slow

PHONE = {"width": 390, "height": 800}
SET = "evals/set.jsonl"


class User:
    def __init__(self, page, url):
        self.page, self.url = page, url

    def opens(self, path):
        self.page.goto(self.url + path)

    def presses(self, name):
        self.page.get_by_role("button", name=name).first.click()

    def follows(self, name):
        self.page.get_by_role("link", name=name).first.click()

    def sees(self, text):
        expect(self.page.locator("main")).to_contain_text(text)

    def does_not_see(self, text):
        expect(self.page.locator("main")).not_to_contain_text(text)

    def signs_in(self, name):
        self.page.get_by_label("Your name").fill(name)
        self.page.get_by_label("Token").fill(TOKEN)
        self.presses("Sign in")


@pytest.fixture
def visit(page):
    with ExitStack() as stack:
        yield lambda gate, **how: User(
            page, stack.enter_context(Server().running(dashboard(gate, **how)))
        )


@pytest.fixture
def user(visit, gate):
    return visit(gate)


def sampled(gate, name, letters):
    """One case, three samples and two paddings that both fell short. `s` is silent wrong."""
    variant, runs = Variant(agent="m", samples=3, pad=(8000, 64000)), Runs(gate.repo.state)
    head = {"started": "2026-01-01T00:00:00+00:00", "set": "gone.jsonl", "set_hash": "0"}
    runs.create(Run(id=name, planned={"one": ""}, variant=variant, **head))
    for (pad, sample), letter in zip(
        itertools.product(variant.pad, range(3)), letters, strict=True
    ):
        fields = {"case": "one", "pad": pad, "sample": sample, "prompt_chars": 400}
        fields |= {"instruction": "Round the total", "diff": "+" + "w" * 200}
        fields |= {"tags": [f"area:{'long/' * 12}{end}" for end in "ab"]}
        wrong = {"status": "failed", "failure": "wrong-logic", "silent_wrong": True}
        runs.add(name, Result(**fields, **wrong if letter == "s" else {"status": "passed"}))
    return runs.load(name)


def test_a_comparison_leads_to_the_answer_that_is_worse(gate, user):
    sampled(gate, "old", "pppppp"), sampled(gate, "new", "ppppss")
    user.opens("/compare?before=old&after=new")
    user.sees("Silent wrong2of 6 answers; was 0 of 6")
    user.sees("4 of 6 pass")
    user.follows("After")
    user.sees("one sample 1, padded to 64,000")
    expect(user.page.locator("h1")).to_contain_text("Round the total wrong-logic")


def test_padding_that_fell_short_is_said_and_charted_rightly(gate, user):
    sampled(gate, "half", "pppsss")
    user.opens("/runs/half")
    user.sees("the padding to 64,000 tokens fell short")
    assert user.page.locator("circle title").all_text_contents() == ["half, 100: 50%"]


def test_reports_with_long_names_can_be_read_on_a_phone(gate, user, tmp_path):
    names = [f"a-long-name-{'x' * 60}-{end}" for end in "ab"]
    runs = [sampled(gate, *given) for given in zip(names, ("pppppp", "pppsss"), strict=True)]
    (file := tmp_path / "report.html").write_text(Report(runs).html())
    page = user.page
    page.set_viewport_size(PHONE)
    for address in (f"{user.url}/compare?before={names[0]}&after={names[1]}", file.as_uri()):
        page.goto(address)
        chart = page.locator(".chart").first
        entries = chart.locator(".legend li")
        assert entries.all_inner_texts() == names
        above, below = (entry.bounding_box() for entry in entries.all())
        assert above["y"] + above["height"] <= below["y"]
        assert {tag[-6:] for tag in runs[0].results[0].tags} <= {
            text[-6:] for text in page.locator(".bars > span").all_inner_texts()
        }
        assert min(text.bounding_box()["height"] for text in page.locator("text").all()) >= 11
        value, bar = (chart.locator(what).first.bounding_box() for what in (".values", ".bar"))
        assert value["x"] + value["width"] <= bar["x"]
        assert "fell short" in page.inner_text("body") and page.evaluate(OVERFLOW) <= 0
    page.locator("summary").first.click()
    expect(page.locator("details").first).to_contain_text("Round the total")
    assert page.locator("details[open] pre").last.evaluate("e => e.scrollWidth <= e.clientWidth")


def test_a_learned_case_is_changed_in_the_set_that_has_it(gate, user):
    case = add_case(gate, lesson={"task": "abc", "door": "hook", "how": "rescued"})
    merge(inbox(gate.repo), [case])
    user.opens("/cases?set=learned automatically")
    user.presses("Approve")
    user.sees("Approved 1")
    user.opens("/case?set=learned automatically&id=one")
    user.page.get_by_label("New tags").fill("money")
    user.presses("Add")
    user.sees(f"Commit {SET}")
    (kept,) = read_set(gate.repo.root / SET)
    assert (kept.status, kept.metadata.tags) == ("approved", ("money",))


def test_an_approval_does_not_undo_an_archive(gate, user):
    add_case(gate)
    user.opens(f"/case?set={SET}&id=one")
    sets.set_status(gate.repo.root / SET, ["one"], "archived")
    user.presses("Approve")
    user.sees("one was archived while you looked at it")
    user.follows("Back to the page")
    expect(user.page.locator("h1")).to_contain_text("Write one archived")


def test_a_set_written_by_hand_is_listed_and_keeps_its_lines(gate, user):
    big = json.dumps({"context": "x" * 20_000, "id": "big", "instruction": "Big"}, sort_keys=True)
    write(gate.repo.root, {SET: f'{big}\n\n{{"id":"café","instruction":"Añade"}}\n'})
    user.opens("/cases")
    user.follows("Añade")
    user.page.get_by_label("New tags").fill("é")
    user.presses("Add")
    user.sees("Tags saved")
    tagged = '{"id": "café", "instruction": "Añade", "metadata": {"tags": ["é"]}}'
    assert (gate.repo.root / SET).read_text() == f"{big}\n\n{tagged}\n"


def test_an_answer_is_graded_once_and_can_be_skipped(gate, user):
    cases, arms = [add_case(gate, name) for name in ("one", "two", "three")], ("a", "b", "c")
    for arm in arms:
        runs = add_run(gate, arm, [(case, "ungraded") for case in cases], diff="+x")
    user.opens("/runs/a/answer?case=one")
    for following in ("Write two", "Write three"):
        user.follows("Skip")
        user.sees(following)
    user.sees("It also counts in b, c")
    user.presses("Fit to merge")
    user.sees("graded this answer as fit")
    assert [[r.fit for r in runs.load(arm).results] for arm in arms] == [[None, None, True]] * 3


def written_by_the_agent(gate):
    task = Task(gate, "Add a risk", writer="agent")
    write(gate.repo.root, {"risky/a.py": "x = 1\n"})
    task.finish()
    return f"/reviews/{task.id}.1"


def test_a_change_that_is_on_disk_is_named_and_can_be_undone(gate, user):
    file = gate.repo.root / "risky/a.py"
    user.opens(written_by_the_agent(gate))
    user.sees("This change is in the working tree already: risky/a.py")
    user.presses("Reject and undo")
    user.sees("The task was undone")
    assert not file.exists()
    user.opens(written_by_the_agent(gate))
    user.presses("Approve and keep")
    user.sees("and landed")
    user.presses("Undo the task")
    user.sees("The task was undone")
    user.does_not_see("landed")
    assert not file.exists()


def test_a_second_click_is_no_failure_but_another_decision_is(gate, visit):
    user, review = visit(gate), held(gate)
    tabs = [User(user.page.context.new_page(), user.url) for _ in range(2)]
    for one in (user, *tabs):
        one.opens(review)
    user.does_not_see("is in the working tree")
    for one in (user, tabs[0]):
        one.presses("Approve and land")
        one.sees("and landed")
    tabs[1].page.get_by_label("Note").fill("Too risky")
    tabs[1].presses("Reject")
    tabs[1].sees("had approved this change already")
    expect(tabs[1].page.get_by_label("Your note")).to_have_value("Too risky")
    tabs[1].follows("Back to the page")
    tabs[1].sees("and landed")


def test_a_decision_outlives_the_sign_in_and_a_cookie_does_not(gate, visit):
    user, review = visit(gate, token=TOKEN), held(gate)
    user.opens(review)
    user.signs_in(" \u200b")
    user.sees("Give your name")
    user.signs_in("tester")
    user.page.get_by_label("Note").fill("Looks\nright")
    user.page.context.clear_cookies()
    user.presses("Approve and land")
    user.sees("nothing has been done yet")
    assert not (gate.repo.root / "risky").exists()
    user.signs_in("tester")
    user.sees("Approved by tester")
    assert store_of(gate).reviews("approved")[0].note == "Looks\nright"
    (cookie,) = user.page.context.cookies()
    user.presses("Sign out")
    user.sees("Sign in")
    copy = {"cookie": f"{cookie['name']}={cookie['value']}"}
    assert Visitor(gate, token=TOKEN).get("/", headers=copy).url.path == "/sign-in"


def test_an_override_needs_a_reason_and_the_counts_match_their_lists(gate, user):
    task = work(gate, WORSE, BAD, BAD)
    Task(gate, "Never begun").abort("The model cannot be reached.")
    for reason, said in (("  ", "An override needs a reason"), ("Wanted", "and landed")):
        assert stats(gate.repo.root) == ORIGINAL
        user.opens(f"/tasks/{task.id}")
        user.page.get_by_text("Override: land").first.click()
        user.page.get_by_label("Why it should land").first.fill(reason)
        user.presses("Override and land")
        user.sees(said)
    user.opens("/")
    user.sees("Escalations0")
    user.sees("Overrides1")
    user.follows("1 ended in an error")
    user.sees("1 task, newest first")


def test_a_wrong_address_leads_on(user):
    user.opens("/runs/none")
    user.follows("All runs")
    user.sees("No runs yet")


def test_a_diff_marks_the_lines_that_no_test_ran(make_repo, visit):
    policy = "criteria: [{protect: stats.py, severity: review}]"
    with Gate(make_repo(PROJECT | {"editgate.yaml": policy})) as gate:
        guarded = "    if not xs:\n        return 0.0\n    return sum"
        task, user = work(gate, replace("stats.py", "    return sum", guarded)), visit(gate)
        for path in (f"/tasks/{task.id}", f"/reviews/{task.id}.1"):
            user.opens(path)
            expect(user.page.locator("tr.untested")).to_have_text(["3untested return 0.0"])
