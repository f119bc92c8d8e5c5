"""The process behind `editgate warm`: it holds one gate, which answers checks and hooks."""

import base64
import json
import os
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path
from threading import Event, Lock, Thread
from typing import Any

from filelock import FileLock, Timeout

from editgate import __version__
from editgate.cli import formats
from editgate.cli.client import socket_path
from editgate.edits import MAX_EDIT_BYTES
from editgate.errors import EditgateError, PolicyError
from editgate.gate import Gate
from editgate.hooks.handler import handle
from editgate.policy.sandbox import SandboxSettings
from editgate.sandbox.environment import given_variables

_MOST_BYTES = 4 * MAX_EDIT_BYTES


class Daemon:
    def __init__(self, root: Path, options: dict[str, Any], idle: float) -> None:
        self._root, self._options, self._idle = root, options, idle
        self._policy = self._policy_bytes()
        self._gate = Gate(root, **options, progress=self._tell_all)
        self._clients: dict[socket.socket, Lock] = {}
        self._used = time.monotonic()
        self._stopping = Event()

    def serve(self, listener: socket.socket) -> None:
        """Until it is told to stop, is idle for too long, or its repository is gone."""
        listener.settimeout(0.2)
        with self._gate:
            while not self._stopping.is_set() and self._gate.repo.state.exists():
                if not self._clients and time.monotonic() - self._used > self._idle:
                    break
                with suppress(TimeoutError):
                    client = listener.accept()[0]
                    self._clients[client] = Lock()
                    Thread(target=self._serve_client, args=(client,), daemon=True).start()

    def stop(self, *_: object) -> None:
        self._stopping.set()

    def _serve_client(self, client: socket.socket) -> None:
        gone = Event()

        def wait_for_hangup() -> None:
            with suppress(OSError):
                client.recv(1)
            gone.set()

        try:
            with client.makefile("rb") as lines:
                request = json.loads(lines.readline(_MOST_BYTES))
            Thread(target=wait_for_hangup, daemon=True).start()
            try:
                self._send(client, {"answer": self._answer(request, gone)})
            except EditgateError as error:
                self._send(client, {"error": str(error), "exit_code": error.exit_code})
        finally:
            del self._clients[client]
            self._used = time.monotonic()
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)
            client.close()

    def _answer(self, request: dict[str, Any], gone: Event) -> dict[str, Any] | None:
        door, arguments, options = request["door"], request["arguments"], request["options"]
        if request["root"] != str(self._root):
            return None
        if door == "stop":
            self.stop()
            return {"pid": os.getpid()}
        if request["program"] != [__version__, sys.prefix] or not self._suits(options):
            return None
        if not self._same_environment(request["environment"]):
            return None
        if door == "warm":
            return {"notes": self._gate.warm()} if options == self._options else None
        if door == "hook":
            return handle(self._gate, arguments)
        edit, form = arguments.pop("edit"), arguments.pop("form")
        edit = edit if edit is None else base64.b64decode(edit)
        verdict = self._gate.check(edit, **arguments, timeout=options["timeout"], cancel=gone)
        return formats.answer(verdict, form)

    def _suits(self, options: dict[str, Any]) -> bool:
        """A caller that names no interpreter takes this one. A policy is never taken unasked."""
        same_policy = options["policy"] == self._options["policy"]
        same_python = options["python"] in (None, self._options["python"])
        return same_python and same_policy and self._policy_bytes() == self._policy

    def _same_environment(self, theirs: dict[str, str]) -> bool:
        """A check must see the caller's time zone, locale and tools, as a cold one would."""
        sandbox = SandboxSettings()
        with suppress(PolicyError):  # the check itself will say so
            sandbox = self._gate.policy.sandbox
        return given_variables(sandbox, theirs) == given_variables(sandbox, os.environ)

    def _policy_bytes(self) -> bytes | None:
        path = self._options["policy"]
        return Path(path).read_bytes() if path and os.path.isfile(path) else None

    def _tell_all(self, message: str) -> None:
        for client in list(self._clients):
            self._send(client, {"progress": message})

    def _send(self, client: socket.socket, message: dict[str, Any]) -> None:
        with suppress(OSError, KeyError), self._clients[client]:
            client.sendall(json.dumps(message).encode() + b"\n")


def main(root: Path, options: dict[str, Any], idle: float) -> None:
    """Writes one line to stdout: empty once it listens, or else what went wrong."""
    path = socket_path(root)
    try:
        with (
            FileLock(path.with_suffix(".lock"), timeout=30),
            socket.socket(socket.AF_UNIX) as listener,
        ):
            daemon = Daemon(root, options, idle)
            signal.signal(signal.SIGTERM, daemon.stop)
            path.unlink(missing_ok=True)
            listener.bind(str(path))
            path.chmod(0o600)
            listener.listen()
            print(flush=True)
            try:
                daemon.serve(listener)
            finally:
                path.unlink()
    except Timeout:
        print("Another warm process holds this repository.", flush=True)
    except EditgateError as error:
        print(" ".join(str(error).split()), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), json.loads(sys.argv[2]), float(sys.argv[3]))
