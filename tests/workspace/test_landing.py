import errno
import json
import os
import signal
import subprocess
import sys

import pytest
from support.repos import git, write

from editgate.change import EXECUTABLE, SYMLINK, Change, File
from editgate.errors import ConflictError
from editgate.workspace import Repository, disk

FILES = {"a.txt": "a\n", "b.txt": "b\n", "dir/c.txt": "c\n", "swap": "a file\n"}
AFTER = {
    "a.txt": File(b"A\n", EXECUTABLE),
    "b.txt": None,
    "dir/c.txt": None,
    "dir": File(b"a.txt", SYMLINK),
    "swap": None,
    "swap/inner.txt": File(b"a folder\n"),
    "new/deep/d.txt": File(b"d\n"),
}

# Lands the change, and kills itself just before its Nth step on the file system.
KILLED = """
import json, os, sys
from editgate.change import Change
from editgate.workspace import Repository

change = Change.from_json(json.loads(sys.argv[2]))
for fatal in map(int, sys.stdin):
    if pid := os.fork():
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
        continue
    repo, steps = Repository(sys.argv[1]), iter(range(10**6))
    events = ("open", "os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.symlink")
    sys.addaudithook(lambda e, _: e in events and next(steps) == fatal and os.kill(os.getpid(), 9))
    repo.write(change)
    os._exit(0)
"""


def state(root):
    paths = (p for p in root.rglob("*") if ".git" not in p.parts and not p.is_dir())
    return {str(p.relative_to(root)): disk.read(root, str(p.relative_to(root))) for p in paths}


def change_for(repo, after=AFTER):
    tree = repo.snapshot()
    return repo.diff(tree, tree.with_files(after))


@pytest.fixture
def repo(make_repo):
    with Repository(make_repo(FILES)) as repository:
        yield repository


def test_a_change_lands_whole_and_can_be_reversed(repo):
    before, change = state(repo.root), change_for(repo)
    repo.write(change)
    assert state(repo.root) == {path: file for path, file in AFTER.items() if file}
    repo.write(change.reversed())
    assert state(repo.root) == before
    assert git(repo.root, "status", "--porcelain", "--ignored") == ""


def test_a_kill_at_any_step_leaves_it_whole_or_undone(repo):

    before, change = state(repo.root), change_for(repo)
    whole, ends = {path: file for path, file in AFTER.items() if file}, set()
    argv = [sys.executable, "-c", KILLED, repo.root, json.dumps(change.to_json())]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        for step in range(200):
            print(step, file=child.stdin, flush=True)
            code = int(child.stdout.readline())
            Repository(repo.root).close()
            assert state(repo.root) in (before, whole), f"killed at step {step}"
            ends.add((code, state(repo.root) == whole))
            if code == 0:
                break
            if state(repo.root) == whole:
                repo.write(change.reversed())
    assert ends == {(-signal.SIGKILL, False), (-signal.SIGKILL, True), (0, True)}


@pytest.mark.parametrize("failing", ["fsync", "replace"])
def test_a_full_disk_changes_nothing(repo, monkeypatch, failing):
    before, change = state(repo.root), change_for(repo)
    real, calls = getattr(os, failing), iter(range(100))

    def full(*args, **kwargs):
        if next(calls) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(*args, **kwargs)

    monkeypatch.setattr(os, failing, full)
    with pytest.raises(OSError, match="No space"):
        repo.write(change)
    assert state(repo.root) == before


@pytest.mark.parametrize(
    "meanwhile", [{"a.txt": "mine\n"}, {"b.txt": None}, {"new/deep/d.txt": "mine\n"}, {"new": "x"}]
)
def test_nothing_lands_over_newer_work(repo, meanwhile):
    change = change_for(repo)
    write(repo.root, meanwhile)
    before = state(repo.root)
    with pytest.raises(ConflictError, match="Nothing was written"):
        repo.write(change)
    assert state(repo.root) == before


def test_a_folder_with_other_files_is_not_replaced(repo):
    change = change_for(repo)
    write(repo.root, {"dir/notes.txt": "mine\n"})
    with pytest.raises(ConflictError):
        repo.write(change)
    assert (repo.root / "dir/notes.txt").read_text() == "mine\n"


def test_private_permissions_stay(repo):
    (repo.root / "a.txt").chmod(0o600)
    repo.write(change_for(repo, {"a.txt": File(b"A\n")}))
    assert (repo.root / "a.txt").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("path", ["../out.txt", ".git/config", "dir/../../out.txt"])
def test_a_stored_change_cannot_leave_the_working_tree(repo, path):
    with pytest.raises(ConflictError):
        repo.write(Change.between({}, {path: File(b"x")}))
