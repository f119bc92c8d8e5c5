"""An old failure excuses only itself, and a steady test made flaky is the change's fault."""

import pytest
from support.gate import codes, forking_gate
from support.repos import replace, write

from editgate import Gate
from editgate.change import Change
from editgate.checks.compare.old_failures import how_worse, symptom
from editgate.checks.results import TestResult, exception_in

pytestmark = [pytest.mark.slow, pytest.mark.all_reruns]

SHOP = """\
import datetime
import tempfile

BARE = list("abcdefgh")


def gross(net):
    return net * 120 // 100


def refund(paid):
    return paid / 3


def close():
    return None


def job():
    with tempfile.TemporaryDirectory() as folder:
        raise OSError(f"{object()} in {folder} at {datetime.datetime.now()}")
"""
TESTS = """\
import pytest

import shop


@pytest.fixture(scope="session")
def pool():
    yield
    shop.close()


def test_passes(pool):
    assert shop


def test_steps():
    assert shop.gross(100) == 120
    assert shop.gross(4) == 5
    assert shop.gross(1) == 9


def test_refund():
    assert shop.refund(9) == 4


def test_offenders():
    bare = shop.BARE
    assert not bare


def test_job():
    shop.job()
"""


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    files = {"shop.py": SHOP, "test_shop.py": TESTS}
    with forking_gate(tmp_path_factory.mktemp("old"), files) as gate:
        yield gate


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("120", "220", "test_steps now fails at an earlier step"),
        ("/ 3", "/ None", "test_refund now fails with another exception"),
        ("abcdefgh", "abcdefghi", "test_offenders now fails with more offenders"),
        ("return None", "return [].pop()", "test_job now fails in teardown"),
    ],
)
def test_a_worse_failure_is_new(gate, old, new, said):
    verdict = gate.check(replace("shop.py", old, new))
    assert codes(verdict) == ["test-failed"] and said in verdict.feedback, verdict.feedback


@pytest.mark.slow
def test_progress_and_what_varies_by_itself_are_not(gate):
    better = SHOP.replace("120 // 100", "120 // 100 + (net == 4 * 1)").replace("gh", "")
    verdict = gate.check(replace("shop.py", SHOP, '"""Moves all lines."""\n\n' + better))
    assert (verdict.status, verdict.old_failures) == ("accepted", 4), verdict.feedback
    assert [warning.test for warning in verdict.warnings] in ([], ["test_shop.py::test_offenders"])


@pytest.mark.parametrize(
    ("was", "now", "worse"),
    [
        ("assert 2 == 0", "assert 3 == 0", True),
        ("assert 2 == 0", "assert 1 == 0", False),
        ("Failed: 1 lack a header: a.py", "Failed: 2 lack a header: a.py, b.py", True),
        ("assert ['a'] == ['a', 'b', 'c']", "assert ['a', 'x'] == ['a', 'b', 'c']", False),
        ("Failed: rows 3, 7 are bare", "Failed: rows 3, 7, 9 are bare", True),
        ("Failed: worker 19 of go-1.19", "Failed: worker 18 of go-1.19", False),
        ("NotImplementedError", "assert 1 == 2", False),
        ("KeyError: 'a'", "ValueError: b", True),
        ("expected:<0> but was:<1>", "expected:<0> but was:<2>", True),
    ],
)
def test_messages(was, now, worse):
    was, now = (TestResult("failed", text, exception=exception_in(text)) for text in (was, now))
    assert bool(how_worse(Change(), "t.py::t", was, now)) == worse


def test_the_number_of_a_goroutine_is_no_symptom():
    one, other = (TestResult("failed", "panic", f"goroutine {n} [running]:") for n in (6, 18))
    assert symptom(one) == symptom(other)


@pytest.mark.slow
@pytest.mark.parametrize(("before", "status"), [("1", "rejected"), ("2", "accepted")])
def test_a_flake_is_blamed_only_if_the_base_has_none(make_repo, tmp_path, before, status):
    """A command that counts its runs stands in for chance, and is quick to run many times."""
    script = f"""n=$(cat {tmp_path}/$SIDE 2>/dev/null || echo $FIRST)
echo $((n + 1)) >{tmp_path}/$SIDE
[ $((n % EVERY)) = 1 ] && fault='<failure/>'
echo "<testsuite><testcase name='t'>$fault</testcase><testcase name='u'/></testsuite>" >$1
"""
    check = "{run: 'set -- {report}; . ./side; . ./count', report: junit}"
    policy = f"sandbox: {{kind: process}}\nchecks: [{check}]\n"
    files = {"count": script, "side": f"SIDE=base FIRST=0 EVERY={before}", "editgate.yaml": policy}
    with Gate(repo := make_repo(files)) as gate:
        write(repo, {"side": "SIDE=change FIRST=1 EVERY=2"})
        verdict = gate.check()
    assert verdict.status == status, verdict.feedback
    assert ("in none without" in verdict.feedback) == (status == "rejected")
