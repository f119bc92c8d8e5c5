"""What narrowed runs took for granted, held against whole runs of the same trees."""

import json
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from threading import Lock

from editgate.checks.ids import align
from editgate.checks.resources import Resources
from editgate.checks.results import Results
from editgate.workspace import Tree, disk
from editgate.workspace.objects import MissingObject

_KEPT_GUESSES = 8


class Audit:
    def __init__(self, resources: Resources) -> None:
        self._resources, self._file = resources, resources.repo.state / "misses.json"
        self._guesses: OrderedDict[Tree, tuple[Results, list[str]]] = OrderedDict()
        self._lock = Lock()
        self.misses: dict[str, list[str]] = {}  # tests that a narrowed run left out, by path
        with suppress(FileNotFoundError, ValueError):
            self.misses = json.loads(self._file.read_bytes())

    def guess(self, tree: Tree, results: Results, paths: list[str]) -> None:
        """Note a tree's results of which some were carried over, not run."""
        with self._lock:
            self._guesses[tree] = results, paths
            if len(self._guesses) > _KEPT_GUESSES:
                self._guesses.popitem(last=False)

    def guessed(self, tree: Tree) -> Results | None:
        return found[0] if (found := self._find(tree)) else None

    def check(self, tree: Tree, whole: Results, rerun: Callable[[], Results]) -> None:
        """Hold an earlier narrowed run of this tree against a whole one."""
        if whole.problem or not (guess := self._find(tree)):
            return
        results, paths = guess
        missed = set(align(results, whole, ()).having("failed")) & set(results.having("passed"))
        if missed := missed - self._resources.history.flaky:
            missed &= set(align(results, rerun(), ()).having("failed"))  # or it is a flake
        if missed:
            from editgate.logs import logger

            logger("editgate").warning("a narrowed run missed a failure", tests=sorted(missed))
            self.misses = self.misses | {path: sorted(missed) for path in paths}
            disk.publish(self._file, json.dumps(self.misses).encode())

    def _find(self, tree: Tree) -> tuple[Results, list[str]] | None:
        with self._lock:
            guesses = list(self._guesses.items())
        with suppress(MissingObject):
            return next((one for other, one in guesses[::-1] if not other.differences(tree)), None)
        return None
