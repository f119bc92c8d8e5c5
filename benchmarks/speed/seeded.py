"""Seeded edits to one project, beside a cold run and pytest-testmon."""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from random import Random

from changes import Files, as_diff, body_edits, ordinary_work
from definitions import ADDITIONS, ALTERATIONS, definition_edits
from other_version import OtherVersion
from projects import ENV, Peer, Project, run
from timing import Row, memory, timed, warmed, why

from editgate import Gate

_EDITGATE = str(Path(sys.executable).with_name("editgate"))
_SETTLE = 0.3  # seconds, for what the last run has left to do in the background


def edits(project: Project, options: argparse.Namespace) -> Iterator[Row]:
    """Timed edits first; the rest only compare verdicts."""
    cold, random = Peer(project), Random(f"{options.seed} {project.name}")
    testmon = Peer(project, testmon=True) if options.bodies else None
    gate, row = warmed(project.repo)
    other = None
    if options.against:
        twin = Project.set_up(project.source, project.repo.parents[1] / "against", options.needs)
        other = OtherVersion(options.against, twin.repo)
        row |= {"other": other.timed("warm"), "other's memory": memory(other.process.pid)}
    yield row | {"cold": cold.seconds}
    bodies = (("body", files) for files in body_edits(project, random))
    additions = definition_edits(project, random, ADDITIONS)
    timed_edits = [*islice(bodies, options.bodies), *islice(additions, options.additions)]
    others = islice(definition_edits(project, random, ADDITIONS | ALTERATIONS), options.untimed)
    # A gate for each depth, so that neither learns from the other which test catches an edit.
    with gate, Gate(project.repo) as second:
        if options.bodies:
            second.warm()
        for kind, files in timed_edits:
            row = _compared(project, gate, cold, files) | {"kind": kind}
            # A hang takes as long as the limit on any side, so it says nothing about speed.
            row["timed"] = row["cold"] < cold.limit
            if other and row["timed"]:
                time.sleep(_SETTLE)
                row["other"] = other.timed("check", row["edit"], depth="affected")
            if kind == "body" and row["timed"] and not row["passed"]:
                verdict, row["full"] = timed(second, row["edit"], timeout=cold.limit)
                row["differs"] |= verdict.status != row["status"]
            elif kind == "body" and row["timed"] and testmon and testmon.works:
                row["testmon"] = testmon.judge(files)[1]
            yield row
        second.close()
        for kind, files in others:
            yield _compared(project, gate, cold, files) | {"kind": kind, "timed": False}
        if options.chain:
            yield from _chain(project, gate, other, cold, options)
    if other:
        other.close()


def _compared(project: Project, gate: Gate, cold: Peer, files: Files) -> Row:
    edit = as_diff(project.repo, files)
    passed, seconds = cold.judge(files)
    time.sleep(_SETTLE)
    verdict, ours = timed(gate, edit, depth="affected", timeout=cold.limit)
    wanted = "accepted" if passed else "rejected"
    if verdict.status != wanted:  # editgate's rules are not quite the peer's
        with Gate(project.repo) as unwarmed:
            wanted = unwarmed.check(edit, timeout=cold.limit).status
    row = {"part": "edit", "edit": edit, "passed": passed, "cold": seconds, "affected": ours}
    return row | {
        "status": verdict.status,
        "why": why(verdict),
        "differs": verdict.status != wanted,
    }


def _chain(
    project: Project,
    gate: Gate,
    other: OtherVersion | None,
    cold: Peer,
    options: argparse.Namespace,
) -> Iterator[Row]:
    """Each edit lands, and the next follows after a short pause, as an agent's would."""
    landed = []
    for kind, files in ordinary_work(project, Random(f"{options.seed} {project.name}")):
        edit = as_diff(project.repo, files)
        verdict, seconds = timed(gate, edit, depth="affected", apply=True)
        if verdict.accepted:
            landed.append(
                (files, {"kind": kind, "edit": edit, "affected": seconds, "why": why(verdict)})
            )
        else:
            print(f"left out of the chain: {verdict.feedback[:300]}", file=sys.stderr)
        if len(landed) == options.chain:
            break
        time.sleep(options.pause)
    gate.close()  # so that its recording does not slow the cold runs
    for _, row in landed if other else ():
        row["other"] = other.timed("check", row["edit"], depth="affected", apply=True)
        time.sleep(options.pause)
    if other:
        other.timed("close")
    times = []
    for number, (files, _) in enumerate(landed, 1):
        if number % 10 and number < len(landed):
            cold.write(files)
        else:
            times.append(cold.judge(files, keep=True))
    seconds = statistics.median(seconds for _, seconds in times)
    passed = all(passed for passed, _ in times)
    yield from (row | {"part": "chain", "cold": seconds, "passed": passed} for _, row in landed)
    project.reset()


def client(project: Project, options: argparse.Namespace) -> Iterator[Row]:
    """The whole `editgate check` process, less the time that the gate reports for its call."""
    run(_EDITGATE, "warm", cwd=project.repo)
    try:
        for files in islice(body_edits(project, Random(options.seed)), 20):
            edit, start = as_diff(project.repo, files).encode(), time.perf_counter()
            argv = [_EDITGATE, "check", "-", "--depth=affected", "--json", "--timeout=20"]
            done = subprocess.run(argv, input=edit, cwd=project.repo, env=ENV, capture_output=True)
            seconds = time.perf_counter() - start
            yield {"part": "client", "extra": seconds - json.loads(done.stdout)["seconds"]}
    finally:
        run(_EDITGATE, "warm", "--stop", cwd=project.repo)
