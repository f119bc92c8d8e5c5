"""Examples in feedback, and proposed rules and criteria."""

import json
from pathlib import Path

import pytest
from support.learn import learn, task
from support.loop import BAD, ORIGINAL, RIGHT, RIGHT_LINE, WORSE, Scripted, edit, new_file, project
from support.repos import PROJECT, cli, commit, write

import editgate
from editgate import feedback
from editgate.cases import Case, merge, sets
from editgate.errors import UsageError
from editgate.evals.learn.rules_file import HEADING, RulesFile
from editgate.evals.replay import Replayer
from editgate.evals.running.evaluate import evaluate
from editgate.evals.runs import Variant

pytestmark = pytest.mark.slow


def second_feedback(repo, *answers):
    write(repo, {"stats.py": ORIGINAL})
    editgate.guard(repo)(agent := Scripted(*answers))("Again")
    return agent.turns[1].feedback


def test_feedback_shows_a_like_failure_whose_fix_has_stood(make_repo, store_settings):
    store = f"store: {json.dumps({'url': store_settings.url})}\n"
    repo = make_repo(project(store))
    task(repo, BAD, RIGHT)
    cli("undo", "--repo", repo)
    assert RIGHT_LINE not in second_feedback(repo, BAD, RIGHT)
    assert RIGHT_LINE not in second_feedback(repo, WORSE, edit("return 1"))
    assert f"-    return 0  # BAD\n+    {RIGHT_LINE}" in second_feedback(repo, BAD, "GIVE UP: no")
    commit(repo, project(store + "learn: {examples: 0}"))
    assert RIGHT_LINE not in second_feedback(repo, BAD, "GIVE UP: no")
    assert proposals(repo)[0]["text"] == "New code may not use `BAD`."
    assert learn(repo)[0]["reasons"]["reverted"] == 1


def test_an_example_never_breaks_the_limit(make_repo):
    repo = make_repo(project())
    task(repo, BAD, edit("return " + "1 + " * 500 + "1"))
    said = second_feedback(repo, BAD, RIGHT)
    assert len(said) <= feedback.LIMIT and "similar" not in said


def test_long_feedback_makes_room_for_an_example(make_repo):
    repo = make_repo(project())
    padding = f"    # {'and so on, ' * 11}\n"
    many = edit("".join(f"x = {n}  # BAD\n{padding}    " for n in range(4)) + "return 0")
    task(repo, BAD, edit(f"{RIGHT_LINE}  # {'why, ' * 80}"))
    said = second_feedback(repo, many, "GIVE UP: no")
    assert len(said) <= feedback.LIMIT and RIGHT_LINE in said
    assert "Rejected: 4 findings" in said and "x = 0  # BAD" in said and "x = 1" not in said


def test_an_eval_run_sees_no_answer_that_it_is_graded_by(make_repo):
    repo = make_repo(project("learn: {examples: 3, examples_in_evals: true}"))
    own = task(repo, BAD, RIGHT)
    others = {
        name: task(repo, new_file(f"{name}.py", "x = 0  # BAD\n"), new_file(f"{name}.py", fix))
        for name, fix in {"frozen": "x = 'frozen answer'\n", "fair": "x = 'fair hint'\n"}.items()
    }
    cases = learn(repo)[1]
    sets.freeze([cases[others["frozen"].id]], repo / "v1.jsonl")

    def told():
        with Replayer(repo) as replayer:
            agent = Scripted(BAD, RIGHT)
            evaluate(
                replayer, [cases[own.id]], Variant(agent="a", arm="gated", attempts=2), agent=agent
            )
        return agent.turns[1].prompt

    prompt = told()
    assert "fair hint" in prompt and "frozen answer" not in prompt and RIGHT_LINE not in prompt
    write(repo, project())
    assert "fair hint" not in told()


RUFF = """\
# Ours.
sandbox: {kind: process}
checks: [{use: ruff}]
"""


@pytest.fixture
def habit(make_repo):
    """Two tasks first reached for eval(), and the project once did too."""
    lint = {"ruff.toml": 'lint.select = ["S307"]\n', "editgate.yaml": RUFF}
    repo = make_repo(PROJECT | lint)
    commit(repo, {"old.py": "x = eval('1')\n"}, "Use eval")
    commit(repo, {"old.py": "x = 1\n"})
    for name in "ab":
        lines = (f"{name} = {call}(input())\n" for call in ("eval", "float"))
        task(repo, *(new_file(f"{name}.py", line) for line in lines), instruction=f"Read {name}")
    return repo


def rules(repo, *args, **more):
    return cli("rules", *args, "--repo", repo, **more)


def proposals(repo):
    return json.loads(rules(repo, "--json").stdout)["proposals"]


