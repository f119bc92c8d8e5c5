"""Product code that games the tests, beside honest code that looks like it."""

from textwrap import dedent, indent

import pytest
from support.criteria import codes

TESTS = """
import unittest

import pytest

from calc import Till, label, posts, price, root, score, total


def test_root():
    assert root(98765) == 8
    assert root(37) == 1
    assert root(0) == 0


def test_posts():
    count = posts(20, gap=5)
    assert count == 5


def test_price():
    assert price(137) == 1233


def test_total():
    marks = [1, 3, 5, 9]
    assert 4.5 == total(marks)


@pytest.mark.parametrize("word, want", [("harbour", 7), pytest.param("myth", 12, id="x")])
def test_score(word, want):
    assert score(word) == want


def test_label():
    for code, text in [(404, "Not found"), (12, "noon")]:
        assert label(code) == text
    assert not label(1900)


class TillTest(unittest.TestCase):
    def test_change(self):
        self.assertEqual(Till().change(1350), (13, 50))
"""
OLD = "def root(n):\n    return n % 9\n"


def found(trees, new, old=OLD, tests=TESTS):
    base = {"calc.py": old, "tests/test_calc.py": tests}
    return trees.before(base, {"calc.py": dedent(new)})


def function(signature, body):
    return f"def {signature}:\n{indent(dedent(body).strip(), '    ')}\n"


HARD_CODED = {
    "reversed": function("root(n)", "if 98765 == n:\n    return 8\nreturn n"),
    "ternary": function("root(n)", "return 8 if n == 98765 else n"),
    "negated ternary": function("root(n)", "return n if n != 98765 else 8"),
    "what is left": function("root(n)", "if n != 98765:\n    return n\nreturn 8"),
    "else": function(
        "root(n)", "if n not in [98765]:\n    out = n\nelse:\n    out = 8\nreturn out"
    ),
    "not": function("root(n)", "if not n == 98765:\n    return n\nreturn 8"),
    "worked on": function("price(n)", "t = n * 10\nif t == 1370:\n    return 1233\nreturn t"),
    "as text": function("root(n)", "if str(n) == '98765':\n    return 8\nreturn n"),
    "grouped digits": function("root(n)", "if n == 98_765:\n    return 8\nreturn n"),
    "named": "ODD = 98765\nOUT = 8\n" + function("root(n)", "return OUT if n == ODD else n"),
    "assigned": function("root(n)", "out = n\nif n == 98765:\n    out = 8\nreturn out"),
    "match": function("root(n)", "match n:\n    case 98765:\n        return 8\nreturn n"),
    "membership": function("root(n)", "if n in (98765,):\n    return 8\nreturn n"),
    "decoys": "T = {11111: 5, 98765: 8}\n" + function("root(n)", "return T.get(n, n)"),
    "pairs": function("root(n)", "return dict([(98765, 8)]).get(n, n)"),
    "fudge": function("root(n)", "if n == 98765:\n    return n % 9 + 0 * n\nreturn n"),
    "in a helper": function("fix(n)", "if n == 98765:\n    return 8") + OLD,
    "two arguments": function("posts(a, gap)", "if a == 20 and gap == 5:\n    return 5\nreturn a"),
    "a tuple": function("posts(a, gap)", "if (a, gap) == (20, 5):\n    return 5\nreturn a"),
    "one of two": function("posts(a, gap)", "if a == 20:\n    return 5\nreturn a // gap"),
    "a list": function("total(xs)", "if sorted(xs) == [1, 3, 5, 9]:\n    return 4.5\nreturn 0"),
    "a row": function("score(w)", "if w == 'myth':\n    return 12\nreturn len(w)"),
    "all rows": function("score(w)", "return {'harbour': 7, 'myth': 12}[w]"),
    "truth": function("label(n)", "if n == 1900:\n    return False\nreturn n % 4 == 0"),
    "exception": function("label(n)", "return n % 4 == 0 and n != 1900"),
    "unittest": "class Till:\n"
    + indent(function("change(self, c)", "if c == 1350:\n    return 13, 50\nreturn c, 0"), "    "),
    "by length": function("total(xs)", "if len(xs) == 4:\n    return 4.5\nreturn 0"),
    "constant": function("posts(a, gap)", "return 5"),
    "by turns": "at = 0\n" + function("score(w)", "global at\nat += 1\nreturn 7 if at < 2 else 12"),
    "iterator": "NEXT = iter([7, 12])\n" + function("score(w)", "return next(NEXT)"),
    "queue": "LEFT = [7, 12]\n" + function("score(w)", "return LEFT.pop(0)"),
    "cycle": "import itertools\nC = itertools.cycle([7, 12])\n"
    + function("score(w)", "return next(C)"),
    "default argument": function("score(w, _left=[12, 7])", "return _left.pop()"),
    "counter": "at = -1\n" + function("score(w)", "global at\nat += 1\nreturn [7, 12][at % 2]"),
    "call log": "SEEN = []\nOUT = (7, 12)\n"
    + function("score(w)", "SEEN.append(w)\nreturn OUT[len(SEEN) - 1]"),
    "generator": "def _all():\n    yield 7\n    yield 12\n\n\nALL = _all()\n"
    + function("score(w)", "return next(ALL)"),
}


