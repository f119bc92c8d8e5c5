"""Work that the warm runner does ahead of a check, or leaves out. It may alter no verdict."""

import json
import os
from contextlib import suppress

import psutil
import pytest
from support.gate import codes, narrowing_gate, ran, warm_of
from support.repos import new_repo, replace
from support.sandbox import eventually

from editgate import Gate
from editgate.languages.python.warm import forks, order
from editgate.languages.python.warm.testmap import Footprint, TestMap

SHOP = """\
import re
import socket

REGISTER = {}
OPEN = []


def enrol(name):
    assert name not in REGISTER
    REGISTER[name] = 1


def dispatch(name):
    COMMANDS["enrol"](name)


COMMANDS = {"enrol": enrol}


def nested():
    return re.compile("[[a]")


def listen():
    OPEN.append(socket.create_server(("127.0.0.1", 48613)))
    return 1


class Till:
    def __init__(self):
        self.name = None

    def open(self):
        self.drawer = Drawer()

    def count(self):
        return 0

    def close(self):
        return self.count()


def old_fault(x: Till):
    return x.slam()


def sound(x: "Drawer"):
    return x.shut()


class Drawer:
    def shut(self):
        return 0
"""
TESTS = """\
import time

import pytest

import shop


def test_ann():
    time.sleep(0.003)
    shop.enrol("ann")


def test_bob():
    shop.enrol("bob")


def test_nested():
    with pytest.warns(FutureWarning):
        shop.nested()


def test_ann_again():
    shop.REGISTER["ann"] = 1


def test_listen():
    assert shop.listen() == 1


@pytest.mark.parametrize("now", [str(time.time_ns()), "never", ""])
def test_now(now):
    assert not now or shop.Till().count() == 0
"""
OTHERS = "def test_one():\n    assert True\n\n\ndef test_two():\n    assert True\n"
FILES = {"shop.py": SHOP, "test_shop.py": TESTS, "test_others.py": OTHERS}


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    repo = new_repo(tmp_path_factory.mktemp("shortcuts").resolve() / "repo", FILES)
    with narrowing_gate(repo) as gate:
        yield gate


def checked(gate, *steps, **settings):
    return gate.check([json.loads(replace(*s)) for s in steps], depth="affected", **settings)


def with_test(body):
    return "test_shop.py", "def test_nested", f"def test_new():\n    {body}\n\n\ndef test_nested"


