"""A script that starts services inside the sandbox, and then runs one command beside them.

Usage: serve.py SERVICES PROGRAM [ARGUMENT]...

SERVICES is JSON: a list of [port, shell command] and [port, null, path of a socket to relay to].
The sandbox ends them all when the command does.
"""

import contextlib
import json
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable

FAILED = 125  # the exit code for a service that does not start
_PATIENCE = 60


def relay(listener: socket.socket, connect: Callable[[], socket.socket]) -> None:
    """Pass each connection on, in the background, until the listener is closed."""

    def pump(source: socket.socket, target: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_WR)

    def serve(near: socket.socket) -> None:
        with near, contextlib.suppress(OSError), connect() as far:
            back = threading.Thread(target=pump, args=(far, near), daemon=True)
            back.start()
            pump(near, far)
            back.join()

    def accept() -> None:
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=serve, args=(listener.accept()[0],), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()


def _answers(port: int) -> bool:
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        return True
    return False


def _unix(path: str) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(path)
    return connection


def _start(port: int, command: str) -> str:
    """Returns why it did not start, if it did not."""
    if _answers(port):
        return "Something else on this machine listens there. Stop it, or use `forward`."
    with tempfile.TemporaryFile() as log:
        server = subprocess.Popen(command, shell=True, stdout=log, stderr=log)
        deadline = time.monotonic() + _PATIENCE
        while server.poll() is None and time.monotonic() < deadline:
            if _answers(port):
                return ""
            time.sleep(0.02)
        log.seek(0)
        return log.read().decode(errors="replace")[-800:] or "It never listened."


def main(services: str, argv: list[str]) -> int:
    for port, command, *path in json.loads(services):
        if not command:
            relay(socket.create_server(("127.0.0.1", port)), lambda at=path[0]: _unix(at))  # type: ignore[misc]
        elif why := _start(port, command):
            print(f"The service on port {port} did not start. {why}")
            return FAILED
    try:
        code = subprocess.call(argv)
    except OSError:
        return 127
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
