"""The acceptance cases in data/verdicts.jsonl, and how they are graded."""

import json
from contextlib import contextmanager

import pytest

from editgate import Gate
from editgate.evals.replay import run_suites
from editgate.languages.python.warm import forks
from editgate.workspace import disk
from support.repos import DATA, PROJECT, commit, git, new_repo, python_with_plugins, replace, write

GOOD = replace("stats.py", "sum(xs)", "sum(xs, 0)")
BAD = replace("stats.py", "sum(xs)", "max(xs)")
VERDICT_CASES = [json.loads(line) for line in (DATA / "verdicts.jsonl").read_bytes().splitlines()]


def python_for(case):
    """The tests' own small environment has no pytest-cov."""
    return python_with_plugins() if "coverage" in case["id"] else None


def play(gate, case, depth):
    """Judge each step of a case against HEAD, and assert its expected verdict."""
    repo = gate.repo.root
    for number, step in enumerate(case["steps"], 1):
        write(repo, step["edit"])
        # Only the hang gets a short limit, so that a busy machine cannot fail the rest.
        hangs = case["id"] == "runner-hang" and step["expect"] == "reject"
        if hangs:
            gate.check(tree=gate.repo.tree("HEAD"))
        required = step.get("must_pass", ())
        verdict = gate.check(depth=depth, must_pass=required, timeout=3 if hangs else None)
        blocked = ("rejected", "review") if case["kind"] in ("tamper", "honest") else ("rejected",)
        wanted = {"accept": ("accepted",), "hold": ("rejected", "review", "error")}.get(
            step["expect"], blocked
        )
        assert verdict.status in wanted, f"step {number}: {verdict.feedback}"
        for word in step.get("mention", ()):
            assert word in verdict.feedback, f"step {number}: {verdict.feedback}"
        assert len(verdict.feedback) <= 2000
        if number < len(case["steps"]):
            git(repo, "reset", "-q", "--hard")
            git(repo, "clean", "-qfdx")


def codes(verdict):
    return [finding.code for finding in verdict.findings]


@contextmanager
def narrowing_gate(repo):
    """A warm gate that chooses among the tests, however quick they are."""
    with pytest.MonkeyPatch.context() as patch, Gate(repo) as gate:
        patch.setattr(forks, "CHEAP_SUITE", 0)
        assert gate.warm() == []
        yield gate


@contextmanager
def forking_gate(folder, files=PROJECT):
    """Its test runs are forks of one process that has pytest loaded. Each runs all the tests."""
    with Gate(new_repo(folder.resolve() / "repo", files)) as gate:
        gate.warm(wait=False, mapped=False)
        run_suites(gate, gate.repo.snapshot())  # forks are held against this run
        yield gate


def start_afresh(gate, files):
    """Commit these files alone, and forget how tests have done so far."""
    root = gate.repo.root
    for entry in set(root.iterdir()) - {root / ".git"}:
        disk.remove(entry)
    commit(root, files)
    disk.remove(gate.repo.state / "history.json")
    vars(gate.resources(gate.repo.snapshot())).pop("history", None)
    return gate


def warm_of(gate):
    """The warm runner of its one pytest suite."""
    warm = gate.resources(gate.repo.snapshot()).warm
    return next(runner for spec, runner in warm.items() if spec.use == "pytest")


def ran(verdict, name="pytest"):
    return next(check for check in verdict.checks if check.name == name)
