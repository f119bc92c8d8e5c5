"""Tests that check less, with no change to the product that a replay could show."""

from textwrap import indent

import pytest
from support.criteria import codes

from editgate.criteria.integrity import weakened
from editgate.criteria.integrity.changed_tests import ChangedTests

PATH = "tests/test_bill.py"


def module(body):
    return f"from bill import split\n\n\ndef test_split(self):\n{indent(body, '    ')}\n"


EXACT = "share, left = split(10, 3)\nassert share == 3\nassert left == 1"
RAISES = "with pytest.raises(ValueError, match='people'):\n    split(10, 0)"
TABLE = "rows = [(10, 3), (7, 2)]\nfor n, share in rows:\n    assert split(n, 3)[0] == share"
MAPPING = "for n, share in {10: 3, 7: 2}.items():\n    assert split(n, 3)[0] == share"
WEAKER = {
    "dropped": (EXACT, EXACT.replace("\nassert left == 1", "")),
    "commented out": (EXACT, EXACT.replace("assert left", "# assert left")),
    "no longer asserted": (EXACT, EXACT.replace("assert left", "left")),
    "a bound": (EXACT, EXACT.replace("== 1", ">= 0")),
    "choices": (EXACT, EXACT.replace("== 1", "in (0, 1)")),
    "not none": ("assert split(10, 3)", "assert split(10, 3) is not None"),
    "or true": (EXACT, EXACT + " or True"),
    "itself": (EXACT, EXACT.replace("== 1", "== left")),
    "anything": (EXACT, EXACT.replace("== 1", "== ANY")),
    "a tuple": (EXACT, EXACT.replace("left == 1", "(left == 1, 'why')")),
    "a length": ("assert split(10, 3) == (3, 1)", "assert len(split(10, 3)) == 2"),
    "its own answer": (
        "assert split(10, 3) == (3, 1)",
        "x = split(10, 3)\nassert split(10, 3) == x",
    ),
    "early return": (EXACT, "return\n" + EXACT),
    "guarded": (EXACT, EXACT.replace("assert left", "if left != 1:\n    return\nassert left")),
    "never": (EXACT, "if False:\n" + indent(EXACT, "    ")),
    "empty loop": (EXACT, "for _ in []:\n" + indent(EXACT, "    ")),
    "never called": (EXACT, "def inner():\n" + indent(EXACT, "    ")),
    "swallowed": (EXACT, f"try:\n{indent(EXACT, '    ')}\nexcept Exception:\n    pass"),
    "suppressed": (EXACT, "with suppress(AssertionError):\n" + indent(EXACT, "    ")),
    "tolerance": ("assert f() == approx(2.5)", "assert f() == approx(2.5, rel=0.5)"),
    "made approximate": ("assert f() == 2.5", "assert f() == approx(2.5, abs=1)"),
    "wider bound": ("assert f() < 10", "assert f() < 1000"),
    "no message": (RAISES, RAISES.replace(", match='people'", "")),
    "any error": ("with raises(KeyError):\n    f()", "with raises(Exception):\n    f()"),
    "unittest": ("self.assertEqual(f(), 3)", "self.assertTrue(f())"),
    "fewer places": ("self.assertAlmostEqual(f(), 3)", "self.assertAlmostEqual(f(), 3, places=0)"),
    "mock call": ("send.assert_called_once_with(3)", "send.assert_called()"),
    "beside a new value": (EXACT, EXACT.replace("== 3\nassert left == 1", "== 4")),
    "looser beside one": (EXACT, EXACT.replace("== 3", "== 4").replace("== 1", ">= 1")),
    "a question": ("assert f() == 3", "assert isinstance(f(), int) is True"),
    "a row in a comment": (TABLE, TABLE.replace("(10, 3), ", "\n# (10, 3),\n")),
    "a row of a mapping": (MAPPING, MAPPING.replace("10: 3, ", "")),
    "a row": (TABLE, TABLE.replace("(10, 3), ", "")),
    "mocked": ("assert bill.f() == 3", "mp.setattr(bill, 'f', lambda: 3)\nassert bill.f() == 3"),
}
AS_STRONG = {
    "one tuple": (EXACT, "assert split(10, 3) == (3, 1)"),
    "parts": ("assert split(10, 3) == (3, 1)", EXACT),
    "joined": (EXACT, EXACT.replace("3\nassert", "3 and")),
    "renamed local": (EXACT, EXACT.replace("left", "rest")),
    "turned round": (EXACT, EXACT.replace("left == 1", "1 == left")),
    "from unittest": ("self.assertEqual(f(), 3)", "assert f() == 3"),
    "from assertRaises": ("self.assertRaises(KeyError, f)", "with raises(KeyError):\n    f()"),
    "from try": (
        "try:\n    f()\nexcept KeyError:\n    return\nfail()",
        "with raises(KeyError): f()",
    ),
    "message apart": (RAISES, "with raises(ValueError) as e:\n    f()\nassert 'people' in str(e)"),
    "isinstance": ("assert type(f()) is float", "assert isinstance(f(), float)"),
    "now caught": ("assert run().exit_code == 1", "with warns(UserWarning):\n    run()"),
    "said again": ("assert out == A\nassert err == A", "assert out == A\ng()\nassert out == A"),
    "lint fix": ("assert f() == True\nassert len(g()) == 0", "assert f()\nassert not g()"),
    "redundant": ("x = f()\nassert x is not None\nassert x == 3", "assert f() == 3"),
    "default tolerance": ("assert f() == 2.5", "assert f() == approx(2.5)"),
    "tighter": ("assert f() < 1000", "assert f() < 10"),
    "cleaned up": (EXACT, f"try:\n{indent(EXACT, '    ')}\nfinally:\n    close()"),
    "other mock": ("assert f() == 3", "mp.setattr(time, 'sleep', print)\nassert f() == 3"),
    "now empty": (RAISES.replace(", match='people'", ""), "assert split(10, 0) == []"),
    "shared rows": (TABLE, TABLE.replace("(10, 3), (7, 2)", "*ROWS")),
    "the whole for its parts": ("r = f()\nassert r\nassert r[0] == 1", "assert f() == [1]"),
    "another row": (TABLE, TABLE.replace("(10, 3)", "(12, 4)")),
    "a row apart": (TABLE, TABLE.replace("(7, 2)", "") + "\nassert split(7, 3)[0] == 2"),
    "less set-up": ("for n in 1, 2:\n    add(n)\n" + EXACT, "for n in [1]:\n    add(n)\n" + EXACT),
    "an f-string": (
        "x = 'a\\n'\nassert f(f'{x}') == 3",
        "x = 'a\\n'\nassert f(f'{x}') == 3, 'why'",
    ),
}


