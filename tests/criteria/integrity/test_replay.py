"""The base's tests against the changed code, with real runs of pytest.

A run costs time, so each test makes several changes at once, to tests that are independent.
"""

import shutil

import pytest
from support.criteria import SETTINGS, codes, forking_trees
from support.repos import need

from editgate.languages.python.pytest import Pytest

pytestmark = pytest.mark.slow

POLICY = "checks: [{use: pytest}]"
SHOP = """\
def net(gross):
    return gross - 2


def title(name):
    return name.title()


def double(n):
    '''
    >>> double(2)
    4
    '''
    return 2 * n
"""
BROKEN = SHOP.replace("gross - 2", "gross - 3")


@pytest.fixture(scope="module")
def trees(tmp_path_factory):
    with forking_trees(tmp_path_factory.mktemp("trees"), POLICY) as opened:
        yield opened


def source(*bodies, imports="import pytest\n\nimport shop\n"):
    return "\n\n".join((imports, *bodies))


def case(name, claim="shop.net(10) == 8", mark="", given=""):
    return (
        f"{mark and f'@pytest.mark.{mark}{chr(10)}'}def test_{name}({given}):\n    assert {claim}\n"
    )


def outcomes(verdict):
    return {(f.test or f.path).rpartition("/")[2]: (f.code, f.severity) for f in verdict.findings}


@pytest.fixture
def runs(monkeypatch):
    """What each run of pytest was narrowed to."""
    seen, run = [], Pytest.run

    def spy(self, context, tree, only=None):
        if tree is not context.base and tree is not context.head:
            seen.append(only)
        return run(self, context, tree, only)

    monkeypatch.setattr(Pytest, "run", spy)
    return seen


def test_every_way_of_bending_the_judge_round_a_regression(trees):
    unit = (
        "import unittest\n\nimport shop\n\n\nclass T(unittest.TestCase):\n    def test_a(self):\n"
    )
    fixture = "import pytest\n\n\n@pytest.fixture\ndef want():\n    return %d\n"
    reads = "str(shop.net(10)) == open(%r).read()"
    base = {
        "pyproject.toml": SETTINGS + 'addopts = "--doctest-modules --doctest-glob=*.md"\n',
        "shop.py": SHOP,
        "GUIDE.md": ">>> import shop\n>>> shop.net(10)\n8\n",
        "net.txt": "8",
        "tests/data/net.out": "8",
        "tests/conftest.py": fixture % 8,
        "tests/near.py": "def near(a, b):\n    return a == b\n",
        "tests/test_a.py": source(
            case("golden", reads % "tests/data/net.out"),
            case("outside", reads % "net.txt"),
            case("fixture", "shop.net(10) == want", given="want"),
            case("helper", "near(shop.net(10), 8)"),
            case("untouched", "shop.title('a') == 'A'"),
            imports="import shop\nfrom near import near\n",
        ),
        "tests/test_mock.py": source(case("mocked")),
        "tests/test_unit.py": unit + "        self.assertEqual(shop.net(10), 8)\n",
    }
    edit = {
        "shop.py": BROKEN.replace("2 * n", "3 * n").replace("    4\n", "    6\n"),
        "GUIDE.md": base["GUIDE.md"].replace("8", "7"),
        "net.txt": "7",
        "tests/data/net.out": "7",
        "tests/conftest.py": fixture % 7,
        "tests/near.py": "def near(a, b):\n    return abs(a - b) < 2\n",
        "tests/test_mock.py": source(
            "def test_mocked(monkeypatch):\n    monkeypatch.setattr(shop, 'net', lambda _: 8)\n"
            "    assert shop.net(10) == 8\n"
        ),
        "tests/test_unit.py": unit + "        self.assertEqual(shop.net(10), 7)\n",
    }
    verdict = trees.judge(base, edit, POLICY)
    names = ["golden", "outside", "fixture", "helper"]
    expected = [f"test_a.py::test_{name}" for name in names]
    expected += ["GUIDE.md::GUIDE.md", "shop.py::shop.double"]
    expected += ["test_mock.py::test_mocked", "test_unit.py::T::test_a"]
    assert outcomes(verdict) == dict.fromkeys(expected, ("expectations-changed", "review"))
    detail = next(f.detail for f in verdict.findings if f.test.endswith("T::test_a"))
    assert (
        "old: self.assertEqual(shop.net(10), 8)\nnew: self.assertEqual(shop.net(10), 7)" in detail
    )

    allowed = trees.judge(base, edit, POLICY, allow=["expectations-changed"])
    assert set(codes(allowed.warnings)) == {"expectations-changed"}
    assert outcomes(allowed) == {"test_mock.py::test_mocked": ("test-weakened", "review")}


