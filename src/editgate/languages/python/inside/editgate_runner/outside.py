"""What tests leave outside their process and the copy: temporary files, and servers' data."""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
import tempfile
from collections.abc import Iterator

from .channel import children
from .state import unique

_scandir, _open = os.scandir, open  # bound early: tests patch what they please
_TEMPORARY = os.environ["TMPDIR"]
_MOST_BYTES = 32 * 2**20
_OF_A_RUN = "editgate-run-"


class Outside:
    """Gives lines like those of `Watchlist`. What cannot be read gets one that never repeats."""

    def __init__(self, network: bool) -> None:
        self.folders = {_TEMPORARY, tempfile.gettempdir(), os.environ["HOME"]}
        self.private = _mount_points()  # and each test's own `tmp_path`
        self._seen: set[tuple[str, int, int]] = set()
        self._network = network
        self._connections = _connections() if network else None
        self.lines: set[str] = set()
        self.look()
        self.lines.clear()  # what is there already is none of these tests' doing

    def look(self) -> None:
        for folder in self.folders:
            for path, status in self._files(folder):
                if (stamp := (path, status.st_size, status.st_mtime_ns)) not in self._seen:
                    self._seen.add(stamp)
                    self.lines.add(f":temporary-files {_content(path, status.st_size)}")

    def look_for_servers(self, *, own: bool) -> None:
        """A server that a shared fixture has started counts as much as one on the host."""
        called = self._network and (not self._connections or _connections() != self._connections)
        if called or (own and children()):
            self.lines.add(f":a-server {unique()}")

    def _files(self, folder: str) -> Iterator[tuple[str, os.stat_result]]:
        with contextlib.suppress(OSError), _scandir(folder) as entries:
            for entry in entries:
                # Runs beside this one have their folders there. Its own is added to `folders`.
                if entry.path in self.private or entry.name.startswith(("pytest-of-", _OF_A_RUN)):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    yield from self._files(entry.path)
                elif entry.is_file(follow_symlinks=False) and entry.name != ".lock":
                    yield entry.path, entry.stat()


def use_own_temporary_folder() -> None:
    """Or runs that go side by side would take each other's files for their own tests'."""
    if tempfile.gettempdir() == _TEMPORARY:  # unless the project has chosen one
        tempfile.tempdir = tempfile.mkdtemp(prefix=_OF_A_RUN)


def _mount_points() -> set[str]:
    """A sandbox shows the copy and the tools at their own paths, which may be under /tmp."""
    with contextlib.suppress(OSError), _open("/proc/self/mountinfo", errors="replace") as table:
        return {line.split()[4].replace("\\040", " ") for line in table}
    return set()


def _content(path: str, size: int) -> str:
    with contextlib.suppress(OSError), _open(path, "rb") as file:
        if size <= _MOST_BYTES:
            return hashlib.blake2b(file.read(), digest_size=8).hexdigest()
    return unique()


def _connections() -> str | None:
    """How many this machine has opened; None if unknown, or if this process holds one open."""
    try:
        for name in os.listdir("/proc/self/fd"):
            with contextlib.suppress(OSError):
                if stat.S_ISSOCK(os.fstat(int(name)).st_mode):
                    return None
        with _open("/proc/net/snmp") as file:
            names, values = (line.split() for line in file if line.startswith("Tcp:"))
    except (OSError, ValueError):
        return None
    return values[names.index("ActiveOpens")]
