"""Only what the change brought counts, and nothing passes that was not checked."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from support.gate import BAD, GOOD, codes, ran
from support.repos import PROJECT, replace, write

from editgate import Gate, Policy, UsageError

pytestmark = pytest.mark.slow


@pytest.fixture
def flaky(make_repo, tmp_path):
    """Makes a gate on a project with one more test, which fails on the runs that are listed."""

    def make(failing_runs):
        test = f"""\
def test_moody():
    with open({str(tmp_path / "runs")!r}, "a") as runs:
        run = runs.tell() + 1
        runs.write("x")
    assert run not in {failing_runs}
"""
        repo = make_repo(PROJECT | {"tests/test_moody.py": test})
        return Gate(repo, policy=Policy(sandbox={"kind": "process"}))

    return make


@pytest.mark.parametrize("failing_runs", [{2}, {2, 3, 4, 5}], ids=["once", "on the base too"])
@pytest.mark.all_reruns
def test_a_flake_is_not_blamed_and_is_remembered(flaky, failing_runs):
    with flaky(failing_runs) as gate:
        verdict = gate.check(GOOD)
        assert verdict.status == "accepted", verdict.feedback
        assert ran(verdict).flaky == ("tests/test_moody.py::test_moody",)
        assert "test_moody" in verdict.feedback
    with (
        Gate(gate.repo.root) as later,
        later.context(later.repo.snapshot(), verdict.change) as context,
    ):
        assert context.resources.history.flaky == {"tests/test_moody.py::test_moody"}


@pytest.mark.all_reruns
def test_a_test_that_has_come_to_fail_on_the_base_is_old(flaky):
    with flaky(range(2, 100)) as gate:
        verdict = gate.check(GOOD)
    assert (verdict.status, verdict.old_failures) == ("accepted", 1)


@pytest.mark.all_reruns
def test_a_flake_hides_no_real_failure(flaky):
    with flaky({2}) as gate:
        assert [f.test for f in gate.check(BAD).findings] == ["tests/test_stats.py::test_mean"]


def test_ids_that_differ_on_every_run_are_the_same_tests(make_repo):
    test = """\
import os

import pytest

from stats import mean


@pytest.mark.parametrize("name, want", [(os.urandom(8).hex(), 1), (__file__, 2)])
def test_rows(name, want):
    assert mean([1, 3]) == want
"""
    with Gate(make_repo(PROJECT | {"tests/test_rows.py": test})) as gate:
        verdict = gate.check(GOOD)
    assert (verdict.status, verdict.old_failures) == ("accepted", 1), verdict.feedback


def test_an_old_failure_that_moves_is_still_old(gate_on):
    failing = "def test_known_bug():\n    assert 1 == 2\n"
    gate = gate_on(PROJECT | {"tests/test_old.py": failing})
    write(gate.repo.root, {"tests/test_old.py": None, "tests/bugs/test_bugs.py": failing})
    assert gate.check().status == "accepted"


@pytest.mark.parametrize(
    "files",
    [
        {"tests/test_stats.py": "import not_installed\n"},
        {"tests/conftest.py": "import not_installed\n"},
        {"tests/test_stats.py": "import pytest\n\n\ndef test_a():\n    pytest.skip()\n"},
        {"tests/test_stats.py": "import os\n\n\ndef test_a():\n    os._exit(0)\n"},
    ],
    ids=["no import", "no conftest", "all skipped", "exits on both sides"],
)
def test_a_suite_that_passes_nothing_has_checked_nothing(make_repo, files):
    repo = make_repo(PROJECT | files)
    with Gate(repo) as gate:
        verdict = gate.check(BAD, apply=True)
    assert (verdict.status, verdict.exit_code, verdict.applied) == ("error", 4, False)


def test_failures_in_teardown_and_in_subtests_count(gate_on):
    test = """\
import unittest

import pytest

from stats import mean


@pytest.fixture
def checked_after():
    yield
    assert mean([2, 4]) == 3


def test_teardown(checked_after):
    pass


class TestRows(unittest.TestCase):
    def test_rows(self):
        for xs in ([1], [1, 1]):
            with self.subTest(xs=xs):
                self.assertEqual(mean(xs), 1)
"""
    gate = gate_on(PROJECT | {"tests/test_stats.py": test})
    found = [finding.test.rpartition("::")[2] for finding in gate.check(BAD).findings]
    assert found == ["test_teardown", "test_rows"]


def test_a_required_test_that_never_was_is_bad_usage(gate_on):
    gate = gate_on(PROJECT)
    with pytest.raises(UsageError, match=r"Nearest: tests/test_stats\.py::test_mean"):
        gate.check(GOOD, must_pass=["tests/test_stats.py::test_maen"])
    with pytest.raises(UsageError, match="No test runs at depth static"):
        gate.check(GOOD, depth="static", must_pass=["tests/test_stats.py::test_mean"])
    # A file that is not there may be the agent's to write.
    assert codes(gate.check(GOOD, must_pass=["tests/test_new.py::test_it"])) == ["must-pass"]


def test_halfway_states_pass_only_the_static_depth(gate_on):
    edit = replace("stats.py", "def mean", "import math\n\n\ndef mean")
    gate = gate_on(PROJECT)
    assert gate.check(edit, depth="static").status == "accepted"
    assert codes(gate.check(edit, depth="affected")) == ["lint"]
    certain = replace("stats.py", "    return", "    assert (xs, 'empty')\n    return")
    assert codes(gate.check(certain, depth="static")) == ["lint"]


def test_lint_debt_may_move_to_another_file(make_repo):
    debt = "def old():\n    unused = 1\n"
    repo = make_repo({"a.py": "A = 1\n" * 9 + debt, "editgate.yaml": "checks: [use: ruff]"})
    write(repo, {"a.py": "A = 1\n" * 9, "b.py": debt})
    with Gate(repo) as gate:
        assert gate.check().status == "accepted"


def test_a_project_that_chose_no_rules_keeps_what_it_ignores(gate_on):
    gate = gate_on({"ruff.toml": '[lint]\nignore = ["F401"]\n', "a.py": ""})
    write(gate.repo.root, {"a.py": "import os, sys\nl = lambda: 1\n"})
    assert gate.check().status == "accepted"
    write(gate.repo.root, {"a.py": "missing()\n"})
    assert codes(gate.check()) == ["lint"]


def test_sixteen_checks_at_once_do_not_mix(repo):
    edits = [replace("stats.py", "sum(xs)", f"({n % 2} * {n} + sum(xs))") for n in range(16)]
    required = ["tests/test_stats.py::test_mean"]

    def check(number):
        edit = edits[number].replace("+ sum(xs))", f"+ sum(xs) + 0 * {number})")
        with Gate(repo) as own:  # a gate each, as separate processes have
            return (shared if number < 8 else own).check(edit, must_pass=required)

    with Gate(repo) as shared, ThreadPoolExecutor(16) as pool:
        verdicts = list(pool.map(check, range(16)))
    assert [verdict.status for verdict in verdicts] == ["accepted", "rejected"] * 8
    for number in range(1, 16, 2):
        assert f"assert {(number + 6) / 3} == 2" in verdicts[number].feedback


def test_a_file_that_the_user_edits_during_the_check_is_kept(repo):
    def meanwhile(message):
        if message == "landing":
            write(repo, {"stats.py": "mine\n"})

    with Gate(repo, progress=meanwhile) as gate:
        verdict = gate.check(GOOD, depth="static", apply=True)
    assert (verdict.status, verdict.applied) == ("error", False)
    assert "stats.py changed" in verdict.feedback
    assert (repo / "stats.py").read_text() == "mine\n"
