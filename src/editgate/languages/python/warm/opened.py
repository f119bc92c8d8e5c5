"""The files of a copy that any process opens, seen from outside."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from editgate.workspace.watch import Watcher


class OpenedFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._watcher: Watcher | None = None
        self._paths: set[str] | None = None

    @property
    def watching(self) -> bool:
        return self._watcher is not None

    def watch(self) -> None:
        """Start afresh, where the system allows it."""
        self._restart()
        self._paths = set() if self._watcher else None

    def so_far(self) -> set[str] | None:
        """None if some may have gone unseen."""
        new = self._changes()
        self._paths = None if new is None or self._paths is None else self._paths | new
        return self._paths

    def take(self) -> set[str] | None:
        """As `so_far`, which then starts again from none."""
        paths, self._paths = self.so_far(), set()
        return paths

    @contextmanager
    def looking_away(self) -> Iterator[None]:
        """Round editgate's own work on the copy."""
        self.so_far()
        yield
        self._changes()

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()
        self._watcher = None

    def _changes(self) -> set[str] | None:
        paths = self._watcher.changes() if self._watcher else None
        if self._watcher and paths is None:
            self._restart()
        return paths

    def _restart(self) -> None:
        self.close()
        self._watcher = Watcher.start(self._folder, lambda _: False, opens=True)
