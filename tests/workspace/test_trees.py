import mmap
import os
import shutil
from random import Random

import pytest
from support.repos import commit, git, write

from editgate.change import EXECUTABLE, File
from editgate.errors import UsageError
from editgate.workspace import Repository, disk
from editgate.workspace.checkout import temporary_checkout
from editgate.workspace.copy import Copy

PATHS = ["a", "a/b", "a/b/c.py", "a.py", "a-b", "d/e.txt", "d/ü ber.txt", "d"]


def files_in(folder):
    paths = (str(p.relative_to(folder)) for p in folder.rglob("*") if not p.is_dir())
    return {p: disk.read(folder, p) for p in paths if not p.startswith(".git/")}


def random_files(random):
    chosen = {}
    for path in random.sample(PATHS, 4):
        if not any(f"{p}/".startswith(f"{path}/") or path.startswith(f"{p}/") for p in chosen):
            chosen[path] = File(
                b"%d\n" % random.randrange(3), random.choice([0o100644, EXECUTABLE])
            )
    return chosen


def test_trees_agree_with_git_and_with_the_disk(make_repo):
    random = Random(1)
    with Repository(make_repo({"a.py": "0\n"})) as repo:
        for _ in range(25):
            before, files = repo.snapshot(), random_files(random)
            tree = before.with_files(dict.fromkeys(before.paths()) | files)
            assert tree.paths() == sorted(files)
            assert tree.names("") == {path.split("/")[0] for path in files}
            repo.write(repo.diff(before, tree))
            assert files_in(repo.root) == files
            assert repo.snapshot().id == tree.id
            git(repo.root, "add", "-A")
            assert git(repo.root, "write-tree") == tree.id


@pytest.mark.parametrize("watch", [False, True])
def test_a_copy_is_exact_whatever_ran_in_it(make_repo, tmp_path, watch):
    random, outside = Random(2), tmp_path / "outside"
    write(outside, {"e.txt": "not ours\n"})

    def damage(folder):
        target = folder / random.choice(["a", "d", "a.py", "stray"])
        disk.remove(target)
        match random.randrange(4):
            case 0:
                target.symlink_to(outside)
            case 1:
                write(target, {"junk/x": "junk"})
            case 2:
                target.write_text("9\n")
                os.utime(target, (0, 0))

    with Repository(make_repo({"a.py": "0\n", "d/e.txt": "1\n"})) as repo:
        base, copy = repo.snapshot(), Copy(tmp_path / "copy")
        for step in range(60):
            files = random_files(random)
            tree = base.with_files(dict.fromkeys(base.paths()) | files)
            if step % 7 == 0:  # as another process finds it
                copy.close()
                copy = Copy(tmp_path / "copy")
            copy.show(
                repo.tree(tree.id) if step % 2 else tree, repo.carried(), repo.root, watch=watch
            )
            assert files_in(copy.path) == files
            assert not any(p.is_dir() and not any(p.iterdir()) for p in copy.path.rglob("*"))
            damage(copy.path)
        copy.close()
    assert files_in(outside) == {"e.txt": File(b"not ours\n")}


def test_a_watched_snapshot_misses_no_change(make_repo):
    root = make_repo({"a/b/c.txt": "0\n", ".gitignore": "skip/\n*.out\n"})
    with Repository(root) as repo:
        steps = [
            lambda: write(root, {"a/b/c.txt": "1\n"}),
            lambda: write(root, {"x/y/z.txt": "1\n"}),
            lambda: write(root, {"x/y/z.txt": "2\n"}),
            lambda: write(root, {"x/y/new.txt": "1\n", "x/y/.env": "", "x/y/no.out": ""}),
            lambda: write(root, {"x/y/other.txt": "1\n"}),
            lambda: write(root, {"x/y/other.txt": "2\n", "x/y/second.out": ""}),
            lambda: (write(root, {"a/b/draft": "5\n"}), (root / "a/b/draft").rename(root / "a/c")),
            lambda: write(root, {"x/y/other.txt": "3\n", "x/y/no.out": None}),
            lambda: write(root, {"x/y/other.txt": "4\n", "skip/s.txt": "0\n"}),
            lambda: write(root, {"x/y/other.txt": "5\n", "skip/t.txt": "0\n"}),
            lambda: (root / "x").rename(root / "w"),
            lambda: write(root, {"w/y/z.txt": "3\n"}),
            lambda: (root / "w/y/z.txt").chmod(0o755),
            lambda: shutil.rmtree(root / "a"),
            lambda: write(root, {"skip/s.txt": "1\n", ".gitignore": ""}),
            lambda: write(root, {"skip/s.txt": "2\n"}),
        ]
        for step in steps:
            assert repo.snapshot().id == repo.snapshot().id == (before := repo.snapshot().id)
            repo.carried()
            step()
            with Repository(root) as fresh:
                assert before != repo.snapshot().id == fresh.snapshot().id
                assert repo.carried() == fresh.carried() and repo.outside() == fresh.outside()


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_hidden_from_git_status_is_seen(make_repo, flag):
    root = make_repo({"a.txt": "0\n"})
    git(root, "update-index", flag, "a.txt")
    write(root, {"a.txt": "1\n"})
    with Repository(root) as repo:
        assert repo.diff(repo.tree("HEAD"), repo.snapshot()).paths == ["a.txt"]


