"""What earlier runs say about each test: how often it has passed, and whether it flakes."""

import json
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from threading import Lock

from editgate.workspace import disk

STEADY_PASSES = 3
RECENT_SECONDS = 600
_MOST_TESTS = 200_000


def recent(moment: float) -> bool:
    """Whether a result may still stand: dates pass and services go down while a tree stays."""
    now = time.time()
    today = all(clock(moment)[:3] == clock(now)[:3] for clock in (time.localtime, time.gmtime))
    return today and 0 <= now - moment < RECENT_SECONDS


class PassHistory:
    """Processes may overwrite each other's counts, which costs only a rerun."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = Lock()
        self._passes: Counter[str] = Counter()
        self.flaky: set[str] = set()
        self._reruns: dict[str, tuple[str, float, bool]] = {}  # tree, time, whether it passed
        self._blamed: dict[str, str] = {}  # the message of each test's last failure
        with suppress(FileNotFoundError, ValueError):
            stored = json.loads(path.read_bytes())
            self._passes, self.flaky = Counter(stored["passes"]), set(stored["flaky"])
            self._reruns = stored.get("reruns", {})

    def steady(self, test: str) -> bool:
        return self._passes[test] >= STEADY_PASSES and test not in self.flaky

    def passed(self, tests: Iterable[str]) -> None:
        with self._lock:
            if len(self._passes) > _MOST_TESTS:  # ids that hold the time never come again
                self._passes.clear()
            if new := [test for test in tests if self._passes[test] < STEADY_PASSES]:
                self._passes.update(new)
                self._save()

    def flaked(self, tests: Iterable[str]) -> None:
        with self._lock:
            if new := set(tests) - self.flaky:
                self.flaky = self.flaky | new
                self._save()

    def reran(self, tree: str, passed: dict[str, bool]) -> None:
        """Note how tests did when they were run again on a base."""
        with self._lock:
            kept = {test: seen for test, seen in self._reruns.items() if recent(seen[1])}
            self._reruns = kept | {test: (tree, time.time(), ok) for test, ok in passed.items()}
            if not all(passed.values()):
                self._save()

    def lately(self, tree: str, *, passed: bool) -> set[str]:
        """The tests that passed, or failed, a recent rerun on this tree."""
        reruns = self._reruns.items()
        return {t for t, (on, at, ok) in reruns if (on, ok) == (tree, passed) and recent(at)}

    def repeats(self, test: str, message: str) -> bool:
        """Note a failure; whether it is the very one that this test had last time."""
        last, self._blamed[test] = self._blamed.get(test), message
        return last == message

    def _save(self) -> None:
        with suppress(OSError):
            stored = {"passes": self._passes, "flaky": sorted(self.flaky), "reruns": self._reruns}
            disk.publish(self._path, json.dumps(stored).encode())
