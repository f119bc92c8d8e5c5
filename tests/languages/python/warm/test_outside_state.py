"""What a narrowed run cannot see by watching modules. A cold run rejects each of these edits."""

import pytest
from support.gate import narrowing_gate, ran
from support.repos import commit, git, new_repo, replace, write

from editgate import Gate
from editgate.languages.python.warm import forks

pytestmark = pytest.mark.slow

SHOP = """\
import os
import time

FLAGS = {}
NAMES = []


def quote(path):
    path.write_text("5")
    path.write_text("")


def begin():
    FLAGS.pop("open", None)
    return 1


def register():
    NAMES.append("csv")


def hour():
    return time.gmtime(0).tm_hour if os else 0
"""
TESTS = """\
import pytest

import shop


@pytest.fixture(scope="session")
def orders(tmp_path_factory):
    (path := tmp_path_factory.mktemp("db") / "orders").touch()
    return path


def test_quote(orders):
    assert not shop.quote(orders)


def test_no_orders(orders):
    assert orders.read_text() == ""


def test_begin():
    assert shop.begin()


def test_closed():
    assert not shop.FLAGS


def test_begin_and_tidy():
    assert shop.begin()
    shop.FLAGS.clear()


def test_register():
    assert not shop.register()


def test_hour():
    assert shop.hour() == 0
"""
FILES = {"shop.py": SHOP, "test_shop.py": TESTS}


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    repo = new_repo(tmp_path_factory.mktemp("outside").resolve() / "repo", FILES)
    with narrowing_gate(repo) as gate:
        yield gate


@pytest.mark.parametrize(
    ("path", "old", "new", "test"),
    [
        ("shop.py", '    path.write_text("")\n', "", "test_no_orders"),
        ("shop.py", 'FLAGS.pop("open", None)', 'FLAGS["open"] = 1', "test_closed"),
        (
            "test_shop.py",
            "def test_hour",
            "def test_new():\n    assert not vars(shop)['NAM' + 'ES']\n\n\ndef test_hour",
            "test_new",
        ),
        (
            "shop.py",
            "    return 1",
            "    __import__('atexit').register(os._exit, 3)\n    return 1",
            "",
        ),
    ],
    ids=["a temporary file", "set and reset", "a new test's place", "at exit"],
)
def test_it_is_found(gate, path, old, new, test):
    verdict = gate.check(replace(path, old, new), depth="affected")
    assert verdict.status == "rejected" and test in verdict.findings[0].test, verdict.feedback


def test_such_a_suite_is_still_narrowed(gate):
    verdict = gate.check(replace("shop.py", '"5"', '"6"'), depth="affected")
    assert (verdict.status, ran(verdict).tests) == ("accepted", 1)


def test_a_changed_environment_and_pruned_history(make_repo, monkeypatch):
    monkeypatch.setenv("TZ", "UTC0")
    commit(repo := make_repo(FILES), {"draft.md": "A draft.\n"})
    with Gate(repo) as gate:
        gate.warm()
        for step in (
            "reset -q --hard HEAD~",
            "reflog expire --expire=now --all",
            "gc -q --prune=now",
        ):
            git(repo, *step.split())
        write(repo, {"shop.py": SHOP.replace("gmtime", "localtime")})
        assert gate.check(depth="affected").accepted
        monkeypatch.setenv("TZ", "JST-9")
        assert gate.check(depth="affected").status == "rejected"


def test_the_last_result_of_a_doctest_is_no_state(make_repo, monkeypatch):
    monkeypatch.setattr(forks, "CHEAP_SUITE", 0)
    example = ">>> now()  # doctest: +ELLIPSIS\n    1..."
    source = f'def now():\n    """\n    {example}\n    """\n    return 1\n'
    test = "import doctest\n\nimport clock\n"
    test += "".join(
        f"\n\ndef test_{n}():\n    assert not doctest.testmod(clock).failed\n" for n in "ab"
    )
    with Gate(make_repo({"clock.py": source, "test_clock.py": test})) as gate:
        gate.warm()
        verdict = gate.check(replace("clock.py", "return 1", "return 12"), depth="affected")
    assert "cannot reach" in ran(verdict).summary
