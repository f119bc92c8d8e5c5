"""A copy of the repository with a scratch folder, in which one command runs at a time."""

import itertools
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from editgate.checks import git_view
from editgate.checks.toolchain import Toolchain
from editgate.policy import Policy
from editgate.policy.services import Service
from editgate.sandbox.base import Command, Completed, Places, Sandbox, View
from editgate.workspace import Repository, Tree, disk, storage
from editgate.workspace.copy import Copy

_KEPT_COPIES = 8  # more are made when needed, and removed afterwards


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

    def wants_git(self, tree: Tree) -> bool:
        return self._settings.git and git_view.is_wanted(tree)

    def clean(self, tree: Tree, *, git: bool) -> None:
        """Show `tree`, and leave nothing of earlier commands."""
        self.show(tree.with_files(git_view.pointer(self.places)) if git else tree)
        self.sweep()
        if git:
            self._add_git(tree)

    def _add_git(self, tree: Tree) -> None:
        """Objects within the repository are reached as the other shared folders are."""
        root, stores = self._repo.root, git_view.stores(self._repo)
        within = {s: str(s.relative_to(root)) for s in stores if s.is_relative_to(root)}
        shared = (*self.view.shared, *within.values())
        tools = (*dict.fromkeys([*self.view.tools, *(s for s in stores if s not in within)]),)
        self.view = replace(self.view, shared=shared, tools=tools)
        seen = [self.places.shared / within[s] if s in within else s for s in stores]
        git_view.show(self._repo, tree, self.view, seen)

    def disturbed(self) -> set[str]:
        """The paths in the copy that commands have touched since `show`."""
        return self._copy.disturbed()

    def is_right(self, path: str) -> bool:
        return self._copy.is_right(path)

    def run(self, tree: Tree, command: Command, services: Sequence[Service] = ()) -> Completed:
        command = self.prepare(tree, command)
        if not services:
            return self._sandbox.run(self.view, command)
        from editgate.sandbox.services import run_beside

        network = self._settings.network
        return run_beside(services, self._sandbox, self.view, command, network=network)

    def prepare(self, tree: Tree, command: Command) -> Command:
        """Clean the copy, and give a command what the languages' tools need."""
        folders = (folder for toolchain in self._toolchains for folder in toolchain.folders())
        self.view = replace(self.view, tools=tuple(folders))
        if tree.overlay:  # which may lead to packages of its own
            fetched = storage.packages(self._repo.own_state)
            self.view = replace(self.view, tools=(*self.view.tools, fetched))
        self.clean(tree, git=self.wants_git(tree))
        env: dict[str, str] = {}
        for toolchain in self._toolchains:
            env |= toolchain.variables(self.view, self.places)
            env |= toolchain.for_tree(tree, self.places, env)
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
