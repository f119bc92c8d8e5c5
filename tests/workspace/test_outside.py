"""What a copy has of the files that git does not, and that tests cannot write through it."""

import pytest
from support.gate import BAD, GOOD
from support.repos import PROJECT, commit, write

from editgate import Gate, Policy
from editgate.workspace import ignored

pytestmark = pytest.mark.slow


def opening(*paths, mode="r"):
    lines = "".join(f"    open({path!r}, {mode!r}).close()\n" for path in paths)
    return {"tests/test_files.py": f"def test_files():\n{lines}"}


def test_feedback_says_why_a_file_is_withheld(repo):
    write(repo, opening("tests/data/.env.test") | {"tests/data/.env.test": "A=1\n"})
    with Gate(repo) as gate:
        assert "sandbox: {files: [tests/data/.env.test]}" in gate.check().feedback
    with Gate(repo, policy=Policy(sandbox={"files": ["tests/data/.env.test"]})) as gate:
        assert gate.check().accepted


def test_absolute_links_into_the_repository_lead_to_the_copy(make_repo):
    links = ("tracked", "tests/untracked", "ignored")
    repo = make_repo(PROJECT | opening(*links, mode="w") | {".gitignore": "ignored\n"})
    (repo / links[0]).symlink_to(repo / "notes")
    (repo / "alias.py").symlink_to(repo / "stats.py")
    tests = PROJECT["tests/test_stats.py"].replace("from stats", "from alias")
    commit(repo, {"notes": "mine", "tests/test_stats.py": tests})
    for link in links[1:]:
        (repo / link).symlink_to(repo / "notes")
    for edit, status in (GOOD, "accepted"), (BAD, "rejected"):
        with Gate(repo, policy=Policy(sandbox={"kind": "process"})) as gate:
            verdict = gate.check(edit)
        assert (verdict.status, verdict.old_failures) == (status, 0)
    assert (repo / "notes").read_text() == "mine"


def test_a_large_folder_that_the_policy_names_is_copied(make_repo, monkeypatch):
    monkeypatch.setattr(ignored, "_COPIED_FILES", 1)
    repo = make_repo(PROJECT | opening("out/a", mode="w") | {".gitignore": "out/\n"})
    write(repo, {"out/a": "mine", "out/b": "mine"})
    with Gate(repo, policy=Policy(sandbox={"kind": "process", "files": ["out"]})) as gate:
        assert gate.check(GOOD).old_failures == 0
    assert (repo / "out/a").read_text() == "mine"


def test_ignored_folders_are_there_even_with_nothing_to_copy(make_repo):
    paths = ("logs/app.log", "out/empty/new")
    repo = make_repo(PROJECT | opening(*paths, mode="x") | {".gitignore": "logs/\nout/\n"})
    write(repo, {"logs/app.log": "mine"})
    (repo / "out/empty").mkdir(parents=True)
    with Gate(repo) as gate:
        assert [gate.check(edit).old_failures for edit in (GOOD, BAD)] == [0, 0]
    assert (repo / "logs/app.log").read_text() == "mine"
    assert not any((repo / "out/empty").iterdir())
