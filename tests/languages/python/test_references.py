"""Broken references that no test runs, and sound code that looks like them."""

import ast
import sys

import psutil
import pytest
from support.repos import PROJECT, new_repo, replace, write

from editgate import Gate
from editgate.change import Change, File
from editgate.languages.python.nodes import all_statements
from editgate.languages.python.references import checker
from editgate.languages.python.references.affected import Affected

pytestmark = pytest.mark.slow

LOANS = '''\
LIMIT = 3


def fine(days, rate=20):
    """What a late return costs."""
    return days * rate


class Card:
    def __init__(self, name):
        self.holder = name

    def renew_all(self, weeks):
        return weeks


class Child(Card):
    def guardian(self):
        return self.holder
'''
DESK = """\
from shelf import loans


def renew(card):
    return card.renew_all(weeks=2), card.holder


def limit():
    return loans.LIMIT, loans.Card(name="a")
"""
FILES = {
    "pyproject.toml": '[project]\nname = "shelf"\nrequires-python = ">=3.9"\ndependencies = []\n',
    "shelf/__init__.py": 'from shelf.loans import fine\n\n__all__ = ["fine"]\n',
    "shelf/loans.py": LOANS,
    "shelf/desk.py": DESK,
    "shelf/hooks.py": "class Audit:\n    pass\n",
    "shelf/mail.py": "def send():\n    def line():\n        pass\n\n    line()\n",
    "shelf/settings.py": 'MIDDLEWARE = ["shelf.hooks.Audit"]\n',
    "wipe.py": "import os\n\n\ndef target():\n    return 1\n\n\nprint(os.abort())\n",
    "editgate.yaml": "checks: [{use: python-references}]\n",
}


@pytest.fixture(scope="module", params=["cold", "warm"])
def gate(tmp_path_factory, request):
    repo = new_repo(tmp_path_factory.mktemp("references").resolve() / "repo", FILES)
    with Gate(repo, python=sys.executable) as gate:
        if request.param == "warm":
            gate.warm()
        yield gate


def judged(gate, files, depth="affected"):
    base = gate.repo.snapshot()
    after = {path: File(text.encode()) for path, text in files.items()}
    return gate.judge(base, Change.between({p: base.read(p) for p in after}, after), depth=depth)


def using(body, number=0):
    lines = "".join(f"    {line}\n" for line in body.split("\n"))
    imports = "import json\nimport os\nimport sys\n\nfrom shelf.loans import Card, fine\n"
    return {f"shelf/new{number}.py": f"{imports}\n\ndef use(card: Card, other):\n{lines}"}


NOT_THERE = [
    ("fine(1, cents=2)", "fine(days, rate=20): What a late return costs."),
    ("fine()", "missing a required argument: 'days'"),
    ("Card('a', 'b')", "too many positional"),
    ("Card('a').renew(1)", "Nearest: renew_all(self, weeks)"),
    ("card.expire_now()", "`Card` has no `expire_now`"),
    ("card.renew_all()", "'weeks'"),
    ("json.parse('1')", "The module `json` has no `parse`"),
    ("os.path.joins('a')", "join(a, *p)"),
    ("rows = []\nrows.push(1)", "`list` has no `push`"),
    ("from shelf.loan import fine as f", "Nearest: loans"),
    ("import pytest\npytest.approx(1, slack=2)", "no parameter 'slack'"),
    ("import itertools\nitertools.pairwise([])", "needs Python 3.10"),
    ("import datetime\ndatetime.UTC", "for Python 3.9 too"),
]


@pytest.fixture(scope="module")
def guessed(gate):
    """The verdict on all of them at once, each in a file of its own."""
    files = (using(body, n) for n, (body, _) in enumerate(NOT_THERE))
    return judged(gate, {path: text for one in files for path, text in one.items()})


@pytest.mark.parametrize("number", range(len(NOT_THERE)), ids=[body for body, _ in NOT_THERE])
def test_what_is_not_there(guessed, number):
    (finding,) = (one for one in guessed.findings if one.path == f"shelf/new{number}.py")
    assert finding.severity == "reject"
    assert NOT_THERE[number][1] in f"{finding.message}\n{finding.detail}"


