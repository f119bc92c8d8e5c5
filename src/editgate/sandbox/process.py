"""A plain process with a scrubbed environment. It hides nothing, unless a subclass confines it."""

import os
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from editgate.policy.sandbox import SandboxSettings
from editgate.sandbox import environment, mounts, reaper, toolchains
from editgate.sandbox.base import Command, Completed, Places, View
from editgate.sandbox.watch import UsageLimits, Watch, start

_GRACE = 10  # seconds for the reaper to end a run


@dataclass(frozen=True)
class Restrictions:
    prefix: Sequence[str] = ()  # a program to run the command through
    rulesets: Sequence[int] = ()  # Landlock's, as open files


class ProcessSandbox:
    name = "process"
    mounts = False

    def __init__(self, settings: SandboxSettings, repo: Path) -> None:
        self.settings, self._repo = settings, repo
        self._env = environment.from_host(settings)
        self._downloads = toolchains.downloads()
        self.identity = environment.identity(self.name, settings, self._env)

    @contextmanager
    def confinement(self, view: View) -> Iterator[Restrictions]:
        yield Restrictions()

    def readable(self, view: View) -> list[Path]:
        """What a confined command may read besides the system's folders and its own."""
        return [*view.tools, *self._tools, *(view.repo / name for name in view.shared)]

    @cached_property
    def _tools(self) -> list[Path]:
        return mounts.tools(self.settings, self._repo, self._env["PATH"])

    def places(self, view: View) -> Places:
        return Places(view.copy, view.scratch, view.repo)

    def run(self, view: View, command: Command) -> Completed:
        environment.prepare(view, self._downloads)
        watch, mark = Watch(command), os.urandom(8).hex()
        lifeline, theirs = socket.socketpair()
        with lifeline:
            with theirs, self.confinement(view) as confinement:
                process = self._start(view, command, theirs.fileno(), mark, confinement)
            with process:
                assert process.stdout
                output = process.stdout.fileno()
                usage = UsageLimits(self.settings, lambda: reaper.family(process.pid, mark))
                try:
                    stopped = watch.follow(output, lifeline.fileno(), usage)
                finally:
                    lifeline.close()
                    code = _finish(process, mark)
                watch.drain(output)
        return watch.completed(code, stopped)

    def close(self) -> None:
        """Nothing outlasts a run."""

    def _start(
        self, view: View, command: Command, lifeline: int, mark: str, confinement: Restrictions
    ) -> subprocess.Popen[bytes]:
        own = environment.own_variables(self.places(view), view.scratch / "tmp")
        env = self._env | own | environment.from_policy(self.settings) | dict(command.env)
        libraries = os.pathsep.join(path for path in sys.path if os.path.isabs(path))
        script = environment.launcher(self.settings, view.copy / command.cwd, 'exec "$@"')
        files = [lifeline, *confinement.rulesets]
        argv = [sys.executable, "-I", "-S", reaper.__file__, ",".join(map(str, files))]
        argv += [libraries, mark, *confinement.prefix, *script, *command.argv]
        return start(argv, env, *files)


def _finish(process: subprocess.Popen[bytes], mark: str) -> int:
    """Wait for the reaper, and do its job if the command has killed or frozen it."""
    with suppress(subprocess.TimeoutExpired):
        if (code := process.wait(_GRACE)) >= 0:
            return code
    reaper.kill(reaper.family(process.pid, mark) + reaper.marked(mark))
    process.kill()
    return 128 - process.wait()
