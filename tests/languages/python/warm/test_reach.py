"""Which tests a warm gate runs, and the traps of leaving some out."""

import json
import os

import psutil
import pytest
from support.gate import codes, ran, warm_of
from support.repos import commit, new_repo, replace, write
from support.sandbox import settings_for

from editgate import Gate, Policy
from editgate.change import File
from editgate.evals.replay import run_suites
from editgate.languages.python.warm import forks
from editgate.languages.python.warm.recording import Recording

pytestmark = pytest.mark.slow

SHOP = '''\
"""A shop."""

import functools

RATES = {"low": 1}
SEEN = []


def net(price):
    return price - 1


class Base:
    def label(self):
        return "base"


class Till(Base):
    __secret = 7

    def label(self):
        return super().label() + str(self.__secret)


@functools.cache
def sizes():
    return ["s", "m"]


def first_size():
    return sizes()[0]


def rate():
    return RATES["low"]


def stock(shelf):
    return len(shelf)


def visit():
    if SEEN:
        return again()
    SEEN.append(1)
    return "first"


def again():
    return "again"


def refuse():
    raise ValueError("no")
'''
TESTS = """\
import subprocess
import sys

import pytest

import shop


@pytest.fixture(scope="module")
def shelf():
    return ["tea"]


def test_net():
    assert shop.net(3) == 2


def test_label():
    assert shop.Till().label() == "base7"


def test_first_size():
    assert shop.first_size() == "s"


def test_sizes():
    assert shop.sizes() == ["s", "m"]


def test_rate():
    assert shop.rate() == 1


def test_rates():
    assert shop.RATES == {"low": 1}


def test_stock(shelf):
    assert shop.stock(shelf) == 1


def test_shelf(shelf):
    assert shelf == ["tea"]


def test_visit():
    assert shop.visit() in ("first", "again")


def test_visit_again():
    assert shop.visit() in ("first", "again")


def test_refusal_line():
    with pytest.raises(ValueError) as caught:
        shop.refuse()
    assert "raise ValueError" in str(caught.traceback[-1].statement)


def test_no_forbidden_name():
    assert not hasattr(shop, "forbidden")


def test_child_reads_prices():
    assert subprocess.check_output(["cat", "prices.txt"]) == b"1\\n"


def test_child_runs_tool():
    assert subprocess.check_output([sys.executable, "-c", "import tool; tool.go()"]) == b"go\\n"
"""
FILES = {
    "pytest.ini": "[pytest]\npythonpath = .\n",
    "shop.py": SHOP,
    "tool.py": 'def go():\n    print("go")\n',
    "prices.txt": "1\n",
    "README.md": "# Shop\n",
    "tests/test_shop.py": TESTS,
}


@pytest.fixture(scope="module", autouse=True)
def _always_choose():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(forks, "CHEAP_SUITE", 0)
        yield


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    with Gate(new_repo(tmp_path_factory.mktemp("warm").resolve() / "repo", FILES)) as gate:
        assert gate.warm() == []
        yield gate


def edit(*steps):
    return [json.loads(replace(*step)) for step in steps]


NEW_FUNCTION = [
    ("shop.py", "import functools\n", "import functools\nimport math\n"),
    ("shop.py", "def rate():", "def root(n):\n    return math.sqrt(n)\n\n\ndef rate():"),
    (
        "tests/test_shop.py",
        "def test_net():",
        "def test_root():\n    assert shop.root(4) == 2\n\n\ndef test_net():",
    ),
]


@pytest.mark.parametrize(
    "steps, tests",
    [
        ([("shop.py", "return price - 1", "less = price - 1\n\n    return less")], 1),
        ([("shop.py", "str(self.__secret)", 'f"{self.__secret}"')], 1),
        ([("shop.py", "price - 1", "-1 + price"), ("tool.py", '"go"', '"g" + "o"')], 2),
        ([("README.md", "Shop", "The shop")], 0),
        (
            [
                (
                    "tests/test_shop.py",
                    "shop.net(3) == 2",
                    "shop.net(3) == 2\n    assert shop.net(1) == 0",
                )
            ],
            None,
        ),
        (NEW_FUNCTION, None),
    ],
    ids=["lines move", "method", "two files", "prose", "a test's body", "a new function"],
)
def test_harmless_edits_run_few_tests(gate, steps, tests):
    verdict = gate.check(edit(*steps), depth="affected")
    assert verdict.status == "accepted", verdict.feedback
    assert "cannot reach" in ran(verdict).summary
    assert ran(verdict).tests == tests if tests is not None else 1 <= ran(verdict).tests <= 4


