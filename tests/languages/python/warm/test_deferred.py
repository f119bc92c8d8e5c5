"""Most tests are not collected for an edit. The verdict is still that of a cold run."""

import json

import pytest
from support.gate import codes, ran, warm_of
from support.repos import new_environment, new_repo, other_python, replace

from editgate import Gate
from editgate.languages.python.warm import forks

pytestmark = pytest.mark.slow

SHOP = """\
import json
import mimetypes
import sys

SIZES = [1, 2]
KIND = "a/b"
FLAGS = {}
VERSION = "1"
LABEL = "shop " + VERSION
FLAGS["open"] = False


def announce(kind):
    mimetypes.add_type(kind, ".zzq")


def width():
    return 3


def title(size):
    return f"size {size}"


announce(KIND)
if sys.platform:

    def platform():
        return json.dumps(1)
"""
CONFTEST = """\
import pytest

import shop


@pytest.fixture(params=shop.SIZES)
def size(request):
    return request.param
"""
TESTS = """\
import mimetypes
import unittest

import pytest
from shared import Shared

import shop


def test_size(size):
    assert size < 3


@pytest.mark.parametrize("n", (n for n in range(shop.width())))
def test_generated(n):
    assert n < 3


@pytest.mark.parametrize("n", [1], ids=shop.title)
def test_titled(n):
    assert n


@pytest.mark.skipif(shop.VERSION == "1", reason="later")
def test_later():
    assert shop.VERSION == "1.1"


class TestOwn(Shared):
    pass


class Case(unittest.TestCase):
    def test_platform(self):
        self.assertEqual(shop.platform(), "1")


def test_kind():
    assert mimetypes.guess_type("a.zzq")[0] == "a/b"


def test_opens():
    shop.FLAGS["open"] = True


def test_closes():
    shop.FLAGS["open"] = False


def test_is_closed():
    assert not shop.FLAGS["open"]


def test_spare():
    assert shop.width() >= len("abc")
"""
SHARED = "class Shared:\n    def test_one(self):\n        pass\n"
FILES = {"shop.py": SHOP, "conftest.py": CONFTEST, "shared.py": SHARED, "test_shop.py": TESTS}
SPARE = 'def test_spare():\n    assert shop.width() >= len("abc")\n'
CLOSES = 'def test_closes():\n    shop.FLAGS["open"] = False\n'


@pytest.fixture(scope="module", autouse=True)
def _always_choose():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(forks, "CHEAP_SUITE", 0)
        yield


@pytest.fixture(scope="module", params=["this Python", "one with sys.monitoring"])
def gate(tmp_path_factory, request):
    folder, python = tmp_path_factory.mktemp("deferred").resolve(), None
    if request.param != "this Python":
        python = new_environment(folder / "env", python=other_python("3.1[2-9]")) / "bin/python"
    with Gate(new_repo(folder / "repo", FILES), python=python) as gate:
        assert gate.warm() == []
        assert warm_of(gate).updater.map.units
        yield gate


def checked(gate, *steps, **options):
    return gate.check([json.loads(replace(*step)) for step in steps], depth="affected", **options)


BREAKING = {
    "test_size[3]": ("shop.py", "[1, 2]", "[1, 2, 3]"),
    "test_generated[3]": ("shop.py", "return 3", "return 4"),
    "test_shop.py cannot be collected": ("shop.py", 'f"size {size}"', "size / 0"),
    "test_later": ("shop.py", 'VERSION = "1"', 'VERSION = "2"'),
    "TestOwn::test_two": (
        "shared.py",
        "pass\n",
        "pass\n\n    def test_two(self):\n        1 / 0\n",
    ),
    "test_platform": ("shop.py", "dumps(1)", "dumps(2)"),
    "test_kind": ("shop.py", '"a/b"', '"a/c"'),
    "test_is_closed": ("test_shop.py", CLOSES, ""),
}


