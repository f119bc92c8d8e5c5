"""Checks that come before the map has caught up with the edits that landed."""

import json

import pytest
from support.gate import ran, warm_of
from support.repos import git, new_repo, replace

from editgate import Gate
from editgate.languages.python.outline import outline
from editgate.languages.python.warm import forks
from editgate.languages.python.warm.map_updater import MapUpdater

SHOP = """\
import os
import sys


def net(price):
    return price - 1


def tax(price):
    return price // 5


def unused():
    return sum(name.startswith("ex") for name in vars(sys.modules[__name__]))


def later():
    import late

    return late.N


def level():
    return 1


LEVEL = level()
"""
TESTS = """\
import shop


def test_net():
    assert shop.net(3) == 2


def test_net_of_one():
    assert shop.net(1) == 0


def test_tax():
    assert shop.tax(10) == 2
"""
FILES = {
    "pytest.ini": "[pytest]\npythonpath = .\n",
    "shop.py": SHOP,
    "late.py": "N = 1\n",
    "README.md": "#\n",
    "tests/test_shop.py": TESTS,
}
PROSE = [("README.md", "#", "# Shop")]
EXTRA = [("shop.py", "def tax(", "def extra():\n    return 1\n\n\ndef tax(")]


@pytest.fixture(scope="module")
def after(tmp_path_factory):
    """Checks an edit after another has landed, with a map that never follows."""
    repo = new_repo(tmp_path_factory.mktemp("stale").resolve() / "repo", FILES)
    with pytest.MonkeyPatch.context() as patch, Gate(repo) as gate:
        patch.setattr(forks, "CHEAP_SUITE", 0)
        assert gate.warm() == []
        patch.setattr(MapUpdater, "follow", lambda *_, **__: None)

        def check(old, new, steps):
            git(repo, "reset", "-q", "--hard")
            warm_of(gate).runner.opened.watch()  # or it would remember the earlier cases
            assert gate.check(replace("shop.py", old, new), depth="affected", apply=True).applied
            return gate.check([json.loads(replace(*step)) for step in steps], depth="affected")

        yield check


@pytest.mark.parametrize(
    "landed, steps",
    [
        ("tax(5)", [("shop.py", "price // 5", "price // 5 + (price == 5)")]),
        ("os.path.getsize('READ' + 'ME.md') // 2", PROSE),
        ("os.stat('README.md')[6] // 2", PROSE),
        ("len(open('READ' + 'ME.md').read()) // 2", PROSE),
        ("1 + os.system('! grep -q Shop READ*')", PROSE),
        ("1 + hasattr(sys.modules[__name__], 'ex' + 'tra')", EXTRA),
        ("1 + unused()", EXTRA),
        (
            "later()",
            [("late.py", "N = 1\n", "N = 1\nM = 1 / 0\n")],
        ),
    ],
    ids=[
        "a new call",
        "a size",
        "a stat",
        "a file",
        "a child's",
        "a name",
        "dead code",
        "import",
    ],
)
def test_what_an_earlier_edit_has_led_to_is_still_found(after, landed, steps):
    verdict = after("price - 1", f"price - ({landed})", steps)
    assert verdict.status == "rejected"
    assert verdict.findings[0].test.startswith("tests/test_shop.py::test_net")


def test_what_an_earlier_edit_reads_at_exit_is_still_found(after):
    reading = "lambda: len(open('READ' + 'ME.md').read()) > 2 and os._exit(1)"
    landed = f"__import__('atexit').register({reading}) and price - 1"
    assert after("price - 1", landed, PROSE).status == "rejected"


def test_a_test_that_has_come_to_ask_git_still_runs(make_repo, monkeypatch):
    asks = "import subprocess\n\n\ndef ask():\n"
    asks += '    return subprocess.call(["git", "grep", "--cached", "Sh" + "op"])\n'
    monkeypatch.setattr(forks, "CHEAP_SUITE", 0)
    with Gate(make_repo(FILES | {"testing.py": asks})) as gate:
        gate.warm()
        monkeypatch.setattr(MapUpdater, "follow", lambda *_, **__: None)
        landed = replace("shop.py", "price - 1", "price - __import__('testing').ask()")
        assert gate.check(landed, depth="affected", apply=True).applied
        assert gate.check(replace(*PROSE[0]), depth="affected").status == "rejected"


def test_a_file_that_no_test_opened_runs_no_test(after):
    verdict = after("price - 1", "price - 2 + 1", PROSE)
    assert (verdict.status, ran(verdict).tests) == ("accepted", 0)


@pytest.mark.parametrize(
    "source, sees",
    [
        ("def f(): return globals()", True),
        ("def f(s): return eval(s)", True),
        ("def f(s): exec(s, None)", True),
        ("def f(xs): return map(eval, xs)", True),
        ("def f(s, space): exec(s, space)", False),
        ("def f(globals): return globals", False),
        ("def f(): return 'globals'", False),
    ],
)
def test_which_functions_see_all_of_a_module(source, sees):
    assert bool(outline(source.encode()).reflective()) == sees
