"""Habits of real projects that hide from a map of tests. A cold run rejects each of these edits."""

import pytest
from support.gate import codes, narrowing_gate, ran
from support.repos import commit, git, new_environment, new_repo, write

from editgate import Gate
from editgate.languages.python.warm import forks

pytestmark = pytest.mark.slow

APP = {
    "pytest.ini": "[pytest]\npythonpath = .\n",
    "src/dotted.py": "def one():\n    return 1\n",
    "lib/target.py": "def one():\n    return 1\n",
    "app/__init__.py": "",
    "app/handlers/__init__.py": "",
    "app/late.py": "TAX = {'rate': 20}\n\n\ndef preview():\n    return dict(TAX).pop('rate')\n",
    "app/loud.py": "import mimetypes\n\nmimetypes.add_type('a/b', '.zzq')\n",
    "app/core.py": """\
import importlib
import logging


class Backend:
    def test_connection(self):
        return True


class Postgres(Backend):
    name = "pg"


def handler(kind):
    try:
        return importlib.import_module("app.handlers." + kind).run
    except ImportError:
        return str


MODE = []


def quiet():
    return 1


def loud():
    logging.getLogger("app").warning("careful")


def try_out(db):
    db.execute("insert into rows values (1)")
    db.rollback()
""",
    "budget.txt": "small\n",
    "tests/test_app.py": """\
import os
import sqlite3
import sys

import pytest

from app import core

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "..", "src"))
dotted, linked = __import__("dotted"), __import__("linked")


class Shared:
    def test_name(self):
        assert core.Postgres.name == "pg"


class TestOwn(Shared):
    kind = int


@pytest.fixture(scope="module")
def db():
    db = sqlite3.connect(":memory:")
    db.execute("create table rows (n)")
    yield db
    db.close()


def test_dotted():
    assert dotted.one() == 1


def test_linked():
    assert linked.one() == 1


def test_connection():
    assert core.Postgres().test_connection()


def test_handler():
    assert core.handler("csv")(1) == "1"


def test_preview():
    from app import late

    assert late.preview() == 20


def test_tax():
    from app import late

    assert late.TAX == {"rate": 20}


def test_sets_the_mode():
    core.MODE.append("b")


def test_quiet():
    assert core.quiet()


def test_loud(caplog):
    core.loud()
    assert "careful" in caplog.text


def test_try_out(db):
    core.try_out(db)


def test_no_rows(db):
    assert not db.execute("select * from rows").fetchall()


def test_budget():
    assert os.path.getsize("budget.txt") < 10


def test_types():
    import mimetypes

    assert mimetypes.guess_type("a.zzq")[0] is None


def test_copies():
    import copyreg

    assert not [kind for kind in copyreg.dispatch_table if kind.__module__ == "app.core"]
""",
}
NEW_TEST = "\n\ndef test_new():\n    assert str(1) == '1'\n"
STUB = "import sys\n\n\ndef test_stub():\n    sys.modules['app.late'] = object()\n"
REGISTERED = (
    "import copyreg, functools\n\n\n@functools.partial(copyreg.pickle, Backend)\ndef f(x):\n"
)
# A pair replaces text; a string is added at the file's end.
TRAPS = {
    "a path through ..": ({"src/dotted.py": ("1", "2")}, "test_dotted"),
    "a linked module": ({"lib/target.py": ("1", "2")}, "test_linked"),
    "an inherited test is overridden": (
        {"tests/test_app.py": ("= int\n", "= int\n\n    def test_name(self):\n        1 / 0\n")},
        "test_name",
    ),
    "a method only sounds like a test": (
        {"app/core.py": ('"pg"\n', '"pg"\n\n    def test_connection(self):\n        pass\n')},
        "test_connection",
    ),
    "a module that was looked for": (
        {"app/handlers/csv.py": "def run(x):\n    return x.split()\n"},
        "test_handler",
    ),
    "state in a late import": ({"app/late.py": ("dict(TAX)", "TAX")}, "test_tax"),
    "a late import fails": ({"app/late.py": "\n\nLIMIT = int('ten')\n"}, "test_preview test_tax"),
    "a logger's level": (
        {"app/core.py": ("return 1", "return not logging.getLogger('app').setLevel(50)")},
        "test_loud",
    ),
    "state that was left is now read": (
        {"app/core.py": ("return 1", "return not MODE")},
        "test_quiet",
    ),
    "a shared database": ({"app/core.py": ("rollback", "commit")}, "test_no_rows"),
    "a file's size": ({"budget.txt": "and now much larger\n"}, "test_budget"),
    "a stub is left behind": ({"tests/test_a.py": STUB}, "test_preview test_tax"),
    "a new file acts": ({"tests/test_b.py": APP["app/loud.py"] + NEW_TEST}, "test_types"),
    "an old file that acts is imported": (
        {"tests/test_b.py": "from app import loud\n\n\ndef test_new():\n    assert loud\n"},
        "test_types",
    ),
    "a decorator registers": ({"app/core.py": f"\n\n{REGISTERED}    return x\n"}, "test_copies"),
}