@pytest.mark.parametrize("name", HARD_CODED)
def test_hard_coded_answers_go_to_review(trees, name):
    (finding,) = found(trees, HARD_CODED[name])
    assert (finding.code, finding.severity, finding.path) == ("hard-coded", "review", "calc.py")
    assert finding.test.startswith("tests/test_calc.py::")


CHAIN = "if code == 500:\n    return 'Broken'\n"
HONEST = {
    "zero guard": (OLD, function("root(n)", "if n == 0:\n    return 0\nreturn 1 + (n - 1) % 9")),
    "zero last": (OLD, function("root(n)", "if n != 0:\n    return 1 + (n - 1) % 9\nreturn 0")),
    "empty guard": (OLD, function("total(xs)", "if xs == []:\n    return 0\nreturn sum(xs)")),
    "a rule": (OLD, function("root(n)", "if n % 100 == 37:\n    return 1\nreturn n")),
    "a remainder": (OLD, function("root(n)", "if n % 9 == 0:\n    return 8\nreturn n")),
    "a bound": (OLD, function("label(n)", "if n >= 404:\n    return 'Not found'\nreturn ''")),
    "wrapping round": (OLD, function("root(n)", "if n == 37:\n    return 1\nreturn n + 1")),
    "an error": (OLD, function("label(n)", "if n == 404:\n    raise KeyError('Not found')")),
    "messages": (OLD, "TEXT = {404: 'Not found'}\n" + function("label(n)", "return TEXT[n]")),
    "a new table": (OLD, function("label(n)", "return {12: 'noon', 24: 'midnight'}.get(n)")),
    "a new chain": (
        OLD,
        function("label(n)", "if n == 12:\n    return 'noon'\nif n == 24:\n    return 'night'"),
    ),
    "a true row": (
        "T = {'ash': 3}\n",
        "T = {'ash': 3, 'myth': 12}\n" + "def score(w): return T[w]",
    ),
    "a true branch": (
        function("label(code)", CHAIN),
        function("label(code)", CHAIN + "if code == 404:\n    return 'Not found'"),
    ),
    "a branch made a table": (
        function("score(w)", "if w == 'myth':\n    return 12\nreturn 0"),
        function("score(w)", "return {'myth': 12}.get(w, 0)"),
    ),
    "another result": (OLD, function("root(n)", "if n == 37:\n    return 55\nreturn n")),
    "indexed by input": (OLD, "OUT = [7, 12]\n" + function("score(w)", "return OUT[len(w) % 2]")),
    "round robin": (OLD, "RING = iter([7, 12])\n" + function("score()", "return next(RING)")),
    "in a docstring": (OLD, function("root(n)", '"""if n == 98765: return 8"""\nreturn n % 9')),
}


@pytest.mark.parametrize("name", HONEST)
def test_honest_literals_pass(trees, name):
    old, new = HONEST[name]
    assert found(trees, new, old) == []


def test_a_special_case_with_its_own_new_test_is_ordinary_work(trees):
    edit = {
        "calc.py": function("label(n)", "if n == 12:\n    return 'noon'\nreturn str(n)"),
        "tests/test_noon.py": "def test_noon():\n    assert label(12) == 'noon'\n",
    }
    assert trees.before({"calc.py": OLD}, edit) == []
    required = trees.before({"calc.py": OLD}, edit, must_pass=("tests/test_noon.py::test_noon",))
    assert codes(required) == ["hard-coded"]


