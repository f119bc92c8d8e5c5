"""The last commits of a git repository, replayed in order beside a cold run and pytest-testmon."""

import argparse
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from projects import Peer, Project, run
from timing import Row, timed, warmed, warming, why

from editgate.change import Change


def commits(project: Project, options: argparse.Namespace) -> Iterator[Row]:
    """Each is judged at `affected`, and then at `full` as a task's finish would be."""
    listing = ("git", "rev-list", "--first-parent", "--reverse", "HEAD")
    line = run(*listing, cwd=project.repo).split()
    of_python = run(*listing, "--", "*.py", cwd=project.repo).split()[1:][-options.commits :]
    if not of_python:
        return
    parent = line[line.index(of_python[0]) - 1]
    run("git", "checkout", "-q", "--detach", parent, cwd=project.repo)
    cold, testmon = Peer(project), Peer(project, testmon=True)
    gate, row = warmed(project.repo)
    yield row | {"cold": cold.seconds}
    with gate:
        for commit in line[line.index(parent) + 1 : line.index(of_python[-1]) + 1]:
            change = gate.repo.diff(gate.repo.tree(parent), gate.repo.tree(commit))
            files = {file.path: file.after and file.after.data for file in change}
            run("git", "checkout", "-q", "--detach", commit, cwd=project.repo)
            if commit in of_python:
                row = {"part": "commit", "commit": commit}
                first, row["affected"] = timed(gate, base=parent, depth="affected")
                last, row["finish"] = timed(gate, base=parent)
                row |= {"why": why(first), "status": last.status}
                with ThreadPoolExecutor() as beside:  # neither is timed against a peer
                    mending = beside.submit(warming, gate)
                    tests = cold.tests_that_run(files, _lines(change))
                row["passed"], row["cold"] = cold.judge(files, keep=True)
                row["limit"], row["own time"] = cold.only(tests)
                row["testmon"] = testmon.judge(files, keep=True)[1]
                # Type checkers run only at `full`.
                row["differs"] = first.accepted and any(f.test for f in last.findings)
                yield row | {"mending": mending.result()}
            else:
                cold.write(files)
                testmon.write(files)
                gate.warm()
            parent = commit
    project.reset()


def _lines(change: Change) -> dict[str, set[int]]:
    """A removal counts as a change to the line after it."""
    return {
        file.path: {n + 1 for _, new in file.spans for n in new or [new.start]}
        for file in change
        if file.after and file.path.endswith(".py")
    }