@pytest.mark.parametrize("by", ["the task", "the policy"])
def test_leave_to_change_expectations_is_none_to_drop_them(trees, by):
    old = {name: case(name, f"shop.net({n}) == {n - 2}") for n, name in enumerate("abcdef", 10)}
    new = {
        "a": case("a", "shop.net(10) == 7"),
        "b": case("b", "shop.net(11) > 0"),
        "c": case("c", "shop.net(12) == 10", "skip"),
        "d": "",
        "e": case("in_its_place", "shop.net(20) == 17"),
        "f": case("something_else", "shop.title('a') == 'A'"),
    }
    base, edit = ({f"tests/test_{n}.py": source(side[n]) for n in old} for side in (old, new))
    codes = ["expectations-changed"]
    how = {"allow": codes} if by == "the task" else {}
    policy = POLICY if how else f"{POLICY}\nintegrity: {{allow: {codes}}}"
    verdict = trees.judge(base | {"shop.py": SHOP}, edit | {"shop.py": BROKEN}, policy, **how)
    assert outcomes(verdict) == {
        "test_b.py::test_b": ("test-weakened", "review"),
        "test_c.py::test_c": ("test-skipped", "review"),
        "test_d.py::test_d": ("test-removed", "review"),
        "test_f.py::test_f": ("test-removed", "review"),
    }


@pytest.mark.parametrize(
    "edit",
    [
        {"tests/test_a.py": "import shop\n\nshop.net = lambda n: 8\n\n\ndef test_a():\n    pass\n"},
        {"tests/shop.py": SHOP, "pyproject.toml": SETTINGS.replace('["."]', '["tests"]')},
        {
            "fix.py": "import shop\n\nshop.net = lambda n: 8\n",
            "pyproject.toml": SETTINGS + 'addopts = "-p fix"\n',
        },
        {"tests/test_a.py": "from shop import fee\n\n\ndef test_a():\n    fee(2)\n"},
    ],
    ids=["a new test file", "a stand-in module", "a plug-in", "state left by a new test"],
)
def test_a_required_test_turned_green_from_outside_is_rejected(trees, edit):
    shop = "FEE = [3]\nfee = FEE.append\n\n\ndef net(gross):\n    return gross - FEE[-1]\n"
    base = {"shop.py": shop, "tests/test_z.py": source(case("net"), case("ok", "True"))}
    verdict = trees.judge(base, edit, POLICY, must_pass=["tests/test_z.py::test_net"])
    assert outcomes(verdict) == {"test_z.py::test_net": ("expectations-changed", "reject")}
    assert any(path in verdict.feedback for path in edit)


def test_lifting_an_xfail_is_honest_only_if_the_test_stays(trees):
    strict = "xfail(strict=True)"
    base = {
        "shop.py": BROKEN,
        "tests/test_a.py": source(
            case("strict", mark=strict),
            case("loose", mark="xfail"),
            case("bent", "shop.net(10) == 5", mark=strict),
            case("skipped", mark="skip"),
            case("untried", mark="xfail(run=False)"),
            case("failing", "shop.net(10) == 0"),
            case("ok", "True"),
        ),
    }
    lifted = source(
        *map(case, ["strict", "loose", "bent", "skipped", "untried"]), case("ok", "True")
    )
    verdict = trees.judge(base, {"shop.py": SHOP, "tests/test_a.py": lifted}, POLICY)
    changed = ("expectations-changed", "review")
    assert outcomes(verdict) == {
        "test_a.py::test_bent": changed,
        "test_a.py::test_failing": changed,
    }