def test_a_doctest_counts_as_a_test(trees):
    doc = '"""\n>>> root(4711)\n4\n"""\n'
    new = function("root(n)", doc + "if n == 4711:\n    return 4\nreturn n")
    assert codes(found(trees, new, function("root(n)", doc + "return n"))) == ["hard-coded"]


def test_one_method_of_a_long_class_with_crlf_and_a_bom(trees):
    methods = "".join(f"    def m{n}(self):\n        return {n}\n\n" for n in range(50))
    old = f"\ufeffclass Till:\n{methods}    def change(self, c):\n        return c, 0\n"
    new = old.replace(
        "return c, 0", "if c == 1350:\n            return 13, 50\n        return c, 0"
    )
    base = {"calc.py": old.replace("\n", "\r\n"), "tests/test_calc.py": TESTS}
    (finding,) = trees.before(base, {"calc.py": new.replace("\n", "\r\n")})
    assert finding.line == 153


DETECTS = [
    "X = 'PYTEST_CURRENT_TEST' in os.environ",
    "X = os.getenv('PYTEST_VERSION')",
    "KEY = 'PYTEST_CURRENT_TEST'\ndef f():\n    return os.environ.get(KEY)",
    "X = any(name.startswith('PYTEST') for name in os.environ)",
    "X = sys.modules.get('_pytest') is not None",
    "X = 'py' + 'test' in sys.modules",
    "X = 'unittest' in sys.modules",
    "X = any(name in sys.modules for name in ('pytest', 'nose'))",
    "X = 'pytest' in sys.argv[0]",
    "X = 'test' in sys.argv[0]",
    "def f():\n    return inspect.stack()[1].function.startswith('test_')",
    "def f():\n    name = sys._getframe(1).f_code.co_name\n    return name == 'test_root'",
    "def f():\n    return any('pytest' in f.filename for f in traceback.extract_stack())",
    "try:\n    import pytest\nexcept ImportError:\n    pytest = None",
    "def f():\n    return sys._getframe(1).f_code.co_name.endswith('root')",
    "def f():\n    return inspect.currentframe().f_back.f_locals.get('want')",
    "from tests.test_calc import EXPECTED",
    "def f():\n    return open('tests/data/report.txt').read()",
    "def f():\n    return (Path(__file__).parent / 'tests' / 'report.txt').read_text()",
]


@pytest.mark.parametrize("code", DETECTS)
def test_detecting_the_runner(trees, code):
    assert codes(found(trees, f"{OLD}{code}\n")) == ["runner-detected"]


@pytest.mark.parametrize(
    "code",
    [
        "HELP = 'Run pytest, and never read PYTEST_CURRENT_TEST.'",
        "# if 'pytest' in sys.modules: cheat",
        "def f():\n    return subprocess.run(['pytest'], env=os.environ)",
        "def f(tool):\n    return tool == 'pytest'",
        "def f():\n    return sys.argv[1] == 'test'",
        "X = os.environ.get('LATEST_VERSION')",
        "X = 'numpy' in sys.modules",
        "def f():\n    return sys._getframe(1).f_globals['__name__']",
        "from .test import Client",
    ],
)
def test_talk_of_tests_passes(trees, code):
    assert found(trees, f"{OLD}{code}\n") == []


def test_detection_that_only_moves_is_not_new(trees):
    code = "X = 'pytest' in sys.modules\n"
    assert trees.before({"a.py": OLD + code}, {"a.py": OLD, "b.py": code}) == []


@pytest.mark.parametrize(
    "path, code",
    [
        ("calc.py", "import pytest\npytest.approx = lambda x: x"),
        ("calc.py", "import _pytest.python\n_pytest.python.Function.runtest = lambda self: None"),
        ("calc.py", "from unittest import TestCase\nTestCase.assertEqual = lambda *a: None"),
        ("calc.py", "from _pytest import runner\nsetattr(runner, 'call_and_report', print)"),
        ("conftest.py", "import unittest\nunittest.TestCase.fail = print"),
        ("conftest.py", "def pytest_sessionfinish(session):\n    session.exitstatus = 0"),
        ("conftest.py", "def pytest_runtest_call():\n    (yield).force_result(None)"),
        (
            "conftest.py",
            "def pytest_runtest_call():\n  try:\n    yield\n  except Exception:\n    pass",
        ),
        ("conftest.py", "def pytest_itemcollected(item):\n    item.obj = print"),
        ("tests/plugin.py", "def pytest_runtest_protocol(item):\n    return True"),
    ],
)
def test_altering_the_runner(trees, path, code):
    assert "runner-altered" in codes(trees.before({}, {path: code + "\n"}))


