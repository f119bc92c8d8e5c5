"""Follows a running command: keeps its output, and says when it must be stopped."""

import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from editgate.errors import CheckError
from editgate.policy.sandbox import SandboxSettings
from editgate.sandbox.base import Command, Completed, Stopped

if TYPE_CHECKING:
    import psutil

KEPT_OUTPUT = 4 * 2**20  # bytes, at each end
MOST_OUTPUT = 256 * 2**20
TICK = 0.05  # the longest before a cancellation is noticed
_BUSY, _IDLE = 0.1, 1.0  # seconds between looks at memory and processes
_CHUNK = 2**16
# `nohup` and a shell's `&` ignore some of these. Children inherit that, and no shell can undo it.
_ENDING = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
_HEED = f"""import _signal, os, sys
for number in {[*map(int, _ENDING), int(signal.SIGPIPE), int(signal.SIGXFSZ)]}:
    _signal.signal(number, _signal.SIG_DFL)
os.execv(sys.argv[1], sys.argv[1:])"""


def start(argv: list[str], env: dict[str, str], *descriptors: int) -> subprocess.Popen[bytes]:
    """Start a sandbox's own program, out of reach of the terminal and its Ctrl-C."""
    if signal.SIG_IGN in map(signal.getsignal, _ENDING):
        argv = [sys.executable, "-I", "-S", "-c", _HEED, *argv]  # `preexec_fn` can hang in threads
    try:
        return subprocess.Popen(
            argv,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=descriptors,
            start_new_session=True,
        )
    except OSError as error:
        raise CheckError(f"The sandbox could not start: {error}") from error


class Watch:
    """One run's clock and output."""

    def __init__(self, command: Command) -> None:
        self._command = command
        self._started = time.monotonic()
        self._head, self._tail = bytearray(), bytearray()
        self._total = 0

    def add(self, data: bytes) -> None:
        self._total += len(data)
        room = KEPT_OUTPUT - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[:-KEPT_OUTPUT]

    def reason_to_stop(self) -> Stopped | None:
        command = self._command
        if command.cancel and command.cancel.is_set():
            return "cancelled"
        if command.timeout is not None and time.monotonic() - self._started > command.timeout:
            return "timeout"
        return "output" if self._total > MOST_OUTPUT else None

    def follow(self, output: int, ended: int, usage: "UsageLimits") -> Stopped | None:
        """Read `output` until `ended` is readable or the command must be stopped."""
        poll = select.poll()
        poll.register(output, select.POLLIN)
        poll.register(ended, select.POLLIN)
        while not (reason := self.reason_to_stop() or usage.exceeded()):
            ready = dict(poll.poll(TICK * 1000))
            if ended in ready:
                return None
            if output in ready and not self._read(output):
                poll.unregister(output)
        return reason

    def drain(self, output: int) -> None:
        """Take what is left in the pipe, without waiting for whoever may still hold it."""
        os.set_blocking(output, False)
        with suppress(BlockingIOError):
            while self._total <= MOST_OUTPUT and self._read(output):
                pass

    def completed(self, code: int, stopped: Stopped | None) -> Completed:
        lost = self._total - len(self._head) - len(self._tail)
        gap = f"\n[{lost:,} bytes left out]\n".encode() if lost else b""
        output = (self._head + gap + self._tail).decode(errors="replace")
        return Completed(code, output, time.monotonic() - self._started, stopped, bool(lost))

    def _read(self, output: int) -> bool:
        data = os.read(output, _CHUNK)
        self.add(data)
        return bool(data)


@dataclass
class UsageLimits:
    """Holds a family of processes to the limits. It looks less often while they are idle."""

    settings: SandboxSettings
    family: Callable[[], "list[psutil.Process]"]

    def __post_init__(self) -> None:
        self._pause = _BUSY
        self._due = time.monotonic() + _BUSY
        self._seen = (0, 0)

    def exceeded(self) -> Stopped | None:
        if time.monotonic() < self._due:
            return None
        family = self.family()
        if len(family) > self.settings.processes:
            return "processes"
        resident = _total(family, _resident)
        if resident > self.settings.memory and _total(family, _share) > self.settings.memory:
            return "memory"
        idle = self._seen == (len(family), resident)
        self._seen = (len(family), resident)
        self._pause = min(self._pause * 1.5, _IDLE) if idle else _BUSY
        self._due = time.monotonic() + self._pause
        return None


def _total(family: "list[psutil.Process]", measure: Callable[["psutil.Process"], int]) -> int:
    import psutil

    total = 0
    for process in family:
        with suppress(psutil.Error):
            total += measure(process)
    return total


def _resident(process: "psutil.Process") -> int:
    return int(process.memory_info().rss)


def _share(process: "psutil.Process") -> int:
    """Costlier than the resident size, but counts the pages that forks share only once."""
    import psutil

    with suppress(psutil.AccessDenied, AttributeError):
        return int(process.memory_full_info().pss)
    return _resident(process)
