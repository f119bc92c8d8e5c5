"""Starting and ending the warm process. It holds a lock file for as long as it lives."""

import fcntl
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from editgate.cli import client
from editgate.errors import CheckError
from editgate.workspace import Repository

IDLE_SECONDS = 1800
_STOP_SECONDS = 20


def start(repo: Repository, options: dict[str, Any], idle: float) -> None:
    """Returns once it listens."""
    if not (daemon := _spawn(repo, options, idle, unasked=False)):
        raise CheckError("Another warm process holds this repository.")
    assert daemon.stdout
    with daemon.stdout:
        if problem := daemon.stdout.readline().decode(errors="replace").strip():
            raise CheckError(problem)


def start_unasked(repo: Repository, options: dict[str, Any]) -> None:
    """Returns at once. The caller's own work goes on whether or not it starts."""
    if os.environ.get("EDITGATE_WARM") != "off":
        with suppress(OSError):
            _spawn(repo, options, IDLE_SECONDS, unasked=True)


def stop_daemon(root: Path) -> bool:
    """Returns once it has gone, and says whether there was one. It may be only just starting."""
    pid, deadline = None, time.monotonic() + _STOP_SECONDS
    while time.monotonic() < deadline:
        pid = pid or (client.ask(root, "stop", {}) or {}).get("pid")
        with _lock_file(root) as lock:
            if _take(lock):
                return pid is not None
        time.sleep(0.02)
    if pid:
        os.kill(pid, signal.SIGKILL)
    return pid is not None


def log_file(repo: Repository) -> Path:
    return repo.own_state / "warm.log"


def _spawn(
    repo: Repository, options: dict[str, Any], idle: float, *, unasked: bool
) -> subprocess.Popen[bytes] | None:
    """None if there is one already. The lock is handed on, so many callers start only one."""
    with _lock_file(repo.root) as lock:
        if not _take(lock):
            return None
        settings = {"options": client.gate_settings(options), "idle": idle, "unasked": unasked}
        program = [sys.executable, "-P", "-m", "editgate.cli.daemon"]
        repo.own_state.mkdir(exist_ok=True)
        with log_file(repo).open("wb") as errors:
            daemon = subprocess.Popen(
                [*program, repo.root, json.dumps(settings)],
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=errors if unasked else subprocess.PIPE,
                stderr=errors,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )
    daemon.returncode = 0  # it is meant to outlive this process
    return daemon


def _lock_file(root: Path) -> BinaryIO:
    return client.socket_path(root).with_suffix(".lock").open("ab")


def _take(lock: BinaryIO) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