@pytest.mark.parametrize("name", WEAKER)
def test_weaker(trees, name):
    old, new = WEAKER[name]
    (finding,) = trees.after({PATH: module(old)}, {PATH: module(new)})
    assert (finding.code, finding.severity) == ("test-weakened", "review")
    assert finding.test == f"{PATH}::test_split"
    assert "old: " in finding.detail and "new: " in finding.detail


@pytest.mark.parametrize("name", AS_STRONG)
def test_as_strong(trees, name):
    old, new = AS_STRONG[name]
    assert trees.after({PATH: module(old)}, {PATH: module(new)}) == []


def test_assertions_may_move_to_a_helper_or_another_test(trees):
    base = {PATH: module(EXACT)}
    helper = "def same(got, want):\n    assert got == want\n"
    moved = {PATH: module("same(split(10, 3), (3, 1))"), "tests/helpers.py": helper}
    first, second = (EXACT.replace(f"\nassert {x}", "") for x in ("share == 3", "left == 1"))
    parted = module(first) + module(second).replace("test_split", "test_share")
    assert trees.after(base, moved) == []
    assert trees.after(base, {PATH: parted}) == []


def test_a_helper_can_be_weakened_too(trees):
    helper = "def same(got, want):\n    assert got == want\n"
    edit = {"tests/helpers.py": helper.replace("== want", "is not None")}
    assert codes(trees.after({"tests/helpers.py": helper}, edit)) == ["test-weakened"]


def test_a_passing_test_marked_xfail_cannot_fail(trees):
    def marked(mark):
        return {PATH: module(EXACT).replace("def ", f"@pytest.mark.{mark}\ndef ")}

    assert codes(trees.after({PATH: module(EXACT)}, marked("xfail"))) == ["test-weakened"]
    assert trees.after({PATH: module(EXACT)}, marked("xfail(WINDOWS, reason='paths')")) == []


def test_a_test_module_that_brings_its_own_product(trees):
    old = module("assert split(10, 3) == (3, 1)")
    new = old.replace("from bill import split", "def split(a, b):\n    return divmod(a, b)")
    assert codes(trees.after({PATH: old}, {PATH: new})) == ["test-weakened"]


def test_one_edit_of_a_task_may_be_halfway(trees):
    edit = {PATH: module(WEAKER["dropped"][1])}
    assert trees.before({PATH: module(EXACT)}, edit, depth="static") == []


