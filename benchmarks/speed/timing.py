"""What every part of the benchmark measures of editgate."""

import sys
import time
from pathlib import Path
from typing import Any

import psutil
from other_version import OtherVersion

from editgate import Gate, Verdict

Row = dict[str, Any]


def timed(gate: Gate, edit: str | None = None, **options: Any) -> tuple[Verdict, float]:
    start = time.perf_counter()
    return gate.check(edit, **options), time.perf_counter() - start


def why(verdict: Verdict) -> str:
    return next((run.summary for run in verdict.checks if run.stage == "test"), "")


def warming(gate: Gate) -> float:
    start = time.perf_counter()
    gate.warm()
    return time.perf_counter() - start


def warmed(repo: Path, **options: Any) -> tuple[Gate, Row]:
    """A gate that was warmed from nothing, closed, and warmed again from the map on disk."""
    first = OtherVersion(sys.executable, repo, **options)  # or earlier projects' memory would count
    row = {"part": "warm", "first": first.timed("warm"), "memory": memory(first.process.pid)}
    first.close()
    gate = Gate(repo, **options)
    return gate, row | {"again": warming(gate)}


def memory(pid: int) -> int:
    me = psutil.Process(pid)
    alive = (p for p in (me, *me.children(recursive=True)) if p.status() != "zombie")
    return sum(process.memory_full_info().pss for process in alive)