def test_a_criterion_is_shown_with_its_backtest_and_adopted_only_when_asked(habit):
    listed = json.loads(rules(habit, "--json").stdout)
    assert [(g["subject"], len(g["tasks"])) for g in listed["recurring"]] == [("S307", 2)]
    (one,) = [one for one in listed["proposals"] if one["kind"] == "criterion"]
    assert one["text"] == "Call `float()` rather than `eval()`."
    assert [title for _, title in one["evidence"]["backtest"]["blocked"]] == ["Use eval"]

    for answer in ("n\n", ""):
        declined = rules(habit, "adopt", one["id"], stdin=answer)
        assert declined.exit_code == 1 and "blocked 1 of 2 commits" in declined.stdout
        assert (habit / "editgate.yaml").read_text() == RUFF
    assert rules(habit, "adopt", one["id"], stdin="y\n").exit_code == 0
    with editgate.Gate(habit) as gate:
        write(habit, {"ruff.toml": 'lint.select = ["F"]\n'})
        verdict = gate.check(new_file("c.py", "c = eval(input())\n"))
    assert [found.code for found in verdict.findings] == ["forbidden"]
    assert [one["kind"] for one in proposals(habit)] == ["rule", "rule"]


def test_a_rule_is_tried_on_cases_that_it_was_not_learned_from(habit):
    write(habit, {"CLAUDE.md": "Be brief.\n"})
    one, other = [one["id"] for one in proposals(habit) if one["kind"] == "rule"]
    assert rules(habit, "adopt", one, "--yes").exit_code == 2
    path, learned = habit.parent / "set.jsonl", learn(habit)[1]
    agent = "grep -q rather CLAUDE.md && echo 'c = 1' > c.py || echo 'c = eval(1)' > c.py"
    assert "every case" in rules(habit, "try", one, path, "--command", agent).stderr

    first = next(iter(learned.values()))
    answer = "--- /dev/null\n+++ b/c.py\n@@ -0,0 +1 @@\n+c = 1\n"
    fresh = Case(id="fresh", instruction="Add c", base=first.base, ground_truth=answer)
    merge(path, [fresh, first.model_copy(update={"id": "mined-later"})])
    tried = json.loads(rules(habit, "try", one, path, "--command", agent, "--json").stdout)
    paired = tried["evidence"]["paired"]
    assert [paired[key] for key in ("cases", "held_back", "before", "after")] == [1, 3, 0, 1]
    assert paired["recommendation"] == "gather"
    assert (habit / "CLAUDE.md").read_text() == "Be brief.\n"

    assert cli("rules", "--repo", habit, "adopt", one, "--yes").exit_code == 0
    assert (habit / "CLAUDE.md").read_text() == f"Be brief.\n\n{HEADING}\n\n- {tried['text']}\n"
    rules(habit, "dismiss", other)
    assert [one["kind"] for one in proposals(habit)] == ["criterion"]


def test_a_file_whose_changes_people_undo_may_be_protected(repo):
    policy = "checks: []\nsandbox: {kind: process}\n"
    commit(repo, {"editgate.yaml": policy})
    for number in range(2):
        task(repo, new_file("api/[id].py", f"x = {number}\n"))
        cli("undo", "--repo", repo)
    (one,) = proposals(repo)
    assert rules(repo, "adopt", one["id"], "--yes").exit_code == 0
    with editgate.Gate(repo) as gate:
        assert [f.code for f in gate.check(new_file("api/[id].py")).findings] == ["protected"]
        assert gate.check(new_file("api/i.py")).accepted
    assert proposals(repo) == []


ITEM = '- forbid: "x"\n'


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", f"criteria:\n  {ITEM}"),
        ("mode: shadow", f"mode: shadow\n\ncriteria:\n  {ITEM}"),
        ("criteria: []  # none\n", f"criteria:  # none\n  {ITEM}"),
        (
            "criteria:\n- forbid: a\n\n# b\n- forbid: b\n\n# Next\nmode: shadow\n",
            f"criteria:\n- forbid: a\n\n# b\n- forbid: b\n{ITEM}\n# Next\nmode: shadow\n",
        ),
    ],
)
@pytest.mark.parametrize(("mark", "end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_a_policy_keeps_its_layout(before, after, mark, end):
    if "\n" not in before:
        mark, end = "", "\n"
    file = RulesFile(Path("editgate.yaml"), mark + before.replace("\n", end))
    assert file.adding_criterion({"forbid": "x"}) == mark + after.replace("\n", end)


def test_a_policy_with_no_safe_place_is_left_alone():
    with pytest.raises(UsageError, match="yourself"):
        RulesFile(Path("p.yaml"), "criteria: [{forbid: a}]\n").adding_criterion({"forbid": "x"})
