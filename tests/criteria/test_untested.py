"""Which changed lines the tests ran: cold, warm, in child processes, and in each format."""

import json

import pytest
from support.repos import cli, commit, new_repo, python_with_plugins, write

from editgate import Gate, Task
from editgate.change import Change, File
from editgate.languages.python.warm import forks

pytestmark = pytest.mark.slow

FEES = '''\
"""Fees."""

RATE = 2


def fee(amount):
    return amount * RATE


def refund(amount):
    return -amount
'''
TESTS = """\
import subprocess
import sys

import fees


def test_fee():
    assert fees.fee(3) == 6


def test_tool():
    assert subprocess.check_output([sys.executable, "tool.py"]) == b"1\\n"
"""
FILES = {
    "pytest.ini": "[pytest]\npythonpath = .\n",
    "fees.py": FEES,
    "tool.py": "import helper\n\nprint(helper.one())\n",
    "helper.py": "def one():\n    return 1\n",
    "tests/test_fees.py": TESTS,
}
GUARDED = """\
    try:
        if amount < 0:
            # No test gets here.
            size = abs(
                amount
            )

            return size
    except TypeError:
        return 0
    return amount * RATE
"""
NOT_FOR_TESTS = '''
if __name__ == "__main__":
    print(fee(1))


def later():
    """To be overridden."""
    raise NotImplementedError


def rare():  # pragma: no cover
    return 1
'''


@pytest.fixture(scope="module", params=["cold", "warm"])
def gate(request, tmp_path_factory):
    repo = new_repo(tmp_path_factory.mktemp("untested").resolve() / "repo", FILES)
    with pytest.MonkeyPatch.context() as patch, Gate(repo) as gate:
        patch.setattr(forks, "CHEAP_SUITE", 0)
        if request.param == "warm":
            assert gate.warm() == []
        yield gate


def judged(gate, *steps, depth="affected"):
    base = gate.repo.snapshot()
    after = {path: File(FILES[path].replace(old, new).encode()) for path, old, new in steps}
    verdict = gate.judge(base, Change.between({p: base.read(p) for p in after}, after), depth=depth)
    assert verdict.accepted, verdict.feedback
    return verdict


def stretches(verdict):
    return [(w.path, w.line, w.end_line) for w in verdict.warnings if w.code == "untested"]


@pytest.mark.parametrize(
    "step, untested, lines",
    [
        (("fees.py", "amount * RATE", "RATE * amount"), [], (1, 1)),
        (("fees.py", "-amount", "0 - amount"), [(11, 11)], (1, 0)),
        (("fees.py", "    return amount * RATE\n", GUARDED), [(10, 16)], (8, 2)),
        (("fees.py", "RATE = 2", "RATE = 1 + 1"), [], (1, 1)),
        (("fees.py", "def fee(amount):", "def fee( amount ):"), [], (1, 1)),
        (("fees.py", "amount * RATE", "amount  *  RATE  # doubled"), [], (1, 1)),
        (("fees.py", "-amount\n", "-amount\n\n\ndef tip(n):\n    return n\n"), [(15, 15)], (2, 1)),
        (("fees.py", "-amount\n", "-amount\n\n" + NOT_FOR_TESTS), [], (1, 1)),
        (("fees.py", '"""Fees."""', '"""All fees."""\n# Really.'), [], (0, 0)),
        (("helper.py", "return 1", "return 2 - 1"), [], (1, 1)),
        (("tool.py", "print(helper.one())", "one = helper.one()\nprint(one)"), [], (2, 2)),
    ],
    ids=lambda value: value[2][:24].strip() if len(value) == 3 else "",
)
def test_lines_are_counted_and_stretches_named(gate, step, untested, lines):
    verdict = judged(gate, step)
    assert stretches(verdict) == [(step[0], *stretch) for stretch in untested]
    assert tuple(verdict.to_json()["lines"].values()) == lines
    assert (f"ran {lines[1]} of {lines[0]} changed" in verdict.feedback) == bool(lines[0])


def test_a_tree_that_was_tested_before_is_still_measured(gate):
    steps = [("fees.py", "-amount", "-1 * amount")]
    for depth in ("affected", "full", "full"):
        assert stretches(judged(gate, *steps, depth=depth)) == [("fees.py", 11, 11)]


def test_code_that_objects_to_probes_is_run_without_them(gate):
    picky = (
        "    assert not fee.__code__.co_names[4:], fee.__code__.co_names\n    return amount * RATE"
    )
    verdict = judged(gate, ("fees.py", "    return amount * RATE", picky))
    assert "Which lines of fees.py the tests ran is not known" in verdict.feedback
    assert not stretches(verdict) and not any(run.flaky for run in verdict.checks)


def test_the_map_may_be_ahead_of_the_base(make_repo, monkeypatch):
    monkeypatch.setattr(forks, "CHEAP_SUITE", 0)
    repo = make_repo(FILES)
    write(repo, {"fees.py": FEES.replace("amount * RATE", "RATE * amount")})
    with Gate(repo) as gate:
        gate.warm()
        assert gate.check(depth="affected").lines == {"changed": 1, "ran": 1}


def test_unittest_is_measured_and_a_command_says_that_it_is_not(make_repo):
    test = "import unittest, fees\nclass T(unittest.TestCase):\n def test(_): assert fees.fee(1)"
    repo = make_repo(
        {"fees.py": FEES, "test_fees.py": test, "editgate.yaml": "checks: [use: unittest]"}
    )
    edited = {"fees.py": FEES.replace("amount * RATE", "RATE * amount").replace("-a", "- a")}
    write(repo, edited)
    with Gate(repo) as gate:
        assert stretches(gate.check()) == [("fees.py", 11, 11)]
        commit(repo, {"fees.py": FEES, "editgate.yaml": "checks: [run: python -m unittest]"})
        write(repo, edited)
        assert "cannot read the coverage of python -m" in gate.check().feedback


def test_workers_of_xdist_are_measured(make_repo):
    repo = make_repo(FILES | {"pytest.ini": FILES["pytest.ini"] + "addopts = -n 1\n"})
    write(repo, {"fees.py": FEES.replace("amount * RATE", "RATE * amount")})
    with Gate(repo, python=python_with_plugins()) as gate:
        assert gate.check().lines == {"changed": 1, "ran": 1}


def test_sarif_and_a_reviews_diff_show_them(make_repo):
    repo = make_repo(FILES | {"editgate.yaml": "criteria: [{protect: fees.py, severity: review}]"})
    text = FEES.replace("    return -amount", "    less = -amount\n    return less")
    with Gate(repo) as gate:
        review = (
            Task(gate, "Refund")
            .finish(
                Change.between({"fees.py": File(FEES.encode())}, {"fees.py": File(text.encode())})
            )
            .review
        )
    shown = cli("review", "show", review, "--repo", repo).stdout
    assert "+    less = -amount  ◂ untested\n+    return less  ◂ untested\n" in shown
    write(repo, {"fees.py": text})
    results = json.loads(cli("check", "--repo", repo, "--format=sarif").stdout)["runs"][0][
        "results"
    ]
    (untested,) = (result for result in results if result["ruleId"] == "untested")
    assert untested["locations"][0]["physicalLocation"]["region"] == {
        "startLine": 11,
        "endLine": 12,
    }
