"""Talking to editgate through named pipes, and ending all that a forked run has started."""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import signal
import sys
from collections.abc import Iterator
from typing import Any

_SET_CHILD_SUBREAPER = 36


class Channel:
    """A process's requests come through `NAME.in`, and its answers go through `NAME.out`."""

    def __init__(self, name: str) -> None:
        self.requests = os.open(name + ".in", os.O_RDONLY)
        self._answers = os.open(name + ".out", os.O_WRONLY)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Until editgate closes its end, which a kill does too."""
        pending = b""
        while chunk := os.read(self.requests, 1 << 20):
            *lines, pending = (pending + chunk).split(b"\n")
            yield from map(json.loads, lines)

    def answer(self, **fields: Any) -> None:
        write_all(self._answers, json.dumps(fields).encode() + b"\n")

    def close(self) -> None:
        os.close(self.requests)
        os.close(self._answers)


def write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


def adopt_orphans() -> None:
    """Become the parent of whatever a run leaves behind, also in a session of its own."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def give_way() -> None:
    """Yield the cores to checks. Linux may share them out by session first, and by process next."""
    os.nice(10)
    with contextlib.suppress(OSError), open("/proc/self/autogroup", "w") as session:
        session.write("10")


def end_groups(leaders: list[int]) -> None:
    for leader in leaders:
        for kill in (os.killpg, os.kill):
            with contextlib.suppress(OSError):
                kill(leader, signal.SIGKILL)


def children() -> list[int]:
    """Those of this process, where the system lists them."""
    try:
        with open(f"/proc/self/task/{os.getpid()}/children") as listing:
            return [int(pid) for pid in listing.read().split()]
    except OSError:
        return []


def end_orphans(own: set[int]) -> None:
    while orphans := [pid for pid in children() if pid not in own]:
        end_groups(orphans)
        for orphan in orphans:
            os.waitpid(orphan, 0)
