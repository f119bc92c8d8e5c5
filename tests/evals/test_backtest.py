import json

import pytest
from support.repos import cli, commit, git, new_repo, write

POLICY = """\
mode: shadow
checks: [{use: python-compile}]
criteria:
  - protect: migrations/
    severity: review
  - plugin: rules.py:check
"""
RULES = "def check(change, tree):\n    return ['Too long.'] * (change.changed_lines > 5)\n"


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Four commits on the main line, and a policy that is younger than all of them."""
    repo = new_repo(tmp_path_factory.mktemp("backtest").resolve() / "repo", {"a.py": "a = 1\n"})
    commit(repo, {"a.py": "a = (\n"}, "Break \x1b[31mit")
    commit(repo, {"b.py": "b = 1\n"}, "Leave it broken")
    git(repo, "checkout", "-qb", "side")
    commit(repo, {"migrations/1.sql": "1\n"}, "On the side")
    commit(repo, {"c.py": "c = 1\n"}, "Also on the side")
    git(repo, "checkout", "-q", "main")
    commit(repo, {"long.txt": "x\n" * 9}, "Long")
    git(repo, "merge", "-q", "--no-ff", "-m", "Merge", "side")
    write(repo, {"editgate.yaml": POLICY, "rules.py": RULES})
    return repo


def test_each_commit_is_judged_against_its_first_parent_by_todays_policy(history):
    before = git(history, "status", "--porcelain")
    result = cli("backtest", "--repo", history, "--json")
    report = json.loads(result.stdout)
    assert result.exit_code == 0
    assert [row["status"] for row in report["results"]] == [
        "rejected",
        "accepted",
        "rejected",
        "review",
    ]
    assert report["reasons"] == {
        "syntax": 1,
        "plugin editgate.yaml:6": 1,
        "protected editgate.yaml:4": 1,
    }
    assert (report["commits"], report["block_rate"]) == (4, 0.75)
    assert git(history, "status", "--porcelain") == before


def test_the_listing_says_what_and_why(history):
    shown = cli("backtest", "--repo", history, "--rev", "HEAD~2", "--max-commits", 2).stdout
    assert "rejected Break \\x1b[31mit\n    syntax: a.py" in shown
    assert "Leave it broken" not in shown
    assert "2 commits: 1 accepted, 1 rejected" in shown


def test_committing_a_policy_is_no_block_and_excuses_nothing_else(tmp_path):
    repo = new_repo(tmp_path.resolve() / "repo", {"a.py": "a = 1\n"})
    checks = "checks: [{use: python-compile}]\n"
    commit(repo, {"editgate.yaml": checks}, "Adopt editgate")
    commit(repo, {"editgate.yaml": f"{checks}mode: shadow\n", "a.py": "a = (\n"}, "Both")
    report = json.loads(cli("backtest", "--repo", repo, "--json").stdout)
    assert [row["status"] for row in report["results"]] == ["accepted", "rejected"]
    assert report["reasons"] == {"syntax": 1}

    write(repo, {"editgate.yaml": f"{checks}criteria: [{{protect: editgate.yaml}}]\n"})
    report = json.loads(cli("backtest", "--repo", repo, "--json").stdout)
    assert [f["code"] for f in report["results"][0]["findings"]] == ["protected"]


@pytest.mark.parametrize("rev, why", [("HEAD~4", "no parent"), ("nowhere", "nowhere")])
def test_nothing_to_replay_is_bad_usage(history, rev, why):
    result = cli("backtest", "--repo", history, "--rev", rev)
    assert result.exit_code == 2 and why in result.stderr
