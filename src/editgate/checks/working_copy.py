"""A copy of the repository with a scratch folder, in which one command runs at a time."""

import itertools
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from threading import Event

from filelock import FileLock, Timeout

from editgate.checks.toolchain import Toolchain
from editgate.policy import Policy
from editgate.sandbox.base import Command, Completed, Places, Sandbox, View
from editgate.workspace import Repository, Tree, disk, storage
from editgate.workspace.copy import Copy

_KEPT_COPIES = 6  # more are made when needed, and removed afterwards


class WorkingCopy:
    def __init__(
        self, repo: Repository, policy: Policy, sandbox: Sandbox, toolchains: Sequence[Toolchain]
    ) -> None:
        """Takes the first copy that no other check, in any process, is using."""
        self._repo, self._settings, self._sandbox = repo, policy.sandbox, sandbox
        self._toolchains = toolchains
        copies = storage.copies(repo.own_state, mounted=sandbox.mounts)
        for self._number in itertools.count():
            self._folder = copies / f"{sandbox.name}-{self._number}"
            self._lock = FileLock(f"{self._folder}.lock", thread_local=False)
            with suppress(Timeout):
                self._lock.acquire(blocking=False)
                break
        self._copy = Copy(self._folder)
        self.view = View(repo.root, self._copy.path, self._folder / "scratch")
        self.view.scratch.mkdir(parents=True, exist_ok=True)
        self.watch = False  # worth its set-up only for a copy that is used again

    @property
    def places(self) -> Places:
        return self._sandbox.places(self.view)

    def show(self, tree: Tree) -> Path:
        ignored = self._repo.carried(self._settings.files)
        self.view = replace(self.view, shared=tuple(ignored.linked))
        self._copy.show(tree, ignored, self.places.shared, watch=self.watch)
        return self._copy.path

    def disturbed(self) -> set[str]:
        """The paths in the copy that commands have touched since `show`."""
        return self._copy.disturbed()

    def run(
        self,
        tree: Tree,
        argv: Sequence[str],
        cwd: str = "",
        env: Mapping[str, str] | None = None,
        cancel: Event | None = None,
        timeout: float | None = None,
    ) -> Completed:
        command = self.prepare(tree, Command(argv, cwd, env or {}, timeout, cancel))
        return self._sandbox.run(self.view, command)

    def prepare(self, tree: Tree, command: Command) -> Command:
        """Clean the copy, and give a command what the languages' tools need."""
        self.show(tree)
        folders = (folder for toolchain in self._toolchains for folder in toolchain.folders())
        self.view = replace(self.view, tools=tuple(folders))
        self.sweep()
        env: dict[str, str] = {}
        for toolchain in self._toolchains:
            env |= toolchain.variables(self.view, self.places)
        return replace(command, env=env | dict(command.env))

    def sweep(self) -> bool:
        """Remove what commands left in their home and temporary folders; whether there was any."""
        found = False
        # A sandbox that is kept warm may have mount points there.
        shown = (*self.view.tools, *self._settings.read, *os.get_exec_path())
        paths = [str(path).split("/") for path in (self.view.repo, *shown)]
        mounted = {path[2] for path in paths if path[:2] == ["", "tmp"] and len(path) > 2}
        for name in ("home", "tmp"):
            if (folder := self.view.scratch / name).is_dir() and not folder.is_symlink():
                for entry in set(os.listdir(folder)) - mounted:
                    disk.remove(folder / entry)
                    found = True
        return found

    def close(self) -> None:
        self._copy.close()
        if self._number >= _KEPT_COPIES:
            disk.remove(self._folder)
        self._lock.release()