def test_the_feedback_has_the_place_and_the_real_signature(gate):
    feedback = judged(gate, using(NOT_THERE[0][0])).feedback
    assert "shelf/new0.py:9" in feedback and NOT_THERE[0][1] in feedback


def test_nothing_is_proven_of_a_script_since_it_is_never_imported(gate):
    verdict = judged(gate, using("import wipe\nwipe.aim()"))
    assert verdict.accepted and "aim" in verdict.warnings[0].message, verdict.feedback


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="It needs a name from a later Python.")
def test_code_for_a_later_python_only_warns_where_the_change_tests_for_that_python(gate):
    body, test = "import ast\nast.Interpolation", "\nnew = sys.version_info >= (3, 14)"
    assert judged(gate, using(body)).status == "rejected"
    assert judged(gate, using(f"{body}s{test}")).status == "rejected"
    verdict = judged(gate, using(body + test))
    assert verdict.accepted and verdict.warnings[0].code == "too-new", verdict.feedback


SOUND = [
    "card.guardian()",
    "other.anything(1)",
    "if hasattr(card, 'pin'):\n    card.pin()",
    "if sys.platform == 'win32':\n    import winshell",
    "try:\n    import speedups\nexcept ImportError:\n    pass",
    "try:\n    card.pin\nexcept AttributeError:\n    pass",
    "new = Card('a')\nnew.pin = 1\nreturn new.pin",
    "fine(*other, **other)",
    "import importlib.util\nimportlib.util.find_spec('a')",
]


@pytest.fixture(scope="module")
def sound(gate):
    return judged(gate, {p: t for n, body in enumerate(SOUND) for p, t in using(body, n).items()})


@pytest.mark.parametrize("number", range(len(SOUND)), ids=SOUND)
def test_what_is_sound(sound, number):
    said = (*sound.findings, *sound.warnings)
    assert not [one for one in said if one.path in (f"shelf/new{number}.py", None)], sound.feedback
    assert sound.status != "error", sound.feedback


@pytest.mark.parametrize(
    ("path", "old", "new", "place"),
    [
        ("shelf/loans.py", "LIMIT", "MOST", ("shelf/desk.py", 9)),
        ("shelf/loans.py", "def renew_all", "def extend", ("shelf/desk.py", 5)),
        ("shelf/loans.py", "weeks", "days", ("shelf/desk.py", 5)),
        ("shelf/loans.py", "holder", "owner", ("shelf/desk.py", 5)),
        ("shelf/loans.py", "name", "title", ("shelf/desk.py", 9)),
        ("shelf/mail.py", "def line", "def row", ("shelf/mail.py", 5)),
        ("shelf/hooks.py", "Audit", "Log", ("shelf/settings.py", 1)),
        ("shelf/__init__.py", '"fine"', '"fine", "fee"', ("shelf/__init__.py", 3)),
    ],
)
def test_what_a_change_leaves_stranded(gate, path, old, new, place):
    files = {path: FILES[path].replace(old, new)}
    verdict = judged(gate, files)
    assert [(f.path, f.line) for f in verdict.findings] == [place], verdict.feedback
    assert judged(gate, files, "static").accepted  # a later edit of the task may put it right


@pytest.mark.parametrize(
    ("parameters", "users"),
    [("weeks, days=0", []), ("weeks, *, days", ["shelf/desk.py", "shelf/loans.py"])],
)
def test_callers_are_not_asked_about_a_new_optional_parameter(gate, parameters, users):
    base, path = gate.repo.snapshot(), "shelf/loans.py"
    after = File(LOANS.replace("self, weeks", f"self, {parameters}").encode())
    with gate.context(base, Change.between({path: base.read(path)}, {path: after})) as context:
        assert Affected.by(context).users == users


def test_a_line_that_a_passing_test_ran_is_innocent(gate_on):
    test = "import stats\n\n\ndef test_it(monkeypatch):\n    vars(stats).update(EXTRA=1)\n    {}\n"
    files = {"uses.py": "import stats\n\n\ndef extra():\n    return stats.EXTRA\n"}
    gate = gate_on(PROJECT)
    run = test.format("import uses\n\n    assert uses.extra() == 1")
    assert judged(gate, files | {"tests/test_it.py": run}).accepted
    not_run = test.format("import uses\n\n    assert uses.extra")
    assert judged(gate, files | {"tests/test_it.py": not_run}).findings[0].path == "uses.py"


