"""Old failures that do not look old, and tests that never ran."""

import pytest
from support.gate import BAD, GOOD, codes, ran
from support.repos import PROJECT, replace, write

from editgate import Gate, Policy
from editgate.checks import history
from editgate.evals.replay import run_suites

pytestmark = pytest.mark.slow

PROCESS = Policy(sandbox={"kind": "process"})
ALSO_GOOD = replace("stats.py", "sum(xs)", "sum(list(xs))")


@pytest.fixture
def service(make_repo, tmp_path):
    """Makes a gate on a project with a test file that depends on something outside the tree."""

    def make(source):
        source = f"import os\n\nimport stats\n\nDOWN = {str(tmp_path / 'down')!r}\n{source}"
        return Gate(make_repo(PROJECT | {"tests/test_service.py": source}), policy=PROCESS)

    return make


NEEDS_IT = "\n\ndef test_up():\n    assert stats.mean([1]) and not os.path.exists(DOWN)\n"


def grow_old(gate, monkeypatch):
    """Make what is recorded for the base an hour old."""
    find = gate.resources(gate.repo.snapshot()).recall

    def recall(suite, tree):
        if results := find(suite, tree):
            vars(results)["at"] -= 3600
        return results

    monkeypatch.setattr(gate.resources(gate.repo.snapshot()), "recall", recall)


def test_a_pass_stands_for_ten_minutes_of_the_same_day(monkeypatch):
    noon = 86400 * 20000 + 43200 + 900
    monkeypatch.setattr(history.time, "time", lambda: noon)
    assert [history.recent(noon - age) for age in (-5, 5, 700)] == [False, True, False]
    monkeypatch.setattr(history.time, "time", lambda: 86400 * 20000 + 1)
    assert not history.recent(86400 * 20000 - 1)


@pytest.mark.all_reruns
def test_a_base_that_has_gone_red_is_not_blamed(service, tmp_path, monkeypatch):
    with service(NEEDS_IT) as gate:
        gate.warm()
        grow_old(gate, monkeypatch)
        (tmp_path / "down").touch()
        verdict = gate.check(GOOD)
        assert (verdict.status, verdict.old_failures) == ("accepted", 1), verdict.feedback
    said = []
    with Gate(gate.repo.root, policy=PROCESS, progress=said.append) as later:
        assert later.check(ALSO_GOOD).old_failures == 1
    assert not [line for line in said if "again" in line]


@pytest.mark.all_reruns
def test_the_same_failure_twice_running_is_tried_on_the_base(service, tmp_path):
    with service(NEEDS_IT) as gate:
        gate.warm()
        (tmp_path / "down").touch()
        gate.check(GOOD)
        assert gate.check(ALSO_GOOD).status == "accepted"


@pytest.mark.all_reruns
def test_recent_passes_spare_the_base_its_rerun(repo):
    said = []
    with Gate(repo, progress=said.append) as gate:
        gate.warm()
        reruns = []
        for _ in range(3):
            said.clear()
            assert gate.check(BAD, depth="affected").status == "rejected"
            reruns.append(sum("again on the base" in line for line in said))
    assert reruns == [0, 1, 0]


@pytest.mark.parametrize(
    "source, status",
    [
        ("assert not os.path.exists(DOWN)\n" + NEEDS_IT, "accepted"),
        (
            "\n\ndef test_up():\n    os.path.exists(DOWN) and os._exit(stats.mean([0]) > 1)\n",
            "error",
        ),
    ],
    ids=["no longer collects", "no longer finishes"],
)
@pytest.mark.all_reruns
def test_nor_is_a_base_that_has_broken_in_other_ways(
    service, tmp_path, monkeypatch, source, status
):
    with service(source) as gate:
        run_suites(gate, gate.repo.snapshot())
        grow_old(gate, monkeypatch)
        (tmp_path / "down").touch()
        verdict = gate.check(GOOD)
    assert verdict.status == status, verdict.feedback


AHEAD = """\
import pytest

from stats import mean, total


@pytest.fixture
def six():
    return total([1, 2, 3])


def test_total(six):
    assert six == 6


def test_known_bug():
    assert mean([]) == 0
"""