@pytest.mark.parametrize("said", BREAKING)
def test_what_collecting_would_show_is_found(gate, said):
    verdict = checked(gate, BREAKING[said])
    assert verdict.status == "rejected" and said in verdict.feedback, ran(verdict).summary


def test_a_function_that_comes_to_act_on_a_library_at_import_runs_every_test(gate):
    verdict = checked(
        gate, ("shop.py", "return 3", "mimetypes.add_type('c/d', '.zzr')\n    return 3")
    )
    assert "may hand what has changed to a library" in ran(verdict).summary


HARMLESS = {
    "sorted imports": ("shop.py", "import json\nimport mimetypes", "import mimetypes\nimport json"),
    "a value beside one that is handed over": ("shop.py", '"shop "', '"the shop "'),
    "a statement that acts on the project": (
        "shop.py",
        "FLAGS = {}\n",
        "FLAGS = {}\nSIZES.append(0)\n",
    ),
    "a function under a condition": ("shop.py", "dumps(1)", "dumps(0 + 1)"),
    "a renamed test": ("test_shop.py", "test_spare", "test_width"),
}


@pytest.mark.parametrize("kind", HARMLESS)
def test_harmless_edits_are_narrowed(gate, kind):
    verdict = checked(gate, HARMLESS[kind])
    assert verdict.accepted and "cannot reach" in ran(verdict).summary, ran(verdict).summary


def test_a_removed_test_is_missed_although_few_tests_run(gate):
    verdict = checked(gate, ("test_shop.py", SPARE, ""))
    assert "cannot reach" in ran(verdict).summary
    assert verdict.blocks and "test_spare" in verdict.feedback


def test_old_tests_are_replayed_as_far_as_the_change_reaches(gate):
    helper = ("shared.py", "pass", "assert self")
    expecting = ("test_shop.py", 'platform(), "1"', 'platform(), "2"')
    verdict = checked(gate, helper, expecting, ("shop.py", "dumps(1)", "dumps(2)"))
    assert codes(verdict) == ["expectations-changed"] and "test_platform" in verdict.feedback


def test_a_failure_in_a_changed_file_says_what_differs_even_if_it_was_not_foreseen(gate):
    new = ("test_shop.py", SPARE, SPARE + "\n\ndef test_new():\n    assert shop.LABEL\n")
    verdict = checked(gate, new, ("shop.py", 'VERSION = "1"', 'VERSION = "7"'))
    assert "assert '7' == '1.1'" in verdict.feedback


def test_a_suite_whose_later_modules_add_rows_to_earlier_ones_is_collected_as_usual(make_repo):
    first = "import pytest\n\nimport shop\n\n\n@pytest.mark.parametrize('n', shop.SIZES)\n"
    first += "def test_small(n):\n    assert n < shop.width()\n"
    later = "import shop\n\nshop.SIZES.append(9)\n"
    with Gate(make_repo({"shop.py": SHOP, "test_a.py": first, "test_b.py": later})) as gate:
        assert gate.warm() == [] and not warm_of(gate).updater.map.units
        verdict = checked(gate, ("shop.py", "[1, 2]", "[1, 2, 0]"))
    assert verdict.accepted and "of 3 tests: the others" in ran(verdict).summary


def test_after_an_edit_of_unsure_reach_only_tests_that_do_something_new_are_recorded(make_repo):
    with Gate(make_repo(FILES)) as gate:
        gate.warm()
        updater = warm_of(gate).updater
        act = ("shop.py", "announce(KIND)", "announce(KIND)\nmimetypes.add_type('c/d', '.zzr')")
        assert "changes what runs at import" in ran(checked(gate, act, apply=True)).summary
        updater.wait()
        assert "test_shop.py::test_spare" in updater.map.presumed

        fixture = "\n\n@pytest.fixture(autouse=True)\ndef _each():\n    shop.title(1)\n"
        assert checked(gate, ("conftest.py", "param\n", "param\n" + fixture), apply=True).applied
        updater.wait()
        assert "fn:shop.py:title" in updater.map.tests["test_shop.py::test_spare"].marks
        assert not updater.map.presumed
