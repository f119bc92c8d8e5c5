"""Runs a command beside the policy's services, each new for this one run."""

import json
import os
import socket
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from editgate.errors import CheckError
from editgate.policy.services import Service
from editgate.sandbox import serve
from editgate.sandbox.base import Command, Completed, Sandbox, View

# It will not run as root, and must not answer before its database is there.
_POSTGRES = """set -e
PATH=$PATH:$(ls -d /usr/lib/postgresql/*/bin /usr/pgsql-*/bin 2>/dev/null | tail -n 1)
[ "$(id -u)" != 0 ] || as='unshare --user'
data=$(mktemp -d)/data
$as initdb --no-sync --auth=trust --encoding=UTF8 --username={user} "$data"
echo 'CREATE DATABASE "{database}"' | $as postgres --single -F -D "$data" template1
exec $as postgres -F -D "$data" -h 127.0.0.1 -p {port} -c unix_socket_directories="""
_COMMANDS = {
    "postgres": _POSTGRES,
    "redis": 'cd "$(mktemp -d)" && exec redis-server --bind 127.0.0.1 --port {port} --save ""',
}


def run_beside(
    services: Sequence[Service], sandbox: Sandbox, view: View, command: Command, *, network: bool
) -> Completed:
    if sandbox.name == "docker":
        raise CheckError("`services` do not work in Docker. Start them in the check's command.")
    plan: list[list[object]] = []
    with ExitStack() as stack:
        for one in services:
            if not one.forward:
                script = one.run or _COMMANDS[one.use or ""].format(
                    **vars(one) | {"port": one.address}
                )
                plan.append([one.address, script])
            elif sandbox.mounts and not network:  # it has a loopback of its own
                name = f"port-{one.forward}"
                listener = stack.enter_context(_listening(view.scratch, name))
                stack.callback(listener.shutdown, socket.SHUT_RDWR)
                serve.relay(listener, partial(socket.create_connection, ("127.0.0.1", one.forward)))
                plan.append([one.forward, None, str(sandbox.places(view).scratch / name)])
        python = os.path.realpath(sys.executable)
        argv = [python, "-I", "-S", serve.__file__, json.dumps(plan), *command.argv]
        tools = (*view.tools, Path(sys.base_prefix), Path(serve.__file__))
        ports = tuple(one.address for one in services)
        done = sandbox.run(replace(view, tools=tools, ports=ports), replace(command, argv=argv))
    if done.code == serve.FAILED and done.output.startswith("The service on port"):
        raise CheckError(done.output.strip())
    return done


def _listening(folder: Path, name: str) -> socket.socket:
    """By way of the open folder, since a socket's path may be only about 100 bytes long."""
    (folder / name).unlink(missing_ok=True)
    listener, opened = socket.socket(socket.AF_UNIX), os.open(folder, os.O_RDONLY)
    try:
        listener.bind(f"/proc/self/fd/{opened}/{name}")
    finally:
        os.close(opened)
    listener.listen()
    return listener