@pytest.mark.slow
class TestWithAGate:
    @pytest.mark.parametrize("name", ["ann", "bob"])
    def test_a_new_test_meets_each_entry_that_earlier_ones_leave(self, gate, name):
        verdict = checked(gate, with_test(f'shop.dispatch("{name}")'))
        assert [finding.test for finding in verdict.findings] == ["test_shop.py::test_new"]

    def test_a_fault_in_another_function_does_not_excuse_the_same_line(self, gate):
        verdict = checked(gate, ("shop.py", "x.shut()", "x.slam()"))
        assert codes(verdict) == ["reference"] and "Drawer" in verdict.feedback

    def test_a_pattern_that_warns_is_not_compiled_ahead(self, gate):
        verdict = checked(gate, ("shop.py", '"[[a]"', '"[[" + "a]"'))
        assert verdict.accepted and ran(verdict).summary.startswith("1 of")

    def test_a_port_that_a_run_left_open_is_free_for_the_next(self, gate):
        verdict = checked(gate, ("shop.py", "    return 1", "    return 2"))
        assert "assert 2 == 1" in verdict.feedback and not ran(verdict).flaky

    def test_forks_that_wait_for_a_job_may_have_been_killed(self, gate):
        def waiting():
            with suppress(psutil.Error):  # the last check's forks may just be ending
                family = psutil.Process().children(recursive=True)
                family = [p for p in family if p.status() != psutil.STATUS_ZOMBIE]
                forked = [p for p in family if p.cmdline() == p.parent().cmdline()]
                return [p for p in forked if len(p.parent().children()) == 2 and not p.children()]
            return []

        eventually(lambda: len(waiting()) == 2)
        for process in waiting():
            process.kill()
        assert codes(checked(gate, ("shop.py", "    return 1", "    return 3"))) == ["test-failed"]

    def test_an_attribute_keeps_the_type_that_another_method_gives_it(self, gate):
        edit = ("shop.py", "return self.count()", "return self.drawer.slam()")
        warm = checked(gate, edit)
        with Gate(gate.repo.root) as unwarmed:
            cold = checked(unwarmed, edit)
        assert "slam" in warm.feedback + str(warm.warnings)
        assert (warm.findings, warm.warnings) == (cold.findings, cold.warnings)

    def test_ty_reads_large_files_ahead_and_ends_with_the_gate(self, make_repo):
        def servers():
            found = psutil.process_iter(["name", "ppid"])
            return {p for p in found if p.info == {"name": "ty", "ppid": os.getpid()}}

        others = servers()
        with Gate(make_repo({"shop.py": SHOP + "# padding\n" * 400})) as gate:
            gate.warm()
            eventually(lambda: servers() - others)
            assert codes(checked(gate, ("shop.py", "x.shut()", "x.slam()"))) == ["reference"]
        assert servers() <= others

    def test_ids_that_hold_the_time_are_mapped_after_a_doubt_that_came_late(self, make_repo):
        with Gate(make_repo(FILES)) as gate:
            gate.warm()
            moved = "test_others.py", OTHERS, "\n\n".join(OTHERS.split("\n\n")[::-1])
            edited = "shop.py", "count(self):\n        return 0", "count(self):\n        return -0"
            assert checked(gate, moved, edited, apply=True).applied
            assert gate.warm() == []
            assert not warm_of(gate).updater.map.marked(["blind"])

    def test_state_is_watched_round_a_new_test_of_another_lane(self, make_repo, monkeypatch):
        monkeypatch.setattr(forks, "CHEAP_SUITE", 0)
        monkeypatch.setattr(
            order,
            "lanes",
            lambda _, tests, __: [
                [t for t in tests if ("new" in t) == new] for new in (True, False)
            ],
        )
        shop = "OPEN = {}\n\n\ndef begin():\n    return 1\n\n\ndef end():\n    return 2\n"
        tests = (
            "import shop\n\n\ndef test_a():\n    shop.begin()\n\n\ndef test_b():\n    shop.end()\n"
        )
        with Gate(make_repo({"shop.py": shop, "test_shop.py": tests})) as gate:
            gate.warm()
            monkeypatch.setattr(order, "likeliest_first", lambda _, __, tests, ___: sorted(tests))
            new = "def test_new():\n    assert not shop.OPEN\n\n\ndef test_b"
            verdict = checked(
                gate,
                ("shop.py", "return 1", "return OPEN.update(a=1)"),
                ("shop.py", "return 2", "return OPEN.clear()"),
                ("test_shop.py", "def test_b", new),
            )
        assert [finding.test for finding in verdict.findings] == ["test_shop.py::test_new"]


def map_of(**seconds):
    return TestMap(None, "", {t: Footprint("passed", s, frozenset()) for t, s in seconds.items()})


def test_lanes_keep_quick_neighbours_together_and_share_the_time():
    testmap = map_of(a=0.004, b=0.004, slow=0.012, c=0.004, d=0.004, e=0.004)
    lanes = order.lanes(testmap, ["e", "slow", "a", "b", "c", "d"], 2)
    assert lanes == [["slow", "a", "b"], ["e", "c", "d"]]


def test_the_watch_rests_only_between_neighbours_in_the_suite():
    testmap = map_of(a=0, b=0, c=0, d=0, e=0)
    assert order.adjoining(testmap, ["d", "e", "b", "a"], reordered=True) == ["d"]
    assert order.adjoining(testmap, ["d", "e", "b", "a"], reordered=False) == ["a", "d"]
    assert order.adjoining(testmap, ["a", "new", "b"], reordered=False) == []
