"""`backtest --escapes` on a history whose bugs are known."""

import json

import pytest
from support.repos import cli, commit, git, new_repo

from editgate.cases import sets

pytestmark = pytest.mark.slow

SIGN = "def sign(n):\n    if n < 0:\n        return -1\n    return int(n > 0)\n"
BROKEN = "def sign(n):\n    if n <= 0:\n        return -1\n    return int(n > 0)\n"
HALF = "\n\ndef half(n):\n    return n / 2\n"
TWICE = "\n\ndef twice(n):\n    return n * 2\n"


def a_test(name, claim):
    return f"\n\ndef test_{name}():\n    assert {claim}\n"


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """The fix's test file imports a name that is younger than the bug."""
    tests = a_test("sign", "(sign(-2), sign(2)) == (-1, 1)")
    start = {"pytest.ini": "[pytest]\npythonpath = .\n", "maths.py": SIGN}
    start["tests/test_maths.py"] = "from maths import sign\n" + tests
    repo, names = new_repo(tmp_path_factory.mktemp("escapes").resolve() / "repo", start), {}

    def step(message, code, imported):
        files = {"maths.py": code, "tests/test_maths.py": f"from maths import {imported}\n{tests}"}
        names[message] = commit(repo, files, message)

    tests += a_test("half", "half(4) == 2")
    step("Add half, which halves a number", BROKEN + HALF, "half, sign")
    tests += a_test("twice", "twice(3) == 6")
    step("Add twice", BROKEN + HALF + TWICE, "half, sign, twice")
    step("Round", BROKEN + HALF.replace("/", "//") + TWICE, "half, sign, twice")
    git(repo, "revert", "--no-edit", "HEAD")
    names["Revert"] = git(repo, "rev-parse", "HEAD")
    tests += a_test("zero", "sign(0) == 0")
    step("Fix the sign of zero", SIGN + HALF + TWICE, "half, sign, twice")
    return repo, names


def test_escapes_are_traced_scored_and_made_into_cases(history, tmp_path):
    repo, names = history
    out = tmp_path / "traps.jsonl"
    done = cli("backtest", "--escapes", "--repo", repo, "--json", "--cases", out)
    report = json.loads(done.stdout)
    by_commit = {escape["commit"]: escape for escape in report["escapes"]}
    assert {name: escape["fix"] for name, escape in by_commit.items()} == {
        names["Add half, which halves a number"]: names["Fix the sign of zero"],
        names["Round"]: names["Revert"],
    }
    rules = {rule["rule"]: rule for rule in report["rules"]}
    counts = {name: (r["stopped"], r["pointed_at"], r["held_up"]) for name, r in rules.items()}
    assert counts == {
        "built-in checks": (0, 0, 0),
        "untested": (0, 0, 0),
        "needs_test": (1, 1, 0),
        "mutants": (1, 1, 0),
    }
    (case,) = sets.read_set(out)
    assert "tests/test_regression.py::test_zero" in case.pass_to_pass, done.stderr
    assert case.fail_to_pass and "<= 0" not in case.ground_truth


def test_the_table_for_people(history):
    said = cli("backtest", "--escapes", "--repo", history[0], "--max-commits", 1).stdout
    assert "broke tests/test_maths.py::test_zero, until" in said and "stopped by mutants" in said
