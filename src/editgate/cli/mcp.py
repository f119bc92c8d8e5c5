"""`editgate mcp`."""

import base64
import json
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from threading import Event
from typing import Any

import click

from editgate.cli import client
from editgate.cli.launch import start_unasked
from editgate.cli.options import gate_options
from editgate.errors import EditgateError, UsageError
from editgate.gate import Gate


@click.command()
@gate_options
def command(repo: Path, **options: Any) -> None:
    """Offer the check as an MCP tool, on stdin and stdout."""
    if find_spec("mcp") is None:
        raise UsageError("This needs the MCP SDK: install editgate with its extra `mcp`.")
    from editgate.hooks.mcp import server_for

    def keep_warm() -> None:
        with suppress(EditgateError):  # a check will say what is wrong
            if gate.policy.hooks.warm:
                start_unasked(gate.repo, options)

    def judge(edit: str | None, cancel: Event, **request: Any) -> dict[str, Any]:
        encoded = edit and base64.b64encode(edit.encode(errors="surrogatepass")).decode()
        arguments = request | {"edit": encoded, "form": "json"}
        if answer := client.ask(repo, "check", arguments, options, given_up=cancel.is_set):
            return dict(json.loads(answer["text"]))
        verdict = gate.check(edit, **request, cancel=cancel)
        keep_warm()  # it may have ended for lack of use
        return verdict.to_json()

    with Gate(repo, **options) as gate:
        keep_warm()
        server_for(judge).run()