def test_a_test_written_ahead_of_its_code_judges_that_code(gate_on):
    def adding(body):
        return replace("stats.py", "def mean", f"def total(xs):\n    return {body}\n\n\ndef mean")

    gate = gate_on(PROJECT | {"tests/test_total.py": AHEAD})
    wrong, right = gate.check(adding("len(xs)")), gate.check(adding("sum(xs)"))
    assert [finding.test for finding in wrong.findings] == ["tests/test_total.py::test_total"]
    assert (right.status, right.old_failures) == ("accepted", 1)
    assert "test_known_bug could not be collected before, and fails" in right.feedback


def test_a_change_to_a_file_that_still_cannot_be_collected_is_named(gate_on):
    gate = gate_on(PROJECT | {"tests/test_total.py": AHEAD})
    write(
        gate.repo.root,
        {"tests/test_total.py": AHEAD + "\n\ndef test_new():\n    assert total([]) == 1\n"},
    )
    assert "tests/test_total.py still cannot be collected" in gate.check().feedback


UNITTEST = """\
import unittest

from stats import mean


class Means(unittest.TestCase):
    def test_mean(self):
        self.assertEqual(mean([1, 2, 3]), 2)
"""


@pytest.mark.parametrize("path", ["tests.py", "tests/means.py"])
def test_a_unittest_suite_runs_under_its_own_names(make_repo, path):
    with Gate(make_repo({"stats.py": PROJECT["stats.py"], path: UNITTEST})) as gate:
        assert [f.test for f in gate.check(BAD).findings] == [f"{path}::Means::test_mean"]
        assert ran(gate.check(GOOD)).tests == 1


def test_tests_that_the_configuration_misses_are_an_error(make_repo):
    files = {"stats.py": PROJECT["stats.py"], "tests.py": UNITTEST, "pytest.ini": "[pytest]\n"}
    with Gate(make_repo(files)) as gate:
        verdict = gate.check(BAD)
    assert verdict.status == "error"
    assert "tests.py" in verdict.feedback and "python_files" in verdict.feedback


ROWS = """\
import pytest

from stats import mean


@pytest.mark.parametrize("row", [([1], 5), ([2], 2), ([3], 7)])
def test_rows(row):
    assert mean(row[0]) == row[1]
"""


@pytest.mark.parametrize("warm", [False, True], ids=["cold", "warm"])
def test_an_old_failure_is_old_under_another_id(make_repo, warm):
    repo = make_repo(PROJECT | {"tests/test_rows.py": ROWS})
    with Gate(repo) as gate:
        if warm:
            gate.warm()
        for old, new in [("[([1], 5)", "[([4], 4), ([1], 5)"), ("test_rows", "test_table")]:
            verdict = gate.check(replace("tests/test_rows.py", old, new), depth="affected")
            assert (verdict.status, verdict.old_failures) == ("accepted", 2), verdict.feedback
        another = replace("tests/test_rows.py", "[([1], 5)", "[([4], 4), ([1], 5), ([1], 5)")
        assert codes(gate.check(another, depth="affected")) == ["test-failed"]


def test_one_failing_row_cannot_be_traded_for_another(gate_on):
    rows = ROWS.replace("assert mean(row[0]) == row[1]", "assert mean(row[0]) == row[1] or 1 / 0")
    gate = gate_on(PROJECT | {"tests/test_rows.py": rows})
    verdict = gate.check(replace("stats.py", "len(xs)", "len(xs) + 4 * (len(xs) < 2)"))
    assert [finding.test for finding in verdict.findings] == ["tests/test_rows.py::test_rows[row1]"]


SUBTESTS = """\
import unittest

from stats import mean


class TestRows(unittest.TestCase):
    def test_rows(self):
        for xs, want in ([1], 2), ([2, 4], 3):
            with self.subTest(want=want):
                self.assertEqual(mean(xs), want)


def test_one():
    assert mean([1]) == 1
"""


@pytest.mark.parametrize("warm", [False, True])
def test_an_old_failing_subtest_hides_no_new_one(make_repo, warm):
    slow = "\n\ndef test_slow():\n    __import__('time').sleep(0.05)\n"  # worth narrowing
    with Gate(make_repo(PROJECT | {"tests/test_stats.py": SUBTESTS + slow})) as gate:
        assert not (warm and gate.warm())
        assert gate.check(ALSO_GOOD, depth="affected").accepted
        (finding,) = gate.check(
            replace("stats.py", "sum(xs)", "max(xs)"), depth="affected"
        ).findings
    assert "test_rows now fails in (want=3): AssertionError: 2.0 != 3" in finding.message.replace(
        "'", ""
    )