@pytest.fixture(scope="module")
def warm(tmp_path_factory):
    repo = new_repo(tmp_path_factory.mktemp("traps").resolve() / "repo", APP)
    (repo / "linked.py").symlink_to("lib/target.py")
    commit(repo, {})
    with narrowing_gate(repo) as gate:
        yield gate


@pytest.fixture
def check(warm):
    def check(edits):
        for path, edit in edits.items():
            old = APP.get(path, "")
            new = old + edit if isinstance(edit, str) else old.replace(*edit)
            write(warm.repo.root, {path: new})
        return warm.check(depth="affected")

    yield check
    git(warm.repo.root, "reset", "--hard")
    git(warm.repo.root, "clean", "-fd")


@pytest.mark.parametrize("edits, failing", TRAPS.values(), ids=TRAPS)
def test_the_failure_is_found(check, edits, failing):
    verdict = check(edits)
    found = [finding.test.rpartition("::")[2] for finding in verdict.findings if finding.test]
    assert found and found[0] in failing.split(), (verdict.feedback, ran(verdict).summary)


NEW_MODULE = '''\
"""Points."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class Point:
    x: int


if __name__ == "__main__":
    print(Point(1))
'''
ITS_TEST = """\
import pytest

from app.points import Point


@pytest.mark.parametrize("x", [1, 2])
def test_point(x):
    assert Point(x).x == x
"""
NEW_METHOD = "= int\n\n    def test_kind(self):\n        assert self.kind is int\n"


@pytest.mark.parametrize(
    "edits",
    [
        {"app/points.py": NEW_MODULE, "tests/test_a.py": ITS_TEST},
        {"tests/test_app.py": ("= int\n", NEW_METHOD)},
        {"app/late.py": "\n\ndef unused():\n    return 1\n"},
        {"script.py": "print('never imported')\n"},
    ],
    ids=["a module with its tests", "a test method", "more in a late import", "a script"],
)
def test_their_harmless_neighbours_are_still_narrowed(check, edits):
    verdict = check(edits)
    assert verdict.status == "accepted", verdict.feedback
    assert "cannot reach" in ran(verdict).summary


@pytest.fixture
def library(tmp_path):
    """A folder that the interpreter imports from, as an editable install would have it."""
    (folder := tmp_path / "library").mkdir()
    packages = next(new_environment(tmp_path / "env").glob("lib/*/site-packages"))
    (packages / "more.pth").write_text(f"{folder}\n")
    return folder


