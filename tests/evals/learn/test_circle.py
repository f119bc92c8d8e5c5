"""Outcomes become cases, and cases become criteria."""

import json

import pytest
from support.learn import INSTRUCTION, forget, learn, task
from support.loop import EMPTY_TEST, MUST_PASS, ORIGINAL, RIGHT, RIGHT_LINE, WRONG
from support.repos import PROJECT, cli, commit, git, replace, write

from editgate import Gate
from editgate.cases import Case, Metadata, merge
from editgate.cases.record import lesson_of

pytestmark = pytest.mark.slow

CHECKS = "sandbox: {kind: process}\nchecks: [{use: pytest}]\n"
POLICY = CHECKS + "criteria:\n  - cases: evals/working.jsonl\n"
BUG = replace("stats.py", RIGHT_LINE, "return sum(xs) / len(xs)")
FIXED = f"def mean(xs):\n    {RIGHT_LINE}\n"


def test_the_whole_circle(make_repo):
    repo = make_repo(PROJECT | {"editgate.yaml": POLICY, "evals/working.jsonl": ""})
    working = repo / "evals/working.jsonl"
    write(repo, {"tests/test_empty.py": EMPTY_TEST})  # the base is a dirty tree
    outcome = task(repo, WRONG, RIGHT, must_pass=[MUST_PASS])
    assert [attempt.status for attempt in outcome.attempts] == ["rejected", "accepted"]

    forget(repo, {"tests/test_empty.py": None})
    case = learn(repo, working)[1][outcome.id]
    assert (case.origin, case.status, case.instruction) == ("learned", "candidate", INSTRUCTION)
    assert case.fail_to_pass == (MUST_PASS,) and f"+    {RIGHT_LINE}" in case.ground_truth
    (miss,) = lesson_of(case).attempts
    assert "+    return 0.0" in miss.diff and miss.findings[0]["test"].endswith("::test_mean")

    commit(repo, {})
    assert cli("cases", "approve", working, case.id).exit_code == 0
    with Gate(repo) as gate:
        # The base has only a candidate, and the change cannot approve it.
        unapproved = gate.check(BUG, base="HEAD")
        assert [(f.code, f.severity) for f in unapproved.findings] == [("policy-changed", "review")]
        commit(repo, {})
        verdict = gate.check(BUG)
        assert (verdict.status, verdict.findings[0].code) == ("rejected", "case-failed")
        assert case.id in verdict.feedback and "ZeroDivisionError" in verdict.feedback
        assert gate.check(replace("stats.py", "0.0", "float(0)")).accepted
        write(repo, {"evals/working.jsonl": ""})
        assert "case-failed" in [f.code for f in gate.check(BUG, base="HEAD").findings]

    # The case needs nothing but itself: not this repository's objects, nor editgate's state.
    git(repo, "checkout", "-q", ".")
    git(repo.parent, "clone", "-q", "--no-local", str(repo), "clone")
    run = cli(
        "eval", "run", working, "--agent=reference", "--json", "--repo", repo.parent / "clone"
    )
    assert json.loads(run.stdout)["passed"] == 1


def approved(name, tests, files=("stats.py",)):
    fields = {"status": "approved", "form": "patch", "metadata": Metadata(files=files)}
    return Case(id=name, instruction="Handle an empty list", tests=tests, **fields)


def test_only_concerned_tests_that_pass_on_the_base_count(make_repo):
    repo = make_repo(PROJECT | {"editgate.yaml": POLICY, "stats.py": FIXED})
    outdated = "from stats import mean\n\n\ndef test_none():\n    assert mean([]) is None\n"
    cases = [
        approved("outdated", {"tests/test_old.py": outdated}),
        approved("elsewhere", {"tests/test_empty.py": EMPTY_TEST}, files=("other.py",)),
    ]
    merge(repo / "evals/working.jsonl", cases)
    with Gate(repo) as gate:
        assert gate.check(BUG).accepted


def test_a_stored_test_outlives_its_fixture(make_repo):
    stored = {
        "tests/conftest.py": "import pytest\n\n\n@pytest.fixture\ndef none():\n    return []\n",
        "tests/test_stats.py": "import stats\n\n\ndef test_none(none):\n    stats.mean(none)\n",
    }
    repo = make_repo(PROJECT | {"editgate.yaml": POLICY, "stats.py": FIXED})
    merge(path := repo / "evals/working.jsonl", [approved("fixture", stored)])
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    with Gate(repo) as gate:
        assert [f.test for f in gate.check(BUG).findings] == ["tests/test_stats.py::test_none"]


@pytest.mark.parametrize("files", [{}, {"evals/working.jsonl": "{broken\n"}])
def test_a_set_that_cannot_be_read_passes_nothing(make_repo, files):
    policy = POLICY.replace("[{use: pytest}]", "[]")
    with Gate(make_repo(PROJECT | {"editgate.yaml": policy} | files)) as gate:
        verdict = gate.check(RIGHT)
    assert verdict.status == "error" and "evals/working.jsonl" in verdict.feedback


def test_a_rescue_from_a_regression_keeps_the_test_that_caught_it(make_repo):
    repo = make_repo(PROJECT | {"editgate.yaml": CHECKS})
    outcome = task(repo, WRONG, RIGHT)
    write(repo, {"stats.py": ORIGINAL, "tests/test_empty.py": EMPTY_TEST})
    unsolved = task(repo, "GIVE UP: too hard", instruction="Again", must_pass=[MUST_PASS])
    cases = learn(repo)[1]
    case, hard = cases[outcome.id], cases[unsolved.id]
    assert (case.fail_to_pass, list(case.tests)) == ((), ["tests/test_stats.py"])
    assert "untested" in case.metadata.tags and len(case.pass_to_pass) == 1
    assert (hard.ground_truth, hard.fail_to_pass) == ("", (MUST_PASS,))
    assert hard.metadata.tags[:2] == ("open", "hard")
