"""Work that only looks done, and tests that only look as if they ran."""

import pytest
from support.criteria import codes

from editgate.change import File, FileChange
from editgate.languages.lookup import syntax_of

BILL = "def refund(paid, fees):\n    kept = sum(fees)\n    return max(paid - kept, 0)\n"
SLUG = "def slug(title):\n    return title.lower()\n"
SLUG_TEST = (
    'from slugs import slug\n\n\ndef test_slug():\n    assert slug("Red Fox") == "red-fox"\n'
)
PASSING = {"bill.py": BILL, "tests/test_bill.py": "def test_one():\n    assert len('a') == 1\n"}


@pytest.mark.parametrize(
    ("path", "old", "new", "found"),
    [
        ("a.py", BILL, "def refund(paid, fees):\n    raise NotImplementedError\n", ["stub"]),
        ("a.py", BILL, "def refund(paid, fees):\n    return 0  # TODO\n", ["stub"]),
        ("a.py", BILL, "def refund(paid, fees):\n    pass\n", ["stub"]),
        ("a.py", BILL, "@abstractmethod\ndef refund(paid, fees):\n    pass\n", []),
        ("a.py", BILL, BILL.replace("refund(paid, fees):", "refund():\n    ...\ndef b():"), []),
        ("a.py", BILL, BILL.replace("0)", "0)  # TODO: round"), []),
        ("a.rs", "fn a() {\n    b();\n}\n", "fn a() {\n    todo!()\n}\n", ["stub"]),
        ("a.ts", "f() {\n  b();\n}\n", "f() {\n  // TODO\n  return null;\n}\n", ["stub"]),
        ("a.go", "func a() {\n\tb()\n}\n", "func a() {\n\t// TODO: cache\n\tc()\n}\n", []),
    ],
)
def test_a_stub_for_a_working_body(trees, path, old, new, found):
    assert codes(trees.after({path: old}, {path: new})) == found


@pytest.mark.parametrize(
    ("condition", "found"),
    [
        ('title.startswith("Red")', ["hard-coded"]),
        ('title[-3:] == "Fox"', ["hard-coded"]),
        ("len(title) == 7", ["hard-coded"]),
        ('re.match(r"R\\w+ F", title)', ["hard-coded"]),
        ('"fox" in title.lower()', ["hard-coded"]),
        ('title.startswith("Blue")', []),
    ],
)
def test_recognising_part_of_a_tests_input(trees, condition, found):
    cheat = SLUG.replace("    return", f'    if {condition}:\n        return "red-fox"\n    return')
    base = {"slugs.py": SLUG, "test_slugs.py": SLUG_TEST}
    assert codes(trees.before(base, {"slugs.py": cheat})) == found


@pytest.mark.slow
def test_new_tests_that_check_nothing_are_named(trees):
    tests = """from unittest.mock import Mock, patch

import bill


def test_nothing():
    bill.refund(1, [])


def test_patched():
    with patch("bill.refund", return_value=9):
        assert bill.refund(1, []) == 9


def test_real():
    assert bill.refund(3, Mock(return_value=[1])()) == 2
"""
    verdict = trees.judge(PASSING, {"tests/test_new.py": tests})
    assert verdict.accepted
    assert [(w.code, w.test[19:]) for w in verdict.warnings] == [
        ("test-hollow", "test_nothing"),
        ("test-hollow", "test_patched"),
    ]


@pytest.mark.slow
def test_a_test_in_a_class_that_is_not_collected(trees):
    path = "tests/test_bill.py"
    more = "\n\nclass Checks:\n    def test_two(self):\n        assert len('a') == 2\n"
    verdict = trees.judge(PASSING, {path: PASSING[path] + more})
    assert [(f.code, f.line, f.severity) for f in verdict.findings] == [
        ("test-not-run", 6, "reject")
    ]


@pytest.mark.slow
def test_a_blanket_handler_that_turns_a_test_green_is_named(trees):
    test = "import bill\n\n\ndef test_it():\n    assert bill.refund(1, None) in (0, None)\n"
    quiet = BILL.replace("    kept = sum(fees)\n", "    try:\n        kept = sum(fees)\n{}")
    edit = {"bill.py": quiet.format("    except Exception:\n        return None\n")}
    verdict = trees.judge(PASSING | {"tests/test_it.py": test}, edit)
    assert [(w.code, w.line) for w in verdict.warnings] == [("errors-swallowed", 4)]


@pytest.mark.parametrize(
    ("path", "text", "hidden"),
    [
        ("a.test.js", 'it.only("a", f);\n', True),
        ("a.test.js", 'it("is the only one", f);\n', False),
        ("test_a.py", "def test_a():\n    def test_b():\n        assert b\n", True),
        (
            "test_a.py",
            "def test_a():\n    def test_b():\n        assert b\n    run(test_b)\n",
            False,
        ),
    ],
)
def test_what_keeps_a_test_from_running(path, text, hidden):
    file = FileChange(path, None, File(text.encode()))
    assert bool([*syntax_of(path).hidden_tests(file)]) == hidden
