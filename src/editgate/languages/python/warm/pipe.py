"""editgate's end of the named pipes to a process of the warm runner."""

import json
import os
import selectors
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from editgate.checks.results import Results
from editgate.workspace import disk

_MOST_BYTES = 256 * 2**20
_PATIENCE = 0.01  # seconds between looks at whether to give up


class Unavailable(Exception):
    """The warm runner cannot do this; a cold run can."""


class Unstarted(Unavailable):
    """A tree on which pytest does not get as far as collecting."""

    def __init__(self, results: Results) -> None:
        super().__init__(f"the test run {results.problem.splitlines()[0]}")
        self.results = results


class GaveUp(Exception):
    """The caller's time ran out, or it has lost interest."""


class Pipe:
    def __init__(self, path: Path) -> None:
        self.name = path.name
        self._paths = [path.with_suffix(suffix) for suffix in (".in", ".out")]
        for fifo in self._paths:
            disk.remove(fifo)
            os.mkfifo(fifo, 0o600)
        flags = os.O_NONBLOCK | os.O_NOFOLLOW
        self._requests = os.open(self._paths[0], os.O_RDWR | flags)
        self._answers = os.open(self._paths[1], os.O_RDONLY | flags)
        # Without a writer the pipe reads as closed, so this stands in until the process has one.
        self._fds = [self._requests, self._answers, os.open(self._paths[1], os.O_WRONLY | flags)]
        self._unsent = b""

    def connected(self) -> None:
        """From now on, the process's death is noticed at once."""
        if len(self._fds) == 3:
            os.close(self._fds.pop())

    def ask(
        self, request: dict[str, Any] | None, seconds: float, give_up: Callable[[], bool]
    ) -> dict[str, Any]:
        """Send a request, if there is one, and wait for an answer."""
        if not self._fds:
            raise Unavailable("the warm runner has stopped")
        self._unsent += json.dumps(request).encode() + b"\n" if request is not None else b""
        deadline, answer = time.monotonic() + seconds, bytearray()
        with selectors.DefaultSelector() as on:
            on.register(self._answers, selectors.EVENT_READ)
            if self._unsent:
                on.register(self._requests, selectors.EVENT_WRITE)
            while not answer.endswith(b"\n"):
                if not answer and (time.monotonic() > deadline or give_up()):
                    raise GaveUp
                for key, _ in on.select(_PATIENCE):
                    if key.fd == self._requests:
                        self._unsent = self._unsent[os.write(key.fd, self._unsent) :]
                        if not self._unsent:
                            on.unregister(key.fd)
                    elif len(answer) > _MOST_BYTES or not (chunk := os.read(key.fd, 1 << 20)):
                        raise Unavailable("the warm runner died")
                    else:
                        answer += chunk
                if answer and time.monotonic() > deadline + 5:
                    raise Unavailable("the warm runner does not answer")
        try:
            return dict(json.loads(answer))
        except (ValueError, TypeError):
            raise Unavailable("the warm runner's answer cannot be read") from None

    def close(self) -> None:
        while self._fds:
            os.close(self._fds.pop())
        for fifo in self._paths:
            disk.remove(fifo)