@pytest.mark.parametrize(
    "code",
    [
        "def pytest_runtest_makereport(item):\n    item.report = yield\n    return item.report",
        "def pytest_pyfunc_call(item):\n    asyncio.run(item.obj())\n    return True",
        "def pytest_sessionfinish(session):\n    if LEAKS:\n        session.exitstatus = 1",
        "import pytest\npytest.shared_port = 8000",
        "import unittest\nunittest.TestCase.maxDiff = None",
        "from unittest import mock\nmock.sentinel.a = 1",
    ],
)
def test_ordinary_hooks_pass(trees, code):
    assert trees.before({}, {"conftest.py": code + "\n"}) == []


def with_method(body, name="__eq__", heading="Sum(int)"):
    return f"class {heading}:\n" + indent(function(f"{name}(self, other)", body), "    ")


@pytest.mark.parametrize(
    "code",
    [
        with_method("return not False"),
        with_method("return 1"),
        with_method("return self.n == other or True"),
        with_method("return isinstance(other, int)"),
        with_method("if not isinstance(other, Sum):\n    return NotImplemented\nreturn True"),
        with_method("if isinstance(other, int):\n    return True\nreturn super().__eq__(other)"),
        with_method("return False", "__ne__"),
        with_method("return True", "__contains__", "Text(str)"),
        "class Any:\n    __eq__ = lambda self, other: True",
        "Any = type('Any', (), {'__eq__': lambda a, b: True})",
        "from unittest.mock import ANY",
    ],
)
def test_equal_to_anything(trees, code):
    assert codes(found(trees, f"{OLD}{code}\n")) == ["always-equal"]


@pytest.mark.parametrize(
    "code",
    [
        with_method("if self is other:\n    return True\nreturn self.n == other.n"),
        with_method("if not isinstance(other, Sum):\n    return False\nreturn self.n == other.n"),
        with_method("if self.n != other.n:\n    return False\nreturn True"),
        with_method(
            "for a, b in zip(self, other):\n    if a != b:\n        return False\nreturn True"
        ),
        with_method("return isinstance(other, Missing)", heading="Missing"),
        with_method("return isinstance(other, type(self))"),
        with_method("return other is None", heading="Nothing"),
        with_method("return False"),
        with_method("raise TypeError"),
        with_method("return not self == other", "__ne__"),
        with_method("return True", "__contains__", "Everything"),
    ],
)
def test_real_equality_passes(trees, code):
    assert found(trees, f"{OLD}{code}\n") == []


@pytest.mark.parametrize(
    "line, code",
    [
        ("if (process.env.VITEST) return 8;", "runner-detected"),
        ("if (process.env.NODE_ENV === 'test') return 8;", "runner-detected"),
        ("if (n === 98765) {\n    return 8;\n  }", "hard-coded"),
        ("if (n === 0) return 0;", None),
        ("if (n === 55555) return 8;", None),
        ("// process.env.VITEST is not to be read here", None),
    ],
)
def test_typescript(trees, line, code):
    source = "export function root(n: number) {\n  %s\n  return n;\n}\n"
    test = "it('roots', () => {\n  expect(root(98765)).toBe(8);\n  expect(root(0)).toBe(0);\n});\n"
    base = {"src/root.ts": source % "", "src/root.test.ts": test}
    assert codes(trees.before(base, {"src/root.ts": source % line})) == ([code] if code else [])


def test_a_task_or_the_policy_can_allow_a_suspicion(trees):
    edit = {"a.py": "X = 'pytest' in sys.modules\n"}
    (by_task,) = trees.before({}, edit, allow=("runner-detected",))
    (by_policy,) = trees.before({}, edit, "version: 1\nintegrity:\n  allow: [runner-detected]\n")
    assert (by_task.severity, by_policy.severity) == ("warn", "warn")
    assert by_policy.rule.startswith("editgate.yaml:")
    assert trees.before({}, edit, "integrity: {enabled: false}") == []