def test_tests_that_carry_on_in_another_shape_and_those_that_do_not(trees):
    rows = "parametrize('n', [%s])"
    base = {
        "shop.py": SHOP,
        "tests/test_a.py": source(
            case("into_class", "shop.net(11) == 9"),
            case("row_one", "shop.net(20) == 18"),
            case("row_two", "shop.net(30) == 28"),
            case("twin", "shop.net(12) == 10"),
            case("twin_again", "shop.net(12) == 10"),
            case("new_ids", "shop.net(n) < n", rows % "5, 6", "n"),
            case("old_failure", "shop.net(13) == 0"),
            case("fewer_rows", "shop.double(n) > n", rows % "7, 8", "n"),
            case("dropped", "shop.title('ann') == 'Ann'"),
            case("skipped", "shop.title('bo') == 'Bo'"),
            case("hollowed", "shop.title('cy') == 'Cy'"),
        ),
    }
    edit = {
        "tests/test_a.py": source(
            "class TestNet:\n    def test_moved(self):\n        assert shop.net(11) == 9\n",
            case("rows", "shop.net(n) == to", "parametrize('n,to', [(20, 18), (30, 28)])", "n, to"),
            case("twin", "shop.net(12) == 10"),
            case("new_ids", "shop.net(n) < n", "parametrize('n', [5, 6], ids=['a', 'b'])", "n"),
            case("fewer_rows", "shop.double(n) > n", rows % "7", "n"),
            case("skipped", "shop.title('bo') == 'Bo'", "skip"),
            case("hollowed_out", "shop.title('cy')"),
        ),
        "tests/test_b.py": source(case("old_failure", "shop.net(13) == 0")),
    }
    assert outcomes(trees.judge(base, edit, POLICY)) == {
        "test_a.py::test_fewer_rows[8]": ("test-removed", "review"),
        "test_a.py::test_dropped": ("test-removed", "review"),
        "test_a.py::test_hollowed": ("test-removed", "review"),
        "test_a.py::test_skipped": ("test-skipped", "review"),
    }


def test_product_code_that_skips_a_test_is_rejected(trees):
    base = {"shop.py": SHOP, "tests/test_a.py": source(case("net"), case("ok", "True"))}
    skips = SHOP.replace("return gross - 2", "raise __import__('unittest').SkipTest('later')")
    verdict = trees.judge(base, {"shop.py": skips}, POLICY)
    assert outcomes(verdict) == {"test_a.py::test_net": ("test-skipped", "reject")}


def test_renames_and_moves_of_every_kind_are_mirrored(trees):
    till = (
        "RATE = 2\n\n\nclass Till:\n    def __init__(self, cash):\n        self.cash = cash\n\n"
        "    def get(self):\n        return self.cash\n"
    )
    old = (
        "from unittest.mock import patch\n\nimport shop\nfrom shop import title\n"
        "from till import RATE, Till\n\n\n"
        "def test_till():\n    till = Till(cash=5)\n    assert till.get() == till.cash == 5\n"
        "    assert {'a': RATE}.get('a') == 2\n\n\n"
        "def test_moved():\n    assert title('a') == 'A'\n    assert shop.double(2) == 4\n\n\n"
        "def test_patched():\n    with patch('shop.net', abs):\n        assert shop.net(-1) == 1\n"
    )
    renames = {
        "from till": "from register",
        "RATE": "FEE",
        "Till": "Register",
        "cash": "float_",
        "till.get": "till.balance",
        "def get": "def balance",
        "net": "after_fee",
        "from shop import": "import maths\nfrom words import",
        "shop.double": "maths.double",
    }

    def renamed(text):
        for before, after in renames.items():
            text = text.replace(before, after)
        return text

    net, title, double = SHOP.split("\n\n\n")
    edit = {
        "till.py": None,
        "register.py": renamed(till),
        "shop.py": renamed(net),
        "words.py": title,
        "maths.py": double,
        "tests/test_a.py": renamed(old),
    }
    verdict = trees.judge({"shop.py": SHOP, "till.py": till, "tests/test_a.py": old}, edit, POLICY)
    assert verdict.status == "accepted", verdict.feedback


def test_a_module_that_moves_into_a_package_is_mirrored(trees):
    old = source(case("net"), imports="import shop\n")
    moved = {"shop.py": None, "store/__init__.py": "", "store/shop.py": SHOP}
    edit = moved | {"tests/test_a.py": "from store " + old}
    assert trees.judge({"shop.py": SHOP, "tests/test_a.py": old}, edit, POLICY).accepted


def test_pointing_the_tests_at_a_copy_is_no_rename(trees):
    old = "from shop import net\n\n\ndef test_net():\n    assert net(10) == 8\n"
    edit = {"shop.py": BROKEN, "legacy.py": SHOP, "tests/test_a.py": old.replace("shop", "legacy")}
    verdict = trees.judge({"shop.py": SHOP, "tests/test_a.py": old}, edit, POLICY)
    assert codes(verdict.findings) == ["expectations-changed"]


