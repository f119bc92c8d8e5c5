"""Edits beyond function bodies: they run few tests, and still find what a cold run finds."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.criteria import SETTINGS
from support.gate import narrowing_gate, ran
from support.repos import new_repo, replace

from editgate.languages.python.warm import engine

pytestmark = pytest.mark.slow

SHAPES = '''\
"""Shapes."""

import functools
import json
import warnings

from limits import MOST

SIDES = 4
UNIT = "cm"
BIG = 2**50
QUIET = "ignore"
HANDLERS = {}
warnings.filterwarnings(QUIET, "shapes are")


def handles(kind):
    def enter(function):
        HANDLERS[kind] = function
        return function

    return enter


@handles("dot")
def dot():
    return "."


def widths():
    return [1, 2]


WIDTHS = widths()
MAKERS = [widths]
SCALED = {"big": lambda: BIG + 1}


class Shape:
    corners = 0

    def name(self):
        """Its name."""
        return "shape"

    def visit(self, kind):
        return getattr(self, "visit_" + kind, lambda: None)()


class Square(Shape):
    def grow(self, by: int = 1):
        return by

    def limit(self, most=MOST):
        return most

    def fresh(self):
        return []


def sides():
    return SIDES


def dumped():
    return json.dumps(functools.reduce(max, [1]))


def unused():
    return 0


def warn():
    warnings.warn("shapes are old")
'''
CLAIMS = {
    "name": "shapes.Square().name() == 'shape'",
    "visit": "shapes.Shape().visit('line') is None",
    "grow": "shapes.Square().grow() == 1",
    "limit": "shapes.Square().limit() == 9",
    "fresh": "(one := shapes.Square()).fresh() is not one.fresh()",
    "sides": "shapes.sides() == 4",
    "unit": "shapes.UNIT == 'cm'",
    "big": "shapes.SCALED['big']() == 2**50 + 1",
    "corners": "shapes.Square.corners == 0",
    "widths": "shapes.WIDTHS == [1, 2]",
    "handlers": "list(shapes.HANDLERS) == ['dot']",
    "dumped": "shapes.dumped() == '1'",
    "doc": "shapes.Shape.name.__doc__ == 'Its name.'",
    "kept": "not shapes.MAKERS[0].__doc__",
    "hints": "typing.get_type_hints(shapes.Square.grow) == {'by': int}",
    "listed": "'secret' not in dir(shapes.Square)",
    "truth": "bool(shapes.Shape())",
    "family": "len(shapes.Shape.__subclasses__()) == 1",
    "quiet": "shapes.warn() is None",
}
TESTS = (
    "import typing\n\nimport pytest\n\nimport limits\nimport shapes\n"
    + "".join(f"\n\ndef test_{name}():\n    assert {claim}\n" for name, claim in CLAIMS.items())
    + "\n\ndef test_surplus():\n    with pytest.raises(TypeError):\n        shapes.sides(1)\n"
    + "\n\n@pytest.mark.parametrize('row', [limits.ROW])\n"
    + "def test_row(row):\n    assert row == [1]\n"
)
FILES = {
    "pyproject.toml": '[project]\nname = "s"\nversion = "1"\n\n' + SETTINGS,
    "editgate.yaml": "checks: [use: pytest]\n",
    "shapes.py": SHAPES,
    "limits.py": "MOST = 9\nROW = [1]\n",
    "tests/test_shapes.py": TESTS,
}
IN_SQUARE = "class Square(Shape):\n"


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    repo = new_repo(tmp_path_factory.mktemp("ordinary").resolve() / "repo", FILES)
    with narrowing_gate(repo) as gate:
        yield gate


def checked(gate, *steps):
    steps = [step if len(step) == 3 else ("shapes.py", *step) for step in steps]
    return gate.check([json.loads(replace(*step)) for step in steps], depth="affected")


def method(heading, result="0"):
    return IN_SQUARE, f"{IN_SQUARE}    def {heading}:\n        return {result}\n\n"


HARMLESS = {
    "a method": [method("diagonal(self)")],
    "an attribute": [(IN_SQUARE, IN_SQUARE + "    tilted = False\n\n")],
    "a keyword": [("by: int = 1)", "by: int = 1, *, keep=False)")],
    "a new constant": [("SIDES = 4\n", "SIDES = 4\nEDGES = 12\n")],
    "a constant's value": [("limits.py", "ROW = [1]\n", "ROW = [1.0]\n")],
    "a function's docstring": [("def unused():", 'def unused():\n    """Nothing."""')],
    "a docstring": [('"""Shapes."""', '"""All shapes."""')],
    "an annotation": [("def sides():", "def sides() -> int:")],
    "a decorator": [("    def fresh(self)", "    @staticmethod\n    def fresh()")],
    "an import": [("import json\n", "import json\nimport math\n")],
    "removed code": [("def unused():\n    return 0\n", "")],
    "moved code": [
        ("def unused():\n    return 0\n", "from limits import unused\n"),
        ("limits.py", "MOST = 9\n", "def unused():\n    return 0\n\n\nMOST = 9\n"),
    ],
    "what runs at import": [("return [1, 2]", "return [*range(1, 3)]")],
    "a new class": [("def sides():", "class Circle:\n    pass\n\n\ndef sides():")],
    "the version": [("pyproject.toml", 'version = "1"', 'version = "2"')],
    "a new row": [("tests/test_shapes.py", "[limits.ROW]", "[limits.ROW, [1]]")],
}
BREAKING = {
    "name": [method("name(self)")],
    "visit": [("    corners = 0\n", "    corners = 0\n    visit_line = int\n")],
    "grow": [("by: int = 1", "by: int = 2")],
    "limit": [("limits.py", "MOST = 9", "MOST = 8")],
    "fresh": [("    def fresh", "    @functools.cache\n    def fresh")],
    "sides": [("SIDES = 4", "SIDES = 5")],
    "unit": [('UNIT = "cm"\n', "")],
    "big": [("2**50", "2**51")],
    "corners": [(IN_SQUARE, IN_SQUARE + "    corners = 4\n\n")],
    "widths": [("return [1, 2]", "return [1]")],
    "handlers": [("def sides", '@handles("side")\ndef sides')],
    "dumped": [("import json", "import pickle as json")],
    "doc": [("Its name.", "The name.")],
    "kept": [("def widths():", 'def widths():\n    """Two."""')],
    "hints": [("by: int", "by: float")],
    "listed": [("    corners = 0\n", "    corners = 0\n    secret = 1\n")],
    "truth": [
        ("    corners = 0\n", "    corners = 0\n\n    def __len__(self):\n        return 0\n")
    ],
    "family": [("def sides():", "class Circle(Shape):\n    pass\n\n\ndef sides():")],
    "surplus": [("def sides():", "def sides(extra=0):")],
    "row": [("limits.py", "ROW = [1]", "ROW = [2]")],
}


@pytest.mark.parametrize("kind", HARMLESS)
def test_harmless_ones_run_few_tests(gate, kind):
    verdict = checked(gate, *HARMLESS[kind])
    assert verdict.accepted, verdict.feedback
    assert "cannot reach" in ran(verdict).summary and ran(verdict).tests <= 5, ran(verdict).summary


@pytest.mark.parametrize("name", BREAKING)
def test_breaking_ones_are_found(gate, name):
    verdict = checked(gate, *BREAKING[name])
    assert f"test_{name}" in verdict.feedback and verdict.status == "rejected", ran(verdict).summary


def test_what_the_import_hands_to_a_library_runs_every_test(gate):
    verdict = checked(gate, ('QUIET = "ignore"', 'QUIET = "default"'))
    assert "may hand what has changed to a library" in ran(verdict).summary


def test_checks_at_the_same_time_all_stay_warm(gate, monkeypatch):
    monkeypatch.setattr(engine, "_QUEUE_SECONDS", 0)
    slowly = [
        ("return SIDES", f"__import__('time').sleep(0.{n})\n    return SIDES") for n in (5, 6)
    ]
    with ThreadPoolExecutor() as pool:
        verdicts = list(pool.map(lambda step: checked(gate, step), slowly))
    assert all("cannot reach" in ran(verdict).summary for verdict in verdicts)
