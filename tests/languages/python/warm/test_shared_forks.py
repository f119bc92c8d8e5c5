"""Tests that were mapped in one fork must not hide from each other what they need."""

import pytest
from support.gate import narrowing_gate, ran
from support.repos import new_repo, replace

from editgate import Gate
from editgate.languages.python.warm import forks

pytestmark = pytest.mark.slow

SHOP = """\
import codecs
import functools
from os import environ

RATES = {}
SETTINGS = environ  # editgate's own variables in there are no state


def load():
    return {"eur": 1, "usd": 2}


def rate(name):
    if not RATES:
        RATES.update(load())
    return RATES[name]


def build():
    return {"net": 3, "gross": 4}


class Till:
    prices = None

    @classmethod
    def price(cls, name):
        cls.prices = cls.prices or build()
        return cls.prices[name]


@functools.cache
def sizes():
    return {"small": 5, "large": 6}


def tables(name):
    if name == "shop":
        return codecs.CodecInfo(lambda text: (b"in", 0), lambda data: ("out", 0))


codecs.register(tables)
"""
PAIRS = {
    "rate": ("shop.rate('eur') == 1", "shop.rate('usd') == 2"),
    "price": ("shop.Till.price('net') == 3", "shop.Till.price('gross') == 4"),
    "size": ("shop.sizes()['small'] == 5", "shop.sizes()['large'] == 6"),
    "codec": ("codecs.lookup('shop').encode", "codecs.lookup('shop').name is None"),
}
TESTS = "import codecs\nimport subprocess\n\nimport shop\n" + "".join(
    f"\n\ndef test_{name}_{place}():\n    assert {claim}\n"
    for name, (outer, inner) in PAIRS.items()
    for place, claim in [("first", outer), ("between", inner), ("last", outer)]
)
ASKS_GIT = """

def test_no_drafts():
    assert b"draft" not in subprocess.check_output(["git", "ls-files"])
"""


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    files = {"shop.py": SHOP, "test_shop.py": TESTS + ASKS_GIT, "docs/a.md": "A\n"}
    repo = new_repo(tmp_path_factory.mktemp("shared").resolve() / "repo", files)
    with narrowing_gate(repo) as gate:
        yield gate


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("rate", '"usd": 2', '"usd": 0'),
        ("price", '"gross": 4', '"gross": 0'),
        ("size", '"large": 6', '"large": 0'),
        ("codec", '("out", 0))', '("out", 0), name="shop")'),
    ],
)
def test_a_cache_hides_nothing(gate, name, old, new):
    verdict = gate.check(replace("shop.py", old, new), depth="affected")
    assert [finding.test for finding in verdict.findings] == [f"test_shop.py::test_{name}_between"]


def test_a_harmless_edit_runs_its_own_tests_and_those_that_ask_git(gate):
    verdict = gate.check(replace("shop.py", '"usd": 2', '"usd": 1 + 1'), depth="affected")
    assert ran(verdict).summary == "4 of 13 tests: the others cannot reach the change"


def test_git_describes_the_change(gate):
    edit = "--- /dev/null\n+++ b/docs/draft.md\n@@ -0,0 +1 @@\n+Soon\n"
    verdict = gate.check(edit, depth="affected")
    assert [finding.test for finding in verdict.findings] == ["test_shop.py::test_no_drafts"]


def test_a_test_that_fails_only_when_it_is_recorded_always_runs_and_brings_no_others(make_repo):
    shy = "\n\ndef test_shy():\n    assert type(shop) is type(codecs)\n"
    with (
        Gate(make_repo({"shop.py": SHOP, "test_shop.py": TESTS + shy})) as gate,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(forks, "CHEAP_SUITE", 0)
        assert gate.warm() == []
        verdict = gate.check(replace("shop.py", '"usd": 2', '"usd": 1 + 1'), depth="affected")
    assert ran(verdict).summary == "4 of 13 tests: the others cannot reach the change"