@pytest.mark.parametrize(
    ("call", "said"),
    [
        ("given(stats).means([1])", "Nearest: mean(xs)"),
        ("mean = given(stats.mean)\n    mean(1, 2)", "It is mean(xs)"),
        ("from stats import means as mean\n\n    mean([1])", "Nearest: mean(xs)"),
    ],
)
def test_a_failing_test_is_told_what_is_there(gate_on, call, said):
    test = f"import stats\n\n\ndef test_it(given=lambda it: it):\n    assert stats\n    {call}\n"
    gate = gate_on(PROJECT)
    assert said in judged(gate, {"tests/test_it.py": test}).feedback


def test_a_guarded_import_of_a_library_does_not_excuse_a_bare_one(gate):
    source = "import typing\n\nif typing.TYPE_CHECKING:\n    import pygments.lexer\n\n"
    source += "import pygments\n"
    (finding,) = judged(gate, {"shelf/colours.py": source}).findings
    assert (finding.code, finding.line) == ("undeclared", 6)


def test_statements_may_be_nested_deeper_than_calls():
    module = ast.parse("if a: pass\n" + "elif a: pass\n" * 1100)
    assert len(all_statements(module)) == 2 * 1101


def test_a_test_of_a_type_does_not_excuse_a_name_that_the_change_took_away(make_repo):
    source = "def helper():\n    return 1\n\n\ndef use(x):\n    if isinstance(x, int):\n"
    source += "        return helper()\n"
    with Gate(make_repo(FILES | {"shelf/more.py": source}), python=sys.executable) as gate:
        verdict = judged(gate, {"shelf/more.py": source.replace("def helper", "def aid")})
    assert [(f.code, f.line) for f in verdict.findings] == [("reference", 7)]


@pytest.mark.parametrize(("handler", "found"), [("except", 1), ("except AttributeError", 0)])
def test_a_bare_except_does_not_allow_for_what_the_change_takes_away(gate_on, handler, found):
    user = f"import lib\n\ndef run():\n  try:\n    lib.old()\n  {handler}:\n    raise\n"
    gate = gate_on({"lib.py": "def old():\n    return 1\n", "user.py": user})
    verdict = gate.check(replace("lib.py", "def old", "def new"))
    assert [finding.code for finding in verdict.findings] == ["reference"] * found


TILL = """\
import json


class Till:
    def __init__(self):
        self.cash = 0
        self.open = True

    def total(self):
        return self.cash

    def old(self):
        return json.was_never_there


def receipt():
    return json.dumps(1)
"""


def test_a_warm_gate_looks_at_one_body_only_where_no_other_code_can_tell(make_repo):
    with Gate(make_repo(PROJECT | {"till.py": TILL})) as gate:
        gate.warm()
        for old, new, lines in (
            ("dumps(1)", "dumps(str(1))", []),
            ("dumps(1)", "dump_it(1)", [17]),
            ("        self.cash = 0\n", "", [9]),
        ):
            verdict = gate.check(replace("till.py", old, new), depth="affected")
            assert [finding.line for finding in verdict.findings] == lines, verdict.feedback


def test_a_warm_gate_asks_a_server_that_follows_the_tree_and_may_die(make_repo, monkeypatch):
    repo = make_repo(FILES | {"till.py": TILL, "shop.py": "import till\n"})
    uses = ("shop.py", "till\n", "till\n\n\ndef sell():\n    return 'é', till.{}()\n")

    def rejects(name):
        edit = replace(*uses[:2], uses[2].format(name))
        return gate.check(edit, depth="affected").status == "rejected"

    with Gate(repo) as gate, monkeypatch.context() as patch:
        gate.warm()
        patch.setattr(checker, "_in_a_new_process", None)
        assert not rejects("receipt") and rejects("bill")
        write(repo, {"till.py": TILL.replace("receipt", "bill")})
        assert rejects("receipt") and not rejects("bill")
        write(repo, {"till.py": "from more import receipt as receipt\n", "more.py": TILL})
        assert not rejects("receipt") and rejects("bill")
        patch.undo()
        servers = (one for one in psutil.Process().children() if one.name() == "ty")
        max(servers, key=lambda one: (one.create_time(), one.pid)).kill()
        assert rejects("bill")
