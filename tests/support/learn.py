"""Rescued tasks, and git at its most forgetful."""

import json
import threading

import editgate
from editgate.cases import read_set
from support.loop import Scripted
from support.repos import cli, git, write

INSTRUCTION = "Make mean() return 0.0 for an empty list"


def task(repo, *answers, instruction=INSTRUCTION, **options):
    outcome = editgate.guard(repo)(Scripted(*answers))(instruction, **options)
    settle()
    return outcome


def settle():
    """Wait for the background work that tasks have started."""
    for thread in threading.enumerate():
        if thread.name in ("editgate-base", "editgate-learn"):
            thread.join()


def learn(repo, out=None):
    out = out or repo.parent / "set.jsonl"
    done = cli("cases", "learn", "--out", out, "--repo", repo, "--jobs", 1, "--json")
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout), {case.id: case for case in read_set(out)}


def forget(repo, files):
    """Amend the last commit away, and clear all that git and editgate can clear."""
    old = git(repo, "rev-parse", "HEAD")
    write(repo, files)
    git(repo, "add", "-A")
    git(repo, "commit", "-q", "--amend", "-m", "Amended")
    git(repo, "reflog", "expire", "--expire=now", "--all")
    git(repo, "gc", "-q", "--prune=now")
    assert cli("clean", "--snapshots", "--repo", repo).exit_code == 0
    assert old not in git(repo, "cat-file", "--batch-all-objects", "--batch-check")
