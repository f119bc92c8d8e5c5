"""The collector's children, each of which runs one job.

Forking a large process takes longer than a quick test, and so does its exit. Neither is waited for
where that can be helped.
"""

from __future__ import annotations

import json
import os
import select
import threading
from dataclasses import dataclass
from typing import Any, NoReturn

from .channel import Channel, children, end_groups, end_orphans, write_all
from .jobs import FOUND, Jobs

# Bound early: tests patch what they please.
_exit, _getpid, _write, _closerange = os._exit, os.getpid, os.write, os.closerange
_SPARES = 2  # for a run and its rerun, or for two runs side by side
_IDLE = 0.05  # seconds without a request, after which a check is likely to be over
_MOST_DESCRIPTORS = 1024


@dataclass
class _Child:
    pid: int
    orders: int  # it waits for its job on this pipe
    lifeline: int  # and writes its exit code to this one


class Forking:
    def __init__(self, jobs: Jobs, channel: Channel) -> None:
        self._jobs, self._channel = jobs, channel
        self._spares: list[_Child] = []
        self._exiting: set[int] = set()

    def get_ahead(self) -> None:
        """Fork for the next jobs while nothing else is to be done."""
        while len(self._spares) < _SPARES:
            if select.select([self._channel.requests], [], [], _IDLE)[0]:
                return
            self._reap()
            self._spares.append(self._fork(rehearse=True))

    def run(self, jobs: list[dict[str, Any]]) -> list[int]:
        """Run jobs side by side until they are over, or editgate has something to say."""
        self._reap()
        running = [self._start(job | {"alone": len(jobs) == 1}) for job in jobs]
        pids = [child.pid for child in running]
        lifelines = {child.lifeline: child.pid for child in running}
        codes: dict[int, int] = {}
        while len(codes) < len(pids):
            # A pipe closes as its job exits, unless something that the job started still holds it.
            pause = 0.003 if len(lifelines) + len(codes) >= len(pids) else 0.0005
            ready = select.select([*lifelines, self._channel.requests], [], [], pause)[0]
            for lifeline in lifelines.keys() & ready:
                if (said := os.read(lifeline, 1)) and lifelines[lifeline] not in codes:
                    self._exiting.add(lifelines[lifeline])
                    codes[lifelines[lifeline]] = said[0]
                del lifelines[lifeline]
            for pid in set(pids) - set(codes):
                if (status := os.waitpid(pid, os.WNOHANG))[0]:
                    codes[pid] = os.waitstatus_to_exitcode(status[1])
            if self._channel.requests in ready or FOUND in codes.values():
                end_groups(pids)
        for child in running:
            os.close(child.lifeline)
        end_groups(pids)
        end_orphans({*self._exiting, *(spare.pid for spare in self._spares)})
        return [codes[pid] for pid in pids]

    def _start(self, job: dict[str, Any]) -> _Child:
        # A test may have signalled every process that it could see.
        while self._spares and os.waitpid(self._spares[0].pid, os.WNOHANG)[0]:
            _close(self._spares.pop(0))
        child = self._spares.pop(0) if self._spares else self._fork(rehearse=False)
        write_all(child.orders, json.dumps(job).encode())
        os.close(child.orders)
        return child

    def _reap(self) -> None:
        self._exiting = {pid for pid in self._exiting if not os.waitpid(pid, os.WNOHANG)[0]}

    def _fork(self, *, rehearse: bool) -> _Child:
        (orders, to_child), (from_child, lifeline) = os.pipe(), os.pipe()
        child = _Child(os.fork(), to_child, from_child)
        if not child.pid:
            self._channel.close()
            for one in (child, *self._spares):
                _close(one)
            self._serve(orders, lifeline, rehearse)
        os.close(orders)
        os.close(lifeline)
        return child

    def _serve(self, orders: int, lifeline: int, rehearse: bool) -> NoReturn:
        pid, code = _getpid(), 1
        try:
            if rehearse:
                self._jobs.rehearse()
            with open(orders, "rb") as given:
                job = json.load(given)
            code = self._jobs.run(job)
            if _getpid() == pid and threading.active_count() == 1 and not children():
                # Nothing is left to act, and with its files go the locks and ports that it held.
                _closerange(3, lifeline)
                _closerange(lifeline + 1, _MOST_DESCRIPTORS)
                _write(lifeline, bytes([code]))
        finally:
            _exit(code)


def _close(child: _Child) -> None:
    os.close(child.orders)
    os.close(child.lifeline)
