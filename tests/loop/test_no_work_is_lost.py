"""Any mix of landings, approvals, undos, kills and hand edits keeps every line that was written."""

import itertools
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from support.loop import QUICK
from support.repos import commit, git, new_repo, write

from editgate import Gate, Task
from editgate.change import Change, File
from editgate.errors import ConflictError
from editgate.loop import review
from editgate.workspace.landing import Landing

pytestmark = pytest.mark.slow

PATHS = ("a.txt", "b.txt", "risky/c.txt")
path, place = st.sampled_from(PATHS), st.integers(0, 9)


class Killed(BaseException):
    """Stands for `kill -9`; test_landing.py sends the real one at every step."""


class WorkingDay(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp()).resolve()
        files = {name: "".join(f"{name} {n}\n" for n in range(8)) for name in PATHS}
        self.root = new_repo(self.folder / "repo", files | {"editgate.yaml": QUICK})
        self.gate, self.numbers = Gate(self.root), itertools.count()
        self.must_stay = set("".join(files.values()).splitlines())  # in the working tree
        self.may_be_kept = set()  # there, or in the folder of what was taken out
        self.waiting, self.landed = [], []

    def teardown(self):
        self.gate.close()
        shutil.rmtree(self.folder)

    def with_line(self, name, at, line):
        lines = (self.root / name).read_text().splitlines(keepends=True)
        return "".join([*lines[:at], f"{line}\n", *lines[at:]])

    def edit(self, names, at):
        tree, number = self.gate.repo.snapshot(), next(self.numbers)
        lines = {name: f"agent {number} {name}" for name in names}
        files = {n: File(self.with_line(n, at, line).encode()) for n, line in lines.items()}
        return Change.between({name: tree.read(name) for name in names}, files), {*lines.values()}

    def lines(self, folder):
        files = (file for name in PATHS for file in folder.glob(name))
        return [line for file in files for line in file.read_text().splitlines()]

    @rule(name=path, at=place)
    def a_hand_edit(self, name, at):
        write(self.root, {name: self.with_line(name, at, line := f"hand {next(self.numbers)}")})
        self.must_stay.add(line)

    @rule()
    def a_commit(self):
        commit(self.root, {})

    @rule(names=st.sets(path, min_size=1), at=place, writer=st.sampled_from(["editgate", "agent"]))
    def a_task(self, names, at, writer):
        change, lines = self.edit(names, at)
        task = Task(self.gate, "Add a line", writer=writer)
        if writer == "agent":
            write(self.root, {file.path: file.after.data for file in change})
        decision = task.finish(None if writer == "agent" else change)
        (self.waiting if decision.review else self.landed).append((task, lines))
        if writer == "agent" or not decision.review:
            self.must_stay |= lines

    @precondition(lambda self: self.waiting)
    @rule()
    def an_approval(self):
        task, lines = self.waiting.pop(0)
        with suppress(ConflictError):
            assert review.approve(self.gate, task.id).review.state == "approved"
            self.must_stay |= lines

    @precondition(lambda self: self.landed)
    @rule()
    def an_undo(self):
        task, lines = self.landed.pop()
        with suppress(ConflictError):
            task.undo()
            self.must_stay -= lines
            self.may_be_kept |= lines

    @rule(at=place, done=st.integers(1, 2), then=st.sampled_from(["nothing", "edit", "commit"]))
    def a_killed_landing(self, at, done, then):
        (change, lines), real, renames = self.edit(PATHS, at), os.replace, itertools.count()

        def replace(source, target):
            if Path(target).suffix == ".txt" and next(renames) == done:
                raise Killed
            real(source, target)

        killing = mock.patch("os.replace", replace)
        with killing, mock.patch.object(Landing, "_take_back"), pytest.raises(Killed):
            self.gate.repo.write(change)
        self.may_be_kept |= lines & {*self.lines(self.root)}
        if then == "edit":
            self.a_hand_edit("a.txt", 0)
        elif then == "commit":
            self.a_commit()
        self.gate.repo.snapshot()
        assert then != "commit" or not git(self.root, "status", "--porcelain")
        assert then != "nothing" or lines.isdisjoint(self.lines(self.root))

    @invariant()
    def every_line_is_there_once(self):
        there = self.lines(self.root)
        assert len(there) == len(set(there))
        assert self.must_stay <= set(there)
        kept = (line for one in self.root.glob(".git/editgate/kept/*") for line in self.lines(one))
        assert self.may_be_kept <= {*there, *kept}


TestWorkingDay = pytest.mark.slow(WorkingDay.TestCase)
TestWorkingDay.settings = settings(
    max_examples=8, stateful_step_count=25, deadline=None, derandomize=True, database=None
)
