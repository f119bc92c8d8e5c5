"""What every part of the benchmark measures of editgate."""

import shutil
import time
from pathlib import Path
from typing import Any

import psutil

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
    shutil.rmtree(repo / ".git/editgate", ignore_errors=True)
    with Gate(repo, **options) as first:
        row = {"part": "warm", "first": warming(first), "memory": memory()}
    gate = Gate(repo, **options)
    return gate, row | {"again": warming(gate)}


def memory(pid: int | None = None) -> int:
    me = psutil.Process(pid)
    alive = (p for p in (me, *me.children(recursive=True)) if p.status() != "zombie")
    return sum(process.memory_full_info().pss for process in alive)
