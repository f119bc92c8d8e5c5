"""Git as people have it. In each set-up a bad edit is rejected, and a good one lands."""

import subprocess

import pytest
from support.gate import BAD, GOOD, codes
from support.repos import PROJECT, cli, commit, git, new_repo, replace, write

from editgate import Gate, Policy
from editgate.workspace.checkout import temporary_checkout

pytestmark = pytest.mark.slow

# It shows what the copy holds just as well, in a tenth of the time.
RUN = "python -Sc 'from tests.test_stats import *; test_mean()'"
WITHOUT_PYTEST = Policy(checks=[{"use": "ruff"}, {"run": RUN, "stage": "test"}])


def linked_worktree(repo, _):
    git(repo, "worktree", "add", "-q", repo.with_name("linked"))
    return repo.with_name("linked")


def shallow_clone(repo, _):
    commit(repo, {"notes.txt": "more\n"})
    git(repo.parent, "clone", "-q", "--depth=1", repo.as_uri(), "shallow")
    return repo.with_name("shallow")


def sparse_clone(repo, _):
    commit(repo, {"elsewhere/big.txt": "left out\n"})
    git(repo, "sparse-checkout", "set", "--sparse-index", "tests")
    return repo


def detached_head(repo, _):
    git(repo, "checkout", "-q", "--detach")
    return repo


def merge_under_way(repo, _):
    git(repo, "checkout", "-qb", "other")
    commit(repo, {"notes.txt": "theirs\n"})
    git(repo, "checkout", "-q", "main")
    commit(repo, {"notes.txt": "ours\n"})
    with pytest.raises(subprocess.CalledProcessError):
        git(repo, "merge", "other")
    write(repo, {"notes.txt": "both\n"})
    return repo


def staged_and_stashed(repo, _):
    write(repo, {"stats.py": PROJECT["stats.py"] + "# stashed\n"})
    git(repo, "stash")
    write(repo, {"staged.txt": "1\n", "intended.txt": "2\n"})
    git(repo, "add", "staged.txt")
    git(repo, "add", "-N", "intended.txt")
    return repo


def autocrlf(repo, _):
    git(repo, "config", "core.autocrlf", "true")
    write(repo, {"stats.py": None})
    git(repo, "checkout", "stats.py")
    assert b"\r\n" in (repo / "stats.py").read_bytes()
    return repo


def autocrlf_with_lf_on_disk(repo, _):
    git(repo, "config", "core.autocrlf", "true")
    return repo


def filtered(repo, _):
    for direction in ("clean", "smudge"):
        git(repo, "config", f"filter.turn.{direction}", "tr a-zA-Z n-za-mN-ZA-M")
    write(repo, {".gitattributes": "*.py filter=turn\n"})
    git(repo, "add", "--renormalize", ".")
    commit(repo, {})
    assert "mean" not in git(repo, "show", "HEAD:stats.py")
    return repo


def in_a_hook(repo, monkeypatch):
    other = new_repo(repo.with_name("other"), {"x": "x"})
    monkeypatch.setenv("GIT_DIR", str(other / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(other / ".git/index"))
    monkeypatch.setenv("GIT_WORK_TREE", str(other))
    return repo


def odd_path(repo, _):
    return repo.rename(repo.with_name("my répo: 100% 'ours'"))


def sha256(repo, monkeypatch):
    monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    return new_repo(repo.with_name("sha256"), PROJECT)


def with_submodule(repo, _):
    library = new_repo(repo.with_name("library"), {"half.txt": "0.5"})
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "vendor")
    needs_it = PROJECT["tests/test_stats.py"] + "    assert open('vendor/half.txt').read()\n"
    commit(repo, {"tests/test_stats.py": needs_it})
    return repo


def gits_own(root):
    folder = root / ".git"
    if folder.is_file():
        folder = root / folder.read_text().removeprefix("gitdir: ").strip()
    files = (p for p in folder.rglob("*") if p.is_file() and "editgate" not in p.parts)
    return {path: path.read_bytes() for path in files}


@pytest.mark.parametrize(
    "arrange",
    [
        *(linked_worktree, shallow_clone, sparse_clone, detached_head, merge_under_way),
        *(staged_and_stashed, autocrlf, autocrlf_with_lf_on_disk, filtered, in_a_hook),
        *(odd_path, sha256, with_submodule),
    ],
)
def test_set_up(repo, monkeypatch, arrange):
    root = arrange(repo, monkeypatch)
    source, own = (root / "stats.py").read_bytes(), gits_own(root)
    with Gate(root / "tests", policy=None if arrange is odd_path else WITHOUT_PYTEST) as gate:
        assert codes(gate.check(BAD, apply=True)) == ["test-failed"]
        assert (root / "stats.py").read_bytes() == source
        verdict = gate.check(GOOD, apply=True)
        assert (verdict.status, verdict.applied) == ("accepted", True), verdict.feedback
        assert (root / "stats.py").read_bytes() == source.replace(b"sum(xs)", b"sum(xs, 0)")
        finished = gate.check()
        assert finished.status == "accepted", finished.feedback
        assert [f.added.keys() for f in finished.change if f.path == "stats.py"] == [{2}]
    assert gits_own(root) == own


def test_work_inside_a_submodule_is_not_passed_unchecked(repo):
    write(with_submodule(repo, None), {"vendor/half.txt": "0.6"})
    with Gate(repo) as gate:
        verdict = gate.check(depth="static")
    assert (verdict.status, codes(verdict)) == ("review", ["submodule"])


def test_an_agents_copy_has_the_submodules_but_cannot_change_them(repo):
    write(with_submodule(repo, None), {"vendor/new.txt": "uncommitted"})
    with Gate(repo) as gate:
        with temporary_checkout(gate.repo.tree("HEAD")) as copy:
            assert [path.name for path in (copy.path / "vendor").iterdir()] == ["half.txt"]
        with temporary_checkout(base := gate.repo.snapshot()) as copy:
            assert (copy.path / "vendor/new.txt").read_text() == "uncommitted"
            assert not copy.change()
            write(copy.path, {"vendor/half.txt": "0.6"})
            verdict = gate.judge(base, copy.change(), depth="static")
    assert verdict.blocks and "vendor/half.txt" in verdict.feedback, verdict.feedback


def test_an_edit_outside_a_sparse_checkout(repo):
    path = "elsewhere/big.txt"
    with Gate(sparse_clone(repo, None)) as gate:
        removal = f"*** Begin Patch\n*** Delete File: {path}\n*** End Patch"
        assert "git sparse-checkout add" in gate.check(removal, depth="static", apply=True).feedback
        assert gate.check(replace(path, "left out", "changed"), depth="static", apply=True).applied
    assert git(repo, "status", "--short") == f"M {path}"


def test_staged_judges_the_index_alone(repo):
    write(repo, {"stats.py": "def mean(:\n"})
    assert cli("check", "--repo", repo, "--staged", "--depth=static").exit_code == 0
    git(repo, "add", "stats.py")
    write(repo, {"stats.py": PROJECT["stats.py"]})
    assert cli("check", "--repo", repo, "--staged", "--depth=static").exit_code == 1