def test_a_snapshot_outlives_git_gc(make_repo):
    root = make_repo({"a.txt": "0\n"})
    write(root, {"b.txt": "uncommitted\n"})
    with Repository(root) as repo:
        kept = repo.snapshot().id
    write(root, {"b.txt": None})
    git(root, "gc", "-q", "--prune=now")
    with Repository(root) as repo:
        assert repo.tree(kept).read("b.txt") == File(b"uncommitted\n")


def test_an_agents_checkout_has_no_history(make_repo):
    root = make_repo({"a.txt": "0\n"})
    commit(root, {"a.txt": "the answer\n"})
    with Repository(root) as repo, temporary_checkout(repo.tree("HEAD~")) as copy:
        assert git(copy.path, "log", "--all", "--format=%s") == "Base"
        commit(copy.path, {"a.txt": "1\n"})
        write(copy.path, {"b.txt": "2\n", "__pycache__/a.pyc": "x"})
        assert copy.change().after == {"a.txt": File(b"1\n"), "b.txt": File(b"2\n")}


def test_uncommitted_files_past_the_limit_are_refused_unread(make_repo):
    root = make_repo({"a.txt": "0\n"})
    with (root / "dump.bin").open("wb") as sparse:
        sparse.truncate(2**40)
    with Repository(root) as repo, pytest.raises(UsageError, match=r"dump\.bin"):
        repo.snapshot()


@pytest.fixture(params=["watched", "coarse clock"])
def shown(request, make_repo, tmp_path, monkeypatch):
    """A copy that has just written d/new.py, with news of that write still to come."""
    create, held = disk.create, []

    def create_and_hold(target, file, **options):
        # As a child of another thread does, between its fork and its exec.
        create(target, file, **options)
        if target.name == "new.py":
            held.append(os.open(target, os.O_WRONLY))

    monkeypatch.setattr(disk, "create", create_and_hold)
    if request.param == "coarse clock":  # all of the test falls within one tick
        monkeypatch.setattr(Copy, "_stamp", property(lambda _: 0, lambda *_: None), raising=False)
    with Repository(make_repo({"a.py": "0\n"})) as repo:
        copy = Copy(tmp_path / "copy")
        tree = repo.snapshot().with_files({"a.py": None, "d/new.py": File(b"1\n")})
        for _ in range(2):
            copy.show(tree, repo.carried(), repo.root, watch=request.param == "watched")
        os.close(held.pop())
        yield copy
        copy.close()


def test_a_copy_does_not_blame_commands_for_its_own_writes(shown):
    assert shown.disturbed() == set()


def test_nor_for_a_file_that_it_has_since_removed(make_repo, tmp_path):
    with Repository(make_repo({"a.py": "0\n"})) as repo:
        base, copy = repo.snapshot(), Copy(tmp_path / "copy")
        copy.show(base, repo.carried(), repo.root, watch=True)
        with (copy.path / "a.py").open("ab"):
            copy.show(base.with_files({"a.py": None}), repo.carried(), repo.root, watch=True)
        assert copy.disturbed() == set()
        copy.close()


def through_a_map(path):
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        mapped[:1] = b"2"


@pytest.mark.parametrize("clock_moves", [True, False])
@pytest.mark.parametrize(
    "act",
    [lambda path: path.write_text("2\n"), through_a_map, lambda path: path.chmod(0o755), os.remove],
    ids=["write", "mmap", "chmod", "remove"],
)
def test_a_copy_sees_a_command_change_what_it_has_just_written(
    shown, act, clock_moves, monkeypatch
):
    if not clock_moves:
        monkeypatch.setattr("editgate.workspace.copy._changed_at", lambda _: 1)
        shown._left = dict.fromkeys(shown._left, 1)
    act(shown.path / "d/new.py")
    assert shown.disturbed() & {"d", "d/new.py"}
