"""`editgate mcp`."""

from importlib.util import find_spec
from typing import Any

import click

from editgate.cli.options import gate_options
from editgate.errors import UsageError
from editgate.gate import Gate


@click.command()
@gate_options
def command(**flags: Any) -> None:
    """Offer the check as an MCP tool, on stdin and stdout."""
    if find_spec("mcp") is None:
        raise UsageError("This needs the MCP SDK: install editgate with its extra `mcp`.")
    from editgate.hooks.mcp import server_for

    with Gate(**flags) as gate:
        server_for(gate).run()
