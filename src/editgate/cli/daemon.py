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

import click

from editgate import __version__
from editgate.cli import formats, hook
from editgate.cli.client import socket_path
from editgate.edits import MAX_EDIT_BYTES
from editgate.errors import EditgateError, PolicyError
from editgate.garbage import collect_rarely
from editgate.gate import Gate
from editgate.hooks.events import Event as HookEvent
from editgate.hooks.handler import handle
from editgate.hooks.watching import watch
from editgate.policy.sandbox import SandboxSettings
from editgate.sandbox.environment import given_variables

_MOST_BYTES = 4 * MAX_EDIT_BYTES
_NICENESS = 10
_OWN_VARIABLES = ("EDITGATE_DATABASE", "EDITGATE_SANDBOX")


class Daemon:
    def __init__(self, root: Path, options: dict[str, Any], idle: float) -> None:
        self._root, self._options, self._idle = root, options, idle
        self._policy = self._policy_bytes()
        self._gate = Gate(root, **options, progress=self._tell_all)
        self._clients: dict[socket.socket, Lock] = {}
        self._used = time.monotonic()
        self._stopping = Event()

    def serve(self, listener: socket.socket, *, unasked: bool) -> None:
        """Until it is told to stop, is idle for too long, or its repository is gone."""
        listener.settimeout(0.2)
        repo = self._gate.repo
        state = os.open(repo.state, os.O_RDONLY)  # held, so that no new folder can pass for it

        def is_there() -> bool:
            with suppress(OSError):
                same = os.path.samestat(os.fstat(state), repo.state.stat())
                return same and (repo.git_dir / "HEAD").exists() and repo.root.is_dir()
            return False

        with self._gate:
            if unasked:
                Thread(target=self._warm_quietly, daemon=True).start()
            while not self._stopping.is_set() and is_there():
                if not self._clients and time.monotonic() - self._used > self._idle:
                    break
                with suppress(TimeoutError):
                    client = listener.accept()[0]
                    self._clients[client] = Lock()
                    Thread(target=self._serve_client, args=(client,), daemon=True).start()

    def _warm_quietly(self) -> None:
        """On Linux only this thread and what it starts give way, so answers stay quick."""
        os.nice(_NICENESS)
        with suppress(EditgateError, OSError):  # the first check will say what is wrong
            self._gate.warm(wait=False)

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
                if (answer := self._answer(request, gone)) is not None:
                    self._used = time.monotonic()  # one that suits nobody must come to an end
                self._send(client, {"answer": answer})
            except EditgateError as error:
                self._send(client, {"error": str(error), "exit_code": error.exit_code})
        finally:
            del self._clients[client]
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)
            client.close()

    def _answer(self, request: dict[str, Any], gone: Event) -> dict[str, Any] | None:
        door, arguments = request["door"], request["arguments"]
        if request["root"] != str(self._root):
            return None
        if door == "stop":
            self.stop()
            return {"pid": os.getpid()}
        if request["program"] != [__version__, sys.prefix]:
            return None
        if door == "relay":
            return self._relayed(request["environment"], **arguments)
        options = request["options"]
        if door == "hook":
            return self._hook(HookEvent(arguments), options, request["environment"])
        if not (self._suits(options) and self._same_environment(request["environment"])):
            return None
        if door == "warm":
            return {"notes": self._gate.warm()} if options == self._options else None
        edit, form = arguments.pop("edit"), arguments.pop("form")
        edit = edit if edit is None else base64.b64decode(edit)
        verdict = self._gate.check(edit, **arguments, timeout=options["timeout"], cancel=gone)
        return formats.answer(verdict, form)

    def _relayed(
        self, environment: dict[str, str], flags: list[str], event: str, folder: str
    ) -> dict[str, Any] | None:
        """A hook's call just as it was made. None leaves it to the hook's own process."""
        try:
            ctx = hook.command.make_context("hook", flags)
        except click.ClickException:
            return None
        policy = ctx.params["policy"] = ctx.params["policy"] and Path(folder, ctx.params["policy"])
        read, roots = hook.read_call(ctx, event.encode("latin-1"), folder, environment)
        if roots != [self._root]:
            return None if roots else read.allow()
        return self._hook(read, ctx.params | {"policy": policy and str(policy)}, environment)

    def _hook(
        self, event: HookEvent, options: dict[str, Any], environment: dict[str, str]
    ) -> dict[str, Any] | None:
        if not event.may_matter(self._root, options["policy"] and Path(options["policy"])):
            try:
                watch(self._gate.repo, event)  # no setting bears on this
            except (EditgateError, OSError):
                return None
            return {}
        suits = self._suits(options) and options["timeout"] == self._options["timeout"]
        if not (suits and self._same_environment(environment)):
            return None
        return handle(self._gate, event.data)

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
        ours = os.environ
        same_own = all(theirs.get(name) == ours.get(name) for name in _OWN_VARIABLES)
        return same_own and given_variables(sandbox, theirs) == given_variables(sandbox, ours)

    def _policy_bytes(self) -> bytes | None:
        path = self._options["policy"]
        return Path(path).read_bytes() if path and os.path.isfile(path) else None

    def _tell_all(self, message: str) -> None:
        for client in list(self._clients):
            self._send(client, {"progress": message})

    def _send(self, client: socket.socket, message: dict[str, Any]) -> None:
        with suppress(OSError, KeyError), self._clients[client]:
            client.sendall(json.dumps(message).encode() + b"\n")


def main(root: Path, options: dict[str, Any], idle: float, unasked: bool) -> None:
    """Writes one line to stdout: empty once it listens, or else what went wrong."""
    path = socket_path(root)
    try:
        with socket.socket(socket.AF_UNIX) as listener:
            daemon = Daemon(root, options, idle)
            signal.signal(signal.SIGTERM, daemon.stop)
            path.unlink(missing_ok=True)
            listener.bind(str(path))
            path.chmod(0o600)
            listener.listen()
            print(flush=True)
            try:
                daemon.serve(listener, unasked=unasked)
            finally:
                path.unlink()
    except EditgateError as error:
        print(" ".join(str(error).split()), flush=True)


if __name__ == "__main__":
    collect_rarely()
    main(Path(sys.argv[1]), **json.loads(sys.argv[2]))
