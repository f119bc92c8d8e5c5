"""The change does not pick its judge."""

import json

import pytest
from support.gate import BAD, GOOD, codes
from support.repos import PROJECT, cli, commit, git, replace, write

from editgate import Gate, Policy

BROKEN = replace("stats.py", "def mean(xs):", "def mean(xs)")


def create(path, content):
    return json.dumps({"name": "Write", "input": {"file_path": path, "content": content}})


def test_a_new_policy_is_not_used_and_needs_review(repo):
    write(repo, {"editgate.yaml": "mode: shadow\nchecks: []\n"})
    with Gate(repo) as gate:
        verdict = gate.check(depth="static")
        assert (verdict.status, verdict.shadow, codes(verdict)) == (
            "review",
            False,
            ["policy-changed"],
        )
        assert "--policy editgate.yaml" in verdict.feedback
        write(repo, {"stats.py": "def mean(:\n"})
        assert gate.check(depth="static").status == "rejected"
    with Gate(repo, policy=repo / "editgate.yaml") as gate:
        assert gate.check(depth="static").status == "accepted"
        assert gate.check(create("editgate.yaml", "{}\n"), depth="static").status == "review"


def test_ignored_paths_need_review(make_repo):
    repo = make_repo(PROJECT | {".gitignore": "local/\n.env\n"})
    write(repo, {"local/settings.txt": "a\n", ".env": "KEY=dummy\n"})
    with Gate(repo) as gate:
        for edit in (replace("local/settings.txt", "a", "b"), create("local/new.txt", "b\n")):
            assert codes(gate.check(edit, depth="apply", apply=True)) == ["ignored-path"]
        refused = gate.check(replace(".env", "KEY=x", "y"))
        assert codes(refused) == ["unsafe-path"]
        assert "dummy" not in refused.feedback
        write(repo, {".gitignore": "local/\n.env\nconftest.py\n", "conftest.py": ""})
        assert codes(gate.check(depth="static")) == ["ignored-path"]
        write(repo, {".gitignore": "local/\n.env\n*.log\n", "conftest.py": None, "a.log": "x"})
        assert gate.check(depth="static").status == "accepted"


def test_shadow_mode_blocks_nothing(repo):
    commit(repo, {"editgate.yaml": "mode: shadow\n"})
    result = cli("check", "-", "--repo", repo, "--apply", "--json", stdin=BROKEN)
    verdict = json.loads(result.stdout)
    assert (result.exit_code, verdict["status"], verdict["applied"]) == (0, "rejected", True)


@pytest.mark.parametrize("on_error, applied", [("block", False), ("allow", True)])
def test_a_missing_sandbox_is_an_error(repo, monkeypatch, on_error, applied):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{repo}/no-engine.sock")
    policy = Policy(sandbox={"kind": "docker", "image": "none"}, on_error=on_error)
    with Gate(repo, policy=policy) as gate:
        verdict = gate.check(BAD, apply=True)
    assert (verdict.status, verdict.unchecked, verdict.applied) == ("error", applied, applied)


def test_a_repository_with_nothing_to_run_is_not_passed(make_repo):
    repo = make_repo({"main.go": "package main\n"})
    write(repo, {"main.go": "package\n"})
    with Gate(repo) as gate:
        verdict = gate.check()
    assert verdict.status == "error"
    assert "editgate init" in verdict.feedback


def test_autofix_tidies_only_files_that_were_tidy(make_repo):
    repo = make_repo({"ruff.toml": "", "neat.py": "A = 1\n", "messy.py": "A  =  1\n"})
    edit = [json.loads(replace(name, "1", "[ 2,3 ]")) for name in ("neat.py", "messy.py")]
    edit.append(json.loads(replace("neat.py", "A", "import os\nA")))
    with Gate(repo, policy=Policy(autofix=True)) as gate:
        assert gate.check(edit, apply=True).status == "accepted"
    assert (repo / "neat.py").read_text() == "A = [2, 3]\n"
    assert (repo / "messy.py").read_text() == "A  =  [ 2,3 ]\n"


@pytest.mark.parametrize(
    "arrange, arguments, words",
    [
        (lambda repo: (repo / ".git").rename(repo / "was-git"), [], "not in a git repository"),
        (lambda repo: git(repo, "checkout", "-q", "--orphan", "new"), [], "no commits"),
        (lambda repo: commit(repo, {"editgate.yaml": "retyr: {}\n"}), [], "editgate.yaml:1"),
        (lambda repo: None, ["--base", "nowhere"], "no revision 'nowhere'"),
        (lambda repo: None, ["--python", "no/python"], "no Python interpreter"),
        (lambda repo: None, ["--policy", "none.yaml"], "none.yaml"),
        (lambda repo: None, ["--apply"], "needs an edit"),
    ],
)
def test_bad_usage_gets_one_message(repo, arrange, arguments, words):
    arrange(repo)
    result = cli("check", "--repo", repo, "--json", *arguments)
    assert result.exit_code == 2
    assert words in result.stderr
    assert words in json.loads(result.stdout)["feedback"]


def test_feedback_is_short_and_stays_text(repo):
    lines = "".join(f"name_{n}  # \x1b[2J\n" for n in range(200))
    result = cli("check", "-", "--repo", repo, stdin=create("many.py", lines))
    assert "\x1b" not in result.stdout
    with Gate(repo) as gate:
        feedback = gate.check(create("many.py", lines)).feedback
        assert gate.check(GOOD, depth="static").feedback == (
            "Accepted.\nChecked stats.py with python-compile, ruff: no test ran."
        )
    assert len(feedback) <= 2000
    for part in ("200 findings", "Nothing was applied", "many.py:1", "Reproduce: ruff", "say why"):
        assert part in feedback


def test_a_project_that_forces_colour_gets_plain_feedback(make_repo):
    repo = make_repo(PROJECT | {"pytest.ini": "[pytest]\npythonpath = .\naddopts = --color=yes\n"})
    with Gate(repo) as gate:
        verdict = gate.check(replace("stats.py", "sum(xs) / len(xs)", "[xs]"), must_pass=["tests"])
    assert "assert [[1, 2, 3]] == 2" in verdict.feedback
    assert "\x1b" not in verdict.feedback


def test_feedback_does_not_quote_a_key_that_stands_near_a_finding(repo):
    key = "sk-ant-" + "x1" * 20
    with Gate(repo) as gate:
        feedback = gate.check(create("keys.py", f'KEY = "{key}"\nmissing()\n')).feedback
    assert "KEY = " in feedback
    assert key not in feedback