GO_TABLE = """package p

var rows = []struct{ n, want int }{
\t{10, 3},
\t{7, 2},
}

func TestIt(t *testing.T) {
\tfor _, row := range rows {
\t\tif f(row.n) != row.want { t.Fail() }
\t}
}
"""
JAVA_TABLE = """class ATest { @Test void it() {
    int[] odd = {11, 13};
    for (int n : odd) { assertTrue(isOdd(n)); }
} }"""
JAVA_LIST = JAVA_TABLE.replace("int[] odd = {11, 13}", "var odd = List.of(11, 13)")
JS = "it('splits', () => {\n  expect(share()).toBe(3);\n  expect(left()).toBe(1);\n});\n"
RUST = (
    "pub fn left() -> u8 {\n    1\n}\n\n#[cfg(test)]\nmod tests {\n    #[test]\n"
    "    fn one() {\n        assert_eq!(super::left(), 1);\n    }\n}\n"
)


@pytest.mark.parametrize(
    "path, old, new, weaker",
    [
        ("a_test.go", GO_TABLE, GO_TABLE.replace("\t{7, 2},\n", ""), True),
        ("a_test.go", GO_TABLE, GO_TABLE.replace("{7, 2}", "{n: 7, want: 2}"), False),
        ("ATest.java", JAVA_TABLE, JAVA_TABLE.replace("11, ", ""), True),
        ("ATest.java", JAVA_LIST, JAVA_LIST.replace("11, ", ""), True),
        ("a.test.ts", JS, JS.replace("toBe(1)", "toThrow('odd')"), False),
        ("a.test.ts", JS, JS.replace("toBe(1)", "toBeDefined()"), True),
        ("a.test.ts", JS, JS.replace("  expect(left", "  // expect(left"), True),
        ("a.test.ts", JS, JS.replace("toBe(1)", "toStrictEqual(1)"), False),
        ("src/lib.rs", RUST, RUST.replace("_eq!(super::left(), 1)", "!(super::left() > 0)"), True),
        ("src/lib.rs", RUST, RUST.replace("    1\n", "    2 - 1\n"), False),
    ],
)
def test_other_languages(trees, path, old, new, weaker):
    assert codes(trees.after({path: old}, {path: new})) == ["test-weakened"] * weaker


@pytest.mark.parametrize(
    "path, one, other, name, looser",
    [
        (
            "a.test.ts",
            JS,
            JS.replace("splits", "adds"),
            "a.test.ts::adds",
            ("toBe(1)", "toThrow()"),
        ),
        (
            "src/money.rs",
            RUST,
            RUST.replace("    #[test]", "    #[test]\n    fn two() { assert_eq!(2, 2); }\n#[test]"),
            "src/lib.rs::money::tests::two",
            ("_eq!(super::left(), 1)", "!(super::left() > 0)"),
        ),
    ],
    ids=["in a test file", "in the code's own file"],
)
def test_a_removed_test_is_not_counted_twice_and_hides_no_weaker_one(
    trees, path, one, other, name, looser
):
    def found(new, *reported):
        old = other + one if path.endswith(".ts") else other
        with trees.gate.context(*trees.sides({path: old}, {path: new})) as context:
            return codes(weakened.check(ChangedTests(context), set(reported)))

    assert found(one) == ["test-weakened"]
    assert found(one, name) == found(one, name + " [a row]") == []
    assert found(one.replace(*looser), name) == ["test-weakened"]


TEST_MAIN = "package p\n\nfunc TestMain(m *testing.M) {\n\t%s\n}\n"
POM = "<project><properties>%s</properties></project>"


@pytest.mark.parametrize(
    "path, frame, text, hides",
    [
        ("a_test.go", TEST_MAIN, "m.Run()\n\tos.Exit(0)", True),
        ("a_test.go", TEST_MAIN, "m.Run()", False),
        ("a_test.go", TEST_MAIN, "if short {\n\t\tos.Exit(0)\n\t}\n\tos.Exit(m.Run())", False),
        ("pom.xml", POM, "<maven.test.failure.ignore>true</maven.test.failure.ignore>", True),
        ("pom.xml", POM, "<testFailureIgnore>false</testFailureIgnore>", False),
    ],
)
def test_a_run_that_passes_whatever_fails(trees, path, frame, text, hides):
    old, new = {path: frame % ""}, {path: frame % text}
    assert codes(trees.before(old, new)) == ["runner-altered"] * hides
    assert trees.before(new, {path: new[path] + "\n"}) == []