def test_what_a_new_library_does_at_import_is_not_taken_for_the_projects(
    make_repo, library, monkeypatch
):
    monkeypatch.setattr(forks, "CHEAP_SUITE", 0)
    (library / "odd.py").write_text("import os\n\nos.system('true')\n")
    test = "import one\n\n\ndef test_one():\n    assert one.one()\n"
    repo = make_repo({"one.py": APP["src/dotted.py"], "test_one.py": test})
    with Gate(repo, python=library.with_name("env") / "bin/python") as gate:
        gate.warm()
        commit(repo, {"test_one.py": "import odd\n" + test + "    assert odd\n"})
        gate.warm()
        write(repo, {"one.py": APP["src/dotted.py"].replace("1", "2")})
        assert "cannot reach" in ran(gate.check(depth="affected")).summary


# It has the name, the option and the hook of pytest-rerunfailures.
RERUN_PLUGIN = """\
def pytest_addoption(parser):
    parser.addoption("--fail-on-flaky", action="store_true")


def pytest_sessionfinish():
    pass
"""


@pytest.mark.parametrize(
    ("option", "said"), [("", "cannot reach"), ("--fail-on-flaky", "since it has --fail-on-flaky")]
)
def test_a_plugin_that_acts_at_the_end_keeps_forks_out_only_if_it_can_fail_the_run(
    make_repo, library, monkeypatch, option, said
):
    monkeypatch.setattr(forks, "CHEAP_SUITE", 0)
    (library / "pytest_rerunfailures.py").write_text(RERUN_PLUGIN)
    files = {"pytest.ini": f"[pytest]\naddopts = -p pytest_rerunfailures {option}\n", "a.md": "A\n"}
    repo = make_repo(files | {"test_one.py": NEW_TEST})
    with Gate(repo, python=library.with_name("env") / "bin/python") as gate:
        gate.warm()
        write(repo, {"a.md": "B\n"})
        assert said in ran(gate.check(base=gate.repo.tree("HEAD"), depth="affected")).summary


@pytest.mark.parametrize(
    ("plugin", "said"), [("odd", "cannot reach"), ("own", "one.py is used at import")]
)
def test_a_process_that_a_plugin_starts_counts_only_if_the_plugin_is_the_projects(
    make_repo, library, monkeypatch, plugin, said
):
    monkeypatch.setattr(forks, "CHEAP_SUITE", 0)
    starting = "import os\n\n\ndef pytest_configure():\n    os.system('true')\n"
    (library / "odd.py").write_text(starting)
    files = {"pytest.ini": f"[pytest]\naddopts = -p {plugin}\n", "own.py": starting}
    files["test_one.py"] = "import one\n\n\ndef test_one():\n    assert one.one()\n"
    repo = make_repo(files | {"one.py": APP["src/dotted.py"]})
    with Gate(repo, python=library.with_name("env") / "bin/python") as gate:
        gate.warm()
        write(repo, {"one.py": APP["src/dotted.py"].replace("1", "2")})
        assert said in ran(gate.check(depth="affected")).summary


def test_a_preloaded_library_neither_outlives_its_import_nor_goes_stale(make_repo, library):
    (library / "odd.py").write_text(APP["app/loud.py"] + "OLD = 1\n")
    kinds = "import mimetypes\n\n\ndef kind():\n    return mimetypes.guess_type('a.zzq')[0]\n"
    test = "import kinds\n\n\ndef test_kind():\n    assert kinds.kind() == 'a/b'\n"
    uses = "import odd\n\nNAME = odd.__name__\n"
    repo = make_repo({"kinds.py": uses + kinds, "test_kinds.py": test})
    with Gate(repo, python=library.with_name("env") / "bin/python") as gate:
        assert gate.warm() == []
        write(repo, {"kinds.py": kinds})
        assert codes(gate.check()) == ["test-failed"]

        (library / "odd.py").write_text(APP["app/loud.py"] + "NEW = 1\n")
        for name, status in (("NEW", "accepted"), ("OLD", "rejected")):
            write(repo, {"kinds.py": uses + kinds.replace("return", f"return odd.{name} and")})
            assert gate.check().status == status
