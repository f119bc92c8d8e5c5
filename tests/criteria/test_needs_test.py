"""`needs_test`, and what counts as a change in behaviour."""

import pytest
from support.criteria import as_files, forking_trees
from support.gate import codes

from editgate.change import Change
from editgate.criteria.refactoring import with_new_behaviour

POLICY = "criteria: [needs_test: true]\n"
CALC = '''\
import math


def area(radius):
    """Of a circle."""
    squared = radius * radius
    return math.pi * squared


class Shape:
    def size(self, scale=1):
        return area(1) * scale
'''
TEST = "import calc\n\n\ndef test_area():\n    assert calc.area(0) == 0\n"
BASE = {"calc.py": CALC, "test_calc.py": TEST}
CLAMPED = CALC.replace("radius * radius", "max(radius, 0) ** 2")
GROWN = CALC + "\n\ndef double(n):\n    return n * 2\n"
SCRIPT = "// Sums.\nexport function add(a, b) {\n  const sum = a + b;\n  return sum;\n}\n"


@pytest.fixture(scope="module")
def trees(tmp_path_factory):
    with forking_trees(tmp_path_factory.mktemp("trees"), POLICY) as opened:
        yield opened


def behaves_anew(before, after):
    return bool(with_new_behaviour(list(Change.between(as_files(before), as_files(after)))))


@pytest.mark.parametrize(
    "after",
    [
        {
            "calc.py": CALC.replace("Of a circle.", "A circle's.").replace(
                "import math", "import math  # pi"
            )
        },
        {"calc.py": CALC.replace("(radius)", "(radius: float) -> float")},
        {"calc.py": CALC.replace("squared", "square").replace("radius", "r")},
        {
            "calc.py": CALC.replace("area", "surface")
            .replace("Shape", "Figure")
            .replace("size", "big")
        },
        {"calc.py": CALC.partition("\n\nclass")[0]},
        {
            "calc.py": "from circles import area\n\n\n" + CALC[CALC.index("class") :],
            "circles.py": CALC.partition("\n\nclass")[0],
        },
        {"sum.js": SCRIPT.replace("Sums", "Adds").replace("add", "plus").replace("sum", "all")},
    ],
    ids=["prose", "types", "variables", "names", "removal", "move", "JavaScript"],
)
def test_refactoring_is_no_new_behaviour(after):
    assert not behaves_anew({"calc.py": CALC, "sum.js": SCRIPT}, after)


@pytest.mark.parametrize(
    "path, old, new",
    [
        ("calc.py", "math.pi", "math.tau"),
        ("calc.py", "import math", "import cmath as math"),
        ("calc.py", "math", "cmath"),
        ("calc.py", "scale=1", "scale=2"),
        ("calc.py", "* squared", "* radius"),
        ("calc.py", "def size", "def __len__"),
        ("calc.py", "    def size(self, scale=1):\n        return area(1) * scale\n", "    pass\n"),
        ("sum.js", "a + b", "a - b"),
        ("sum.js", "return sum", "return a"),
    ],
)
def test_all_else_is(path, old, new):
    before = {"calc.py": CALC, "sum.js": SCRIPT}
    assert behaves_anew(before, {path: before[path].replace(old, new)})


def with_test(body, imports=""):
    return imports + TEST + f"\n\ndef test_new():\n    {body}\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    "code, tests, why",
    [
        (CLAMPED, with_test("assert calc.area(-1) == 0"), None),
        (GROWN, with_test("assert double(2) == 4", "from calc import double\n"), None),
        (CLAMPED, TEST, "no test shows how"),
        (CLAMPED, with_test("assert calc.area(1) > 3"), "passes without the change too"),
        (GROWN, with_test("assert callable(double)", "from calc import double\n"), "does not test"),
        (
            GROWN,
            with_test(
                "with patch('calc.double', return_value=4):\n        assert calc.double(2) == 4",
                "from unittest.mock import patch\n",
            ),
            "does not test the changed code",
        ),
    ],
    ids=["a fix", "a feature", "none", "passes either way", "only imports", "only a mock"],
)
def test_a_test_must_fail_without_the_change(trees, code, tests, why):
    verdict = trees.judge(BASE, {"calc.py": code, "test_calc.py": tests}, POLICY)
    assert codes(verdict) == (["needs-test"] if why else []), verdict.feedback
    assert (why or "test_new fails without the change") in verdict.feedback


@pytest.mark.slow
def test_an_old_failure_that_turns_green_counts(trees):
    base = BASE | {"test_calc.py": with_test("assert calc.area(-1) == 0")}
    assert trees.judge(base, {"calc.py": CLAMPED}, POLICY).accepted


@pytest.mark.slow
def test_a_task_or_a_route_can_mark_refactoring(trees):
    edit, route = {"calc.py": CLAMPED}, POLICY + "routes: [{paths: [%s], then: refactoring}]\n"
    assert trees.judge(BASE, edit, POLICY, allow=["needs-test"]).accepted
    assert trees.judge(BASE, edit, route % "calc.py").accepted
    assert codes(trees.judge(BASE, edit, route % "legacy/")) == ["needs-test"]


def test_without_tests_it_is_no_pass(trees):
    policy = POLICY + "depth: {edit: static, finish: static}\n"
    verdict = trees.judge(BASE, {"calc.py": CLAMPED}, policy, depth="static")
    assert verdict.status == "error" and "needs the tests" in verdict.feedback
