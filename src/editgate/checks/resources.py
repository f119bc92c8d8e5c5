"""What lasts from one check to the next under one policy: sandbox, copies, caches, warm runners."""

import hashlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from threading import Lock
from typing import Protocol

from editgate.checks.cache import Cache
from editgate.checks.history import PassHistory
from editgate.checks.results import Results
from editgate.checks.toolchain import Toolchain
from editgate.checks.working_copy import WorkingCopy
from editgate.policy import Policy
from editgate.policy.checks import CheckSpec
from editgate.sandbox import open_sandbox
from editgate.version import __version__
from editgate.workspace import Repository, Tree
from editgate.workspace.ignored import Ignored


class WarmRunner(Protocol):
    """A suite's process that stays up between checks."""

    def follow(self, tree: Tree) -> None:
        """Get ready, in the background, for changes to this tree."""

    def close(self) -> None: ...


class Resources:
    def __init__(
        self, repo: Repository, policy: Policy, toolchains: Iterable[type[Toolchain]]
    ) -> None:
        self.repo = repo
        self.policy = policy
        self.cache = Cache(repo.state / "cache")
        self.sandbox = open_sandbox(policy.sandbox, repo.root)
        self.toolchains = {
            kind: kind(repo, policy, self.sandbox, self.cache) for kind in toolchains
        }
        self.detected: tuple[Tree, tuple[CheckSpec, ...]] | None = None
        self.warm: dict[CheckSpec, WarmRunner] = {}
        self.keep_warm = False  # start a warm runner for any suite that turns up
        self.threads = ThreadPoolExecutor(64, "editgate")
        self.preparing = Lock()  # held while an inspection gets ready beside the suites
        self._idle: list[WorkingCopy] = []
        self._lock = Lock()

    @cached_property
    def history(self) -> PassHistory:
        return PassHistory(self.repo.state / "history.json")

    @property
    def ignored(self) -> Ignored:
        return self.repo.carried(self.policy.sandbox.files)

    @property
    def environment(self) -> str:
        """Stands for all but the tree that a result depends on."""
        stamps = [toolchain.stamp() for toolchain in self.toolchains.values()]
        return ascii((__version__, self.sandbox.identity, stamps, self.ignored.key))

    def key(self, tree: Tree, name: object) -> str:
        return hashlib.sha256(ascii((tree.id, self.environment, name)).encode()).hexdigest()

    def recall(self, suite: CheckSpec, tree: Tree) -> Results | None:
        found: Results | None = self.cache.find(self._suite_key(suite, tree), Results.from_json)
        return found

    def keep(self, suite: CheckSpec, tree: Tree, results: Results) -> None:
        """Store a whole run. One that broke off may do better next time."""
        if not results.problem:
            self.cache.put(key := self._suite_key(suite, tree), results.to_json())
            self.cache.remember(key, results)
            self.history.passed(results.having("passed"))

    def _suite_key(self, suite: CheckSpec, tree: Tree) -> str:
        return self.key(tree, ("test results", suite.model_dump_json()))

    def new_copy(self) -> WorkingCopy:
        """A copy that the caller keeps, and closes."""
        return WorkingCopy(self.repo, self.policy, self.sandbox, [*self.toolchains.values()])

    @contextmanager
    def working_copy(self, *, spare: bool = False) -> Iterator[WorkingCopy]:
        """Lend a copy. A `spare` one is likely to go unused, so the others are preferred to it."""
        with self._lock:
            copy = self._idle.pop(0 if spare else -1) if self._idle else self.new_copy()
        try:
            yield copy
        finally:
            copy.watch = True
            self._idle.insert(0 if spare else len(self._idle), copy)

    def stop_warm_runners(self) -> None:
        self.keep_warm = False
        while self.warm:
            self.warm.popitem()[1].close()

    def close(self) -> None:
        self.stop_warm_runners()
        self.threads.shutdown()
        self.sandbox.close()
        while self._idle:
            self._idle.pop().close()
