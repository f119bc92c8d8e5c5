"""The Docker sandbox: warm containers of an image that has the project's tools."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock

import docker
import psutil
from docker.errors import DockerException

from editgate.errors import CheckError
from editgate.policy.sandbox import SandboxSettings
from editgate.sandbox import environment, mounts
from editgate.sandbox.base import Command, Completed, Places, View
from editgate.sandbox.container import OWNER, Container, owner
from editgate.sandbox.image import image_id
from editgate.sandbox.mounts import Mount
from editgate.sandbox.watch import Watch

_MOST_IDLE = 8
# A tool's prefix that is one of these would hide the image's own programs.
_PREFIXES = {Path(top, sub) for top in ("/", "/usr", "/usr/local") for sub in ("", "bin", "lib")}


class DockerSandbox:
    name = "docker"
    mounts = True

    def __init__(self, settings: SandboxSettings, repo: Path) -> None:
        self._settings = settings
        self._idle: list[tuple[object, Container]] = []
        self._lock = Lock()
        with _reported("Docker does not answer. Start it, or set DOCKER_HOST"):
            self._client = docker.from_env()
            options = self._client.info().get("SecurityOptions") or ()
        # A rootless engine maps root to the user who owns the copy.
        self._user = "0:0" if "name=rootless" in options else f"{os.getuid()}:{os.getgid()}"
        with _reported("Docker could not provide the image"):
            self._image = image_id(self._client, settings, repo)
            self._sweep()
        self.identity = environment.identity(self.name, settings, self._image)

    def places(self, view: View) -> Places:
        return mounts.places(view)

    def run(self, view: View, command: Command) -> Completed:
        environment.prepare(view)
        own = environment.own_variables(self.places(view), mounts.TMP)
        env = own | environment.from_policy(self._settings) | dict(command.env)
        launcher = environment.launcher(self._settings, view.repo / command.cwd, 'exec "$@"')
        argv = ["/usr/bin/env", *(f"{k}={v}" for k, v in env.items()), *launcher, *command.argv]
        tools = [tool for tool in view.tools if tool not in _PREFIXES]
        plan = mounts.plan(view, [*tools, *mounts.readable(self._settings, view.repo)])
        with _reported("The Docker sandbox failed"):
            # A container keeps the folders that it started with, even once they are replaced.
            key = plan, [mount.source.stat().st_ino for mount in plan]
            if _make_mount_points(plan):
                while outdated := self._take(key):
                    outdated.remove()
            container = self._take(key) or Container(
                self._client.api, self._image, self._user, self._settings, plan
            )
            watch, reusable = Watch(command), False
            try:
                code, stopped = container.run(argv, watch)
                reusable = stopped is None
            finally:
                if reusable:
                    self._keep(key, container)
                else:
                    container.remove()
        return watch.completed(code, stopped)

    def close(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
        for _, container in idle:
            container.remove()
        self._client.close()

    def _take(self, key: object) -> Container | None:
        with self._lock:
            fitting = next((entry for entry in self._idle if entry[0] == key), None)
            if not fitting:
                return None
            self._idle.remove(fitting)
        if fitting[1].alive:
            return fitting[1]
        fitting[1].remove()
        return None

    def _keep(self, key: object, container: Container) -> None:
        with self._lock:
            self._idle.append((key, container))
            surplus, self._idle = self._idle[:-_MOST_IDLE], self._idle[-_MOST_IDLE:]
        for _, old in surplus:
            old.remove()

    def _sweep(self) -> None:
        """Remove what a killed editgate left: a container that it had not yet started, say."""
        here = owner().rpartition("/")[0]
        for row in self._client.api.containers(all=True, filters={"label": OWNER}):
            machine, _, pid = row["Labels"][OWNER].rpartition("/")
            if machine == here and pid.isdigit() and not psutil.pid_exists(int(pid)):
                with suppress(DockerException):
                    self._client.api.remove_container(row["Id"], force=True, v=True)


def _make_mount_points(plan: Sequence[Mount]) -> bool:
    """Whether any were missing. The engine would make them as root, beyond the user's reach."""
    made = False
    for index, mount in enumerate(plan):
        outer = next((m for m in reversed(plan[:index]) if m.target in mount.target.parents), None)
        if not outer or not outer.writable:
            continue
        point = outer.source.resolve() / mount.target.relative_to(outer.target)
        if not point.exists() and point.resolve() == point:
            made = True
            (point if mount.source.is_dir() else point.parent).mkdir(parents=True, exist_ok=True)
            point.touch()
    return made


@contextmanager
def _reported(what: str) -> Iterator[None]:
    try:
        yield
    except (DockerException, OSError) as error:
        raise CheckError(f"{what}: {error}") from error
