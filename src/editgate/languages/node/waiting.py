"""A process that has loaded vitest or jest already, and waits for its command.

Each serves one run, so nothing of one change is left for the next. The next starts at once.
"""

import json
import os
import time
from collections.abc import Sequence
from concurrent.futures import Future, wait
from dataclasses import replace
from pathlib import Path
from threading import Event, Lock

from editgate.checks.resources import Resources
from editgate.checks.working_copy import WorkingCopy
from editgate.policy.checks import CheckSpec
from editgate.policy.services import Service
from editgate.sandbox.base import Command, Completed
from editgate.workspace import Tree, disk

INSIDE = Path(__file__).with_name("inside")
_PATIENCE = 0.01  # seconds


class WaitingRunner(WorkingCopy):
    """A copy whose test commands go to the waiting process. Hold `in_use` to run one."""

    def __init__(self, resources: Resources, spec: CheckSpec, tree: Tree) -> None:
        toolchains = [*resources.toolchains.values()]
        super().__init__(resources.repo, resources.policy, resources.sandbox, toolchains)
        self._resources, self._spec, self.in_use, self.watch = resources, spec, Lock(), True
        self._pipe = self.view.scratch / "waiting"
        self._start(tree)

    def _start(self, tree: Tree) -> None:
        disk.remove(self._pipe)
        os.mkfifo(self._pipe, 0o600)
        pipe, self._stop = self.places.scratch / self._pipe.name, Event()
        argv = ["node", str(INSIDE / "waiting.mjs"), self._spec.use or "", str(pipe)]
        env = {"CI": "true", "NO_COLOR": "1", **self._spec.variables}
        command = self.prepare(tree, Command(argv, self._spec.cwd, env, cancel=self._stop))
        self._environment = self._resources.environment
        self._process: Future[Completed] = self._resources.threads.submit(
            self._sandbox.run, self.view, command
        )

    def run(self, tree: Tree, command: Command, services: Sequence[Service] = ()) -> Completed:
        started = time.monotonic()
        try:
            fits = self._environment == self._resources.environment
            if not (fits and self._hand_over(self.prepare(tree, command))):
                self._end()
                return super().run(tree, command, services)
            while not wait([self._process], _PATIENCE).done:
                late = command.timeout and time.monotonic() - started > command.timeout
                if late or (command.cancel and command.cancel.is_set()):
                    self._end()
                    return replace(
                        self._process.result(), stopped="timeout" if late else "cancelled"
                    )
            return replace(self._process.result(), seconds=time.monotonic() - started)
        finally:
            self._end()
            self._start(tree)

    def _hand_over(self, command: Command) -> bool:
        """False if the process has died, as it does where the runner cannot be found."""
        while not self._process.done():
            try:
                descriptor = os.open(self._pipe, os.O_WRONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
            except OSError:  # it is still loading
                wait([self._process], _PATIENCE)
                continue
            os.set_blocking(descriptor, True)
            with open(descriptor, "w") as pipe:
                json.dump({"argv": command.argv, "env": command.env}, pipe)
            return True
        return False

    def _end(self) -> None:
        self._stop.set()
        wait([self._process])

    def follow(self, tree: Tree) -> None:
        """It reads no file of the project before its command."""

    def close(self) -> None:
        with self.in_use:
            self._end()
            super().close()
