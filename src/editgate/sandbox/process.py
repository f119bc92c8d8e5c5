"""The portable sandbox: a plain process with a scrubbed environment. It hides no files."""

import os
import socket
import subprocess
import sys
from contextlib import suppress

from editgate.policy.sandbox import SandboxSettings
from editgate.sandbox import environment, reaper, toolchains
from editgate.sandbox.base import Command, Completed, Places, View
from editgate.sandbox.watch import UsageLimits, Watch, start

_GRACE = 10  # seconds for the reaper to end a run


class ProcessSandbox:
    name = "process"

    def __init__(self, settings: SandboxSettings) -> None:
        self._settings = settings
        self._env = environment.from_host(settings)
        self._downloads = toolchains.downloads()
        self.identity = environment.identity(self.name, settings, self._env)

    def places(self, view: View) -> Places:
        return Places(view.copy, view.scratch, view.repo)

    def run(self, view: View, command: Command) -> Completed:
        environment.prepare(view, self._downloads)
        watch, mark = Watch(command), os.urandom(8).hex()
        lifeline, theirs = socket.socketpair()
        with lifeline:
            with theirs:
                process = self._start(view, command, theirs.fileno(), mark)
            with process:
                assert process.stdout
                output = process.stdout.fileno()
                usage = UsageLimits(self._settings, lambda: reaper.family(process.pid, mark))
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
        self, view: View, command: Command, lifeline: int, mark: str
    ) -> subprocess.Popen[bytes]:
        own = environment.own_variables(self.places(view), view.scratch / "tmp")
        env = self._env | own | environment.from_policy(self._settings) | dict(command.env)
        libraries = os.pathsep.join(path for path in sys.path if os.path.isabs(path))
        script = environment.launcher(self._settings, view.copy / command.cwd, 'exec "$@"')
        argv = [sys.executable, "-I", "-S", reaper.__file__, str(lifeline), libraries, mark]
        return start([*argv, *script, *command.argv], env, lifeline)


def _finish(process: subprocess.Popen[bytes], mark: str) -> int:
    """Wait for the reaper, and do its job if the command has killed or frozen it."""
    with suppress(subprocess.TimeoutExpired):
        if (code := process.wait(_GRACE)) >= 0:
            return code
    reaper.kill(reaper.family(process.pid, mark) + reaper.marked(mark))
    process.kill()
    return 128 - process.wait()