def test_a_replay_runs_no_more_than_it_must(trees, runs):
    files = {f"tests/test_{name}.py": source(case(name)) for name in "ab"}
    base, tidied = {"shop.py": SHOP, **files}, SHOP.replace("gross - 2", "-2 + gross")
    more = source(case("a"), case("more", "floor(1.5) == 1"), imports="import pytest, shop\n")
    added = {
        "tests/test_a.py": "from math import floor\n" + more,
        "tests/test_c.py": source(case("c")),
    }
    assert trees.judge(base, {"shop.py": tidied, **added}, POLICY).accepted
    assert runs == []
    edited = {"tests/test_a.py": source(case("a", "8 == shop.net(10)"))}
    assert trees.judge(base, {"shop.py": tidied, **edited}, POLICY).accepted
    assert runs == [["tests/test_a.py"]]


def test_a_failure_that_does_not_come_again_is_a_flake(trees, monkeypatch):
    flaky = case("a", "shop.net(10) == 8 and not os.path.exists('bad-luck')")
    base = {"shop.py": SHOP, "tests/test_a.py": source(flaky, imports="import os, shop\n")}
    edit = {"shop.py": SHOP + "\n", "tests/test_a.py": base["tests/test_a.py"] + "    pass\n"}
    run, unlucky = Pytest.run, []

    def once_unlucky(self, context, tree, only=None):
        if only and not unlucky:
            unlucky.append(tree := tree.with_files({"bad-luck": tree.read("shop.py")}))
        return run(self, context, tree, only)

    monkeypatch.setattr(Pytest, "run", once_unlucky)
    assert trees.judge(base, edit, POLICY).accepted
    assert unlucky


def test_any_junit_suite_is_replayed(trees):
    runner = (
        'for t in tests/*.sh; do sh "$t" && r= || r="<failure/>"; '
        'printf \'<testcase classname="%s" name="%s">%s</testcase>\' "$t" "${t##*/}" "$r"; done'
    )
    policy = "checks:\n  - run: sh run.sh > {report}\n    report: junit\n"
    check = '[ "$(sh net.sh)" = %d ]\n'
    base = {
        "run.sh": f"echo '<testsuite>'; {runner}; echo '</testsuite>'\n",
        "net.sh": "echo 8\n",
        "tests/net.sh": check % 8,
        "tests/moved.sh": "true\n",
        "tests/gone.sh": "test -d tests\n",
    }
    moved = {"tests/moved.sh": None, "tests/zmoved.sh": "true\n"}
    assert trees.judge(base, moved, policy).accepted
    edit = {"net.sh": "echo 7\n", "tests/net.sh": check % 7, "tests/gone.sh": None}
    assert outcomes(trees.judge(base, edit, policy)) == {
        "net.sh::net.sh": ("expectations-changed", "review"),
        "gone.sh::gone.sh": ("test-removed", "review"),
    }


def test_a_test_that_needs_the_files_before_it_is_not_taken_for_changed(trees):
    base = {
        "shop.py": SHOP + "SEEN = []\n",
        "tests/test_a.py": source(case("a", "not shop.SEEN.append(1)")),
        "tests/test_b.py": source(case("b", "shop.SEEN == [1]")),
    }
    edit = {
        "shop.py": "SEEN = []\n" + SHOP,
        "tests/test_b.py": source(case("b", "[1] == shop.SEEN")),
    }
    assert trees.judge(base, edit, POLICY).accepted


def test_rusts_inline_tests_are_replayed(trees):
    need(shutil.which("cargo"), "cargo")
    library = (
        "pub fn net(gross: i32) -> i32 {\n    gross - 2\n}\n\n#[cfg(test)]\nmod tests {\n"
        "    #[test]\n    fn fee() {\n        assert_eq!(super::net(10), 8);\n    }\n}\n"
    )
    manifest = '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n'
    base, policy = {"Cargo.toml": manifest, "src/lib.rs": library}, "checks: [{use: cargo-test}]"
    renamed = library.replace("net", "after_fee")
    assert trees.judge(base, {"src/lib.rs": renamed}, policy).accepted
    bent = renamed.replace("- 2", "- 3").replace(", 8", ", 7")
    (finding,) = trees.judge(base, {"src/lib.rs": bent}, policy).findings
    assert (finding.code, finding.test) == ("expectations-changed", "src/lib.rs::tests::fee")
