"""Telling the judge's files from the product's, and knowing when a change only adds tests."""

import tomllib

import pytest

from editgate.change import Change, File, FileChange
from editgate.languages.python.integrity.additions import only_adds
from editgate.languages.roles import role, split, with_old_settings
from editgate.policy.criteria import Integrity


def edited(path, old, new):
    return FileChange(path, *(None if text is None else File(text.encode()) for text in (old, new)))


@pytest.mark.parametrize(
    "expected, paths",
    [
        (
            "tests",
            "test_a.py pkg/a_test.py app/tests.py a.spec.tsx a_test.go ATest.java tests/a.rs",
        ),
        ("support", "conftest.py tests/x/y.json sitecustomize.py pytest.py a.snap golden/a.txt"),
        ("config", "pytest.ini web/vitest.config.ts pyproject.toml"),
        ("product", "src/click/testing.py latest.py contest/a.py app/snapshots/models.py README"),
    ],
)
def test_roles(expected, paths):
    assert {role(path, Integrity()) for path in paths.split()} == {expected}


def test_the_policy_has_the_last_word():
    settings = Integrity(tests=["answers/"], product=["django/test/"])
    assert role("answers/a.txt", settings) == "support"
    assert role("django/test/client.py", settings) == "product"


def test_a_helper_outside_the_test_folders_is_known_by_what_it_holds():
    assert (
        role("checks.py", Integrity(), File(b"def same(a, b):\n    assert a == b\n")) == "support"
    )
    assert role("checks.py", Integrity(), File(b"def f(a):\n  assert a\n  return a\n")) == "product"


PROJECT = '[project]\nversion = "%s"\n\n[tool.pytest.ini_options]\n%s\n'


@pytest.mark.parametrize(
    "file, matters",
    [
        (edited("pyproject.toml", PROJECT % (1, ""), PROJECT % (2, 'markers = ["a"]')), False),
        (edited("pyproject.toml", PROJECT % (1, ""), PROJECT % (1, 'addopts = "-k a"')), True),
        (edited("pyproject.toml", PROJECT % (1, ""), "[broken"), True),
        (edited("tox.ini", "[tox]\na = 1\n", "\ufeff[tox]\r\na = 2\r\n"), False),
        (edited("setup.cfg", "", "[tool:pytest]\ntestpaths = a\n"), True),
        (edited("pytest.ini", None, ""), True),
        (edited("package.json", '{"version": "1"}', '{"version": "2"}'), False),
        (edited("package.json", "{}", '{"jest": {"testMatch": []}}'), True),
    ],
)
def test_only_settings_that_can_sway_a_result_count(file, matters):
    assert bool(split(Change((file,)), Integrity()).config) == matters


def test_a_replay_keeps_the_new_version_with_the_old_settings():
    file = edited("pyproject.toml", PROJECT % (1, "a = 1"), PROJECT % (2, "b = 1"))
    assert tomllib.loads(with_old_settings(file).text) == tomllib.loads(PROJECT % (2, "a = 1"))


OLD = (
    "import shop\nfrom shop import net\n\n\ndef test_a():\n    assert len(net(1)) == 1\n\n\n"
    "class TestB(unittest.TestCase):\n    def test_b(self):\n        self.assertTrue(net(2))\n"
)


@pytest.mark.parametrize(
    "new, certain",
    [
        (OLD + "def test_c(monkeypatch):\n    monkeypatch.setattr(shop, 'a', 1)\n", True),
        (OLD.replace("import net", "import gross, net") + "def test_c():\n    gross()\n", True),
        (OLD + "    def test_c(self):\n        pass\n", True),
        (OLD + "ROWS = [pytest.param(1)]\n", True),
        (OLD.replace("\n", "\r\n") + "# a comment\r\n", True),
        (OLD + "def test_a():\n    pass\n", False),
        (OLD + "def len(x):\n    return 1\n", False),
        (OLD + "    def _formatMessage(self, *a):\n        pass\n", False),
        (OLD + "from fake import net\n", False),
        (OLD + "from fake import *\n", False),
        (OLD + "pytestmark = pytest.mark.xfail\n", False),
        (OLD + "def setup_module():\n    pass\n", False),
        (OLD + "@pytest.fixture\ndef rate():\n    return 1\n", False),
        (OLD + "MODE = configure('lax')\n", False),
        (OLD + "def test_c():\n    shop.RATES['a'] = 1\n", False),
        (OLD + "def test_c():\n    patch('shop.net').start()\n", False),
        (OLD.replace("== 1", ">= 1"), False),
    ],
)
def test_only_adds(new, certain):
    assert only_adds(edited("test_a.py", OLD, new)) == certain
