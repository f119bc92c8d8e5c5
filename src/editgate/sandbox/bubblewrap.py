"""The Linux sandbox: namespaces, through bubblewrap."""

import json
import os
import select
import shutil
import signal
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path

from editgate.errors import CheckError
from editgate.policy.sandbox import SandboxSettings
from editgate.sandbox import environment, mounts, toolchains
from editgate.sandbox.base import Command, Completed, Places, View
from editgate.sandbox.reaper import descendants
from editgate.sandbox.watch import UsageLimits, Watch, start

_INSTALL = {
    "apt": "apt install",
    "dnf": "dnf install",
    "pacman": "pacman -S",
    "zypper": "zypper install",
    "apk": "apk add",
}
_ISOLATION = "--unshare-all --cap-drop ALL --die-with-parent --new-session --as-pid-1"
_ALLOW = "`sudo sysctl user.max_user_namespaces=10000 kernel.unprivileged_userns_clone=1`."
# From Ubuntu 24.04, only a program with an AppArmor profile may use them.
_APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_LOAD_PROFILE = (
    "`sudo apt install apparmor-profiles && sudo cp "
    "/usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && "
    "sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`."
)
# The shell stays as process 1: it reaps orphans, and the kernel ends them all when it exits.
_AS_INIT = '(exec "$@"); exit $?'


class Bubblewrap:
    name = "bubblewrap"
    mounts = True

    def __init__(self, settings: SandboxSettings, repo: Path) -> None:
        self._settings = settings
        self._program = shutil.which("bwrap") or "bwrap"
        self._env = environment.from_host(settings)
        self._downloads = toolchains.downloads()
        self._tools = mounts.tools(settings, repo, self._env["PATH"])
        self.identity = environment.identity(self.name, settings, self._env)

    def places(self, view: View) -> Places:
        return mounts.places(view)

    def run(self, view: View, command: Command) -> Completed:
        environment.prepare(view, self._downloads)
        watch = Watch(command)
        reading, writing = os.pipe()
        with open(reading, "rb", buffering=0) as status:
            with open(writing, "wb"):
                process = self._start(view, command, writing)
            with process:
                assert process.stdout
                output, init = process.stdout.fileno(), None
                try:
                    init = json.loads(status.readline() or "{}").get("child-pid")
                    usage = UsageLimits(self._settings, lambda: descendants(process.pid))
                    stopped = watch.follow(output, reading, usage)
                finally:
                    _end(process, init, reading)
                watch.drain(output)
            started = b"exit-code" in status.read()
        done = watch.completed(process.returncode, stopped)
        if not started and not stopped:
            raise CheckError(f"The bubblewrap sandbox failed: {done.output.strip()[-500:]}")
        return done

    def close(self) -> None:
        """Nothing outlasts a run."""

    def _start(self, view: View, command: Command, status: int) -> subprocess.Popen[bytes]:
        own = environment.own_variables(self.places(view), mounts.TMP)
        env = self._env | own | environment.from_policy(self._settings) | dict(command.env)
        script = environment.launcher(self._settings, view.repo / command.cwd, _AS_INIT)
        argv = [self._program, *self._options(view), "--json-status-fd", str(status), "--"]
        return start([*argv, *script, *command.argv], env, status)

    def _options(self, view: View) -> list[str]:
        options = _base_options()
        tools = [*view.tools, *self._tools]
        if self._settings.network:
            options.append("--share-net")
            tools.append(Path("/etc/resolv.conf"))  # often a link into /run
        shown = mounts.system()
        hidden = [path for path in mounts.private() if any(map(path.is_relative_to, shown))]
        for path in hidden:
            options += (
                ["--tmpfs", str(path)] if path.is_dir() else ["--ro-bind", os.devnull, str(path)]
            )
        # What is written to a tmpfs takes memory that no process is charged for.
        options += ["--bind", str(view.scratch / "tmp"), "/dev/shm"]
        for mount in mounts.plan(view, tools, shown, hidden):
            kind = "--bind" if mount.writable else "--ro-bind"
            options += [kind, str(mount.source), str(mount.target)]
        for folder in (*filter(Path.is_dir, hidden), "/dev", "/"):
            options += ["--remount-ro", str(folder)]
        return [*options, "--chdir", "/"]


def why_unusable() -> str:
    """Why bubblewrap cannot be used here and what to do about it; empty if it can."""
    if program := shutil.which("bwrap"):
        return _probe(program)
    found = (command for manager, command in _INSTALL.items() if shutil.which(manager))
    return f"it is not installed. Run `sudo {next(found, _INSTALL['apt'])} bubblewrap`."


@cache
def _probe(program: str) -> str:
    argv = [program, *_base_options(), "--", "/bin/sh", "-c", ":"]
    try:
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"it does not start: {error}"
    if done.returncode == 0:
        return ""
    said = done.stderr.decode(errors="replace").strip()
    cure = _LOAD_PROFILE if _APPARMOR.exists() and int(_APPARMOR.read_text()) else _ALLOW
    return f"it does not work here ({said}). It needs unprivileged user namespaces: {cure}"


def _base_options() -> list[str]:
    options = _ISOLATION.split()
    for path in mounts.system():
        if path.is_symlink() and path.resolve().is_relative_to("/usr"):
            options += ["--symlink", str(path.readlink()), str(path)]
        else:
            options += ["--ro-bind", str(path), str(path)]
    return [*options, "--proc", "/proc", "--dev", "/dev"]


def _end(process: subprocess.Popen[bytes], init: int | None, status: int) -> None:
    """Kill process 1 rather than bubblewrap, which then exits only after all the others."""
    poll = select.poll()
    poll.register(status, select.POLLIN)
    if not poll.poll(0):
        with suppress(ProcessLookupError):
            os.kill(init or process.pid, signal.SIGKILL)
    process.wait()