@pytest.mark.parametrize(
    "steps, failing",
    [
        ([("shop.py", "sizes()[0]", "sizes().pop(0)")], "test_sizes"),
        ([("shop.py", 'return RATES["low"]', 'return RATES.pop("low")')], "test_rates"),
        ([("shop.py", "len(shelf)", "len(shelf.pop()) - 2")], "test_shelf"),
        ([("shop.py", 'return "again"', 'return "other"')], "test_visit_again"),
        ([("shop.py", "def rate():", "forbidden = 1\n\n\ndef rate():")], "test_no_forbidden_name"),
        ([("shop.py", "SEEN = []", 'SEEN = []\nHIGH = RATES.setdefault("high", 2)')], "test_rates"),
        ([("prices.txt", "1", "2")], "test_child_reads_prices"),
        ([("tool.py", '"go"', '"stop"')], "test_child_runs_tool"),
        ([*NEW_FUNCTION, ("shop.py", "sqrt", "exp")], "test_root"),
        ([("shop.py", "return price - 1", "yield price - 1")], "test_net"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("depth", ["affected", "full"])
def test_what_coverage_would_miss_is_found(gate, steps, failing, depth):
    verdict = gate.check(edit(*steps), depth=depth)
    assert [f.test for f in verdict.findings] == [f"tests/test_shop.py::{failing}"], (
        verdict.feedback
    )


HELD = """\
import sys

IN_A_SET = set()
BY_NAME = {}


def marked(function):
    IN_A_SET.add(function.__code__)
    return function


def named(function):
    BY_NAME[function.__name__] = function.__code__
    return function


@named
def first():
    return BY_NAME["first"] is sys._getframe().f_code


def plain():
    return 1


@marked
def second():
    return sys._getframe().f_code in IN_A_SET
"""


def test_code_that_a_decorator_has_kept_is_not_left_behind(make_repo):
    test = "from held import *\n\n\ndef test_all():\n    assert first() and plain() and second()\n"
    # A plugin that makes a folder for itself does not keep the runner cold.
    conftest = "import os\n\nos.makedirs('.results', exist_ok=True)\n"
    with Gate(make_repo({"held.py": HELD, "test_held.py": test, "conftest.py": conftest})) as gate:
        assert gate.warm() == []
        for line, imports in (("return 1", 1), ("return sys", 1), ("return BY_NAME", 2)):
            verdict = gate.check(replace("held.py", line, f"pass\n    {line}"), depth="affected")
            assert verdict.status == "accepted", verdict.feedback
            assert len(warm_of(gate).runner.collectors) == imports


def test_a_file_that_no_longer_imports_pytest_needs_no_new_runner(gate):
    base, runner = gate.repo.snapshot(), warm_of(gate).runner
    without = File(TESTS.replace("import pytest\n", "").encode())
    assert not runner.why_not(base.with_files({"tests/test_shop.py": without}))


def test_lines_stay_true_after_a_swap(gate):
    steps = [("shop.py", "return price - 1", "price += 0\n    price -= 0\n    return refuse()")]
    (finding,) = gate.check(edit(*steps), depth="affected").findings
    assert (finding.path, finding.line) == ("shop.py", SHOP.count("\n") + 2)
    assert "shop.py:12" in finding.detail


def test_a_hang_is_rejected_and_leaves_the_runner_fit(gate):
    hang = "import subprocess\n    subprocess.run(['setsid', '--wait', 'sleep', '987'])"
    verdict = gate.check(edit(("shop.py", "return price - 1", hang)), depth="affected", timeout=3)
    assert codes(verdict) == ["test-run"], verdict.feedback
    assert not [p for p in psutil.Process().children(recursive=True) if p.name() == "sleep"]
    after = gate.check(edit(("shop.py", "price - 1", "price - 1 + 0")), depth="affected")
    assert "cannot reach" in ran(after).summary


def test_the_map_follows_a_chain_and_survives_its_runner(make_repo):
    with Gate(repo := make_repo(FILES)) as gate:
        gate.warm()
        updater = warm_of(gate).updater
        untouched = updater.map.tests["tests/test_shop.py::test_label"]
        for steps in (NEW_FUNCTION, [("shop.py", "price - 1", "price - round(root(1))")]):
            assert gate.check(edit(*steps), depth="affected", apply=True).applied
            updater.wait()
        assert updater.map.tests["tests/test_shop.py::test_label"] is untouched
        # Only the second edit made test_net reach root().
        breaking = edit(("shop.py", "math.sqrt(n)", "math.sqrt(n) if n > 1 else 5"))
        verdict = gate.check(breaking, depth="affected")
        assert [f.test for f in verdict.findings] == ["tests/test_shop.py::test_net"]

        warm_of(gate).runner.stop()
        assert codes(gate.check(breaking, depth="affected")) == ["test-failed"]
        commit(repo, {"pytest.ini": FILES["pytest.ini"] + "addopts = -k 'not net'\n"})
        assert gate.check(breaking, depth="affected").status == "accepted"
        updater.wait()
        assert "tests/test_shop.py::test_net" not in updater.map.tests

        commit(repo, {"editgate.yaml": "retry: {attempts: 2}\n"})
        gate.check(replace("shop.py", "len(shelf)", "len(shelf) + 0"), depth="affected")
        warm_of(gate).updater.wait()
        harmless = replace("shop.py", "len(shelf)", "0 + len(shelf)")
        assert "cannot reach" in ran(gate.check(harmless, depth="affected")).summary


def test_a_rough_map_narrows_and_hides_nothing_behind_a_cache(make_repo, monkeypatch):
    with Gate(make_repo(FILES)) as gate:
        gate.warm()
        monkeypatch.setattr(Recording, "footprints", lambda *_: iter(()))  # as if still at work
        moved = ("shop.py", 'return ["s", "m"]', "return [first(), 'm']")
        added = ("shop.py", "def rate():", "def first():\n    return 's'\n\n\ndef rate():")
        assert gate.check(edit(moved, added), depth="affected", apply=True).applied
        (updater := warm_of(gate).updater).wait()
        assert "tests/test_shop.py::test_sizes" in updater.map.rough
        harmless = gate.check(edit(("shop.py", "price - 1", "-1 + price")), depth="affected")
        assert "cannot reach" in ran(harmless).summary
        # In one process only the first of these runs first(); the second has it from the cache.
        breaking = gate.check(edit(("shop.py", "return 's'", "return 'x'")), depth="affected")
        assert breaking.status == "rejected"
        assert updater.map.reached({"fn:shop.py:first"}) >= {
            "tests/test_shop.py::test_first_size",
            "tests/test_shop.py::test_sizes",
        }


def test_ids_that_hold_the_time_do_not_widen_a_chain(make_repo):
    timed = """

@pytest.mark.parametrize("now", [str(__import__("time").time_ns())])
def test_now(now):
    assert shop.net(int(now))
"""
    with Gate(make_repo(FILES | {"tests/test_shop.py": TESTS + timed})) as gate:
        gate.warm()
        for steps in (NEW_FUNCTION, [("shop.py", "price - 1", "-1 + price")]):
            verdict = gate.check(edit(*steps), depth="affected", apply=True)
            assert (verdict.applied, "cannot reach" in ran(verdict).summary) == (True, True)
            warm_of(gate).updater.wait()


def test_a_miss_is_recorded_and_ends_the_trust(make_repo):
    # State in a module that the project does not import by name is beyond the state watch.
    leak = "import json\n    json.leaked = True\n    return price - 1"
    watchful = "\n\ndef test_clean():\n    import json\n\n    assert not hasattr(json, 'leaked')\n"
    with Gate(make_repo(FILES | {"tests/test_shop.py": TESTS + watchful})) as gate:
        gate.warm()
        steps = edit(("shop.py", "return price - 1", leak))
        assert gate.check(steps, depth="affected").status == "accepted"
        assert gate.check(steps, depth="full").status == "rejected"
        later = gate.check(edit(("shop.py", "price - 1", "-1 + price")), depth="affected")
        assert "once missed a failure of tests/test_shop.py::test_clean" in ran(later).summary


def test_a_suite_that_cannot_be_forked_runs_cold(make_repo):
    thread = (
        "import threading\n\nthreading.Thread(target=threading.Event().wait, daemon=True).start()\n"
    )
    with Gate(make_repo(FILES | {"tests/conftest.py": thread})) as gate:
        assert "starts a thread" in gate.warm()[0]
        verdict = gate.check(edit(("shop.py", "price - 1", "-1 + price")), depth="affected")
    assert (verdict.status, ran(verdict).tests) == ("accepted", TESTS.count("def test_"))
    assert "run cold" in ran(verdict).summary


def test_independent_tests_are_spread_over_cores(make_repo, monkeypatch):
    monkeypatch.setattr(forks, "WORTH_SPREADING", 0)
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    empty = "not box.ITEMS and not __import__('mimetypes').guess_type('a.zzq')[0]"
    claims = {"size": "box.size() == 0", "one": "box", "two": "box", "empty": empty}
    tests = "import time\n\nimport box\n" + "".join(
        f"\n\ndef test_{name}():\n    time.sleep(0.05)\n    assert {claim}\n"
        for name, claim in claims.items()
    )
    box = "ITEMS = []\n\n\ndef size():\n    return len(ITEMS)\n"
    with Gate(repo := make_repo({"box.py": box, "test_box.py": tests})) as gate:
        gate.warm()
        verdict = gate.check(replace("box.py", "len(ITEMS)", "len(ITEMS) + 0"))
        assert (verdict.status, ran(verdict).summary) == ("accepted", "4 of 4 tests: on 2 cores")
        # The second leak is one that no watch sees.
        for leak in ("ITEMS.append(1)", "__import__('mimetypes').add_type('a/b', '.zzq')"):
            write(repo, {"box.py": box.replace("len(ITEMS)", f"{leak} or 0")})
            assert [f.test for f in gate.check().findings] == ["test_box.py::test_empty"]


def test_without_a_map_whole_runs_share_their_imports(make_repo):
    seen = "import os\n\n\ndef test_where():\n    assert os.getpgid(0) != os.getpid()\n"
    with Gate(make_repo(FILES)) as gate:
        gate.warm(wait=False, mapped=False)
        base = gate.repo.snapshot()
        assert run_suites(gate, base).having("failed") == []
        # A forked run leads a process group of its own, which tells it from a cold one.
        tree = base.with_files({"test_where.py": File(seen.encode())})
        assert run_suites(gate, tree).having("failed") == ["test_where.py::test_where"]
        assert run_suites(gate, tree, fresh=True).having("failed") == []
        assert [f.test for f in gate.check(tree=tree).findings] == ["test_where.py::test_where"]


@pytest.mark.parametrize("kind", ["process", "docker"])
def test_it_is_warm_in_the_other_sandboxes_too(make_repo, kind):
    python = f"{os.environ['VIRTUAL_ENV']}/bin/python"
    files = FILES | {"tests/test_shop.py": TESTS.partition("def test_first_size")[0]}
    with Gate(make_repo(files), policy=Policy(sandbox=settings_for(kind)), python=python) as gate:
        assert gate.warm() == []
        good = gate.check(replace("shop.py", "price - 1", "-1 + price"), depth="affected")
        bad = gate.check(replace("shop.py", "price - 1", "price"), depth="affected")
    assert (good.status, good.sandbox, ran(good).tests) == ("accepted", kind, 1)
    assert codes(bad) == ["test-failed"]


def test_a_suite_that_cannot_run_leaves_the_others_warm(make_repo):
    policy = "version: 1\nchecks: [{name: e2e, run: no-such-tool}, {use: pytest}]\n"
    with Gate(make_repo(FILES | {"editgate.yaml": policy})) as gate:
        (note,) = gate.warm()
    assert note.startswith("e2e cannot run: ")
