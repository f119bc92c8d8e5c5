"""`editgate dashboard`."""

import os
import threading
from pathlib import Path
from typing import Any

import click

from editgate.cli.options import gate_options, server_options
from editgate.gate import Gate
from editgate.server.access import TOKEN_VARIABLE
from editgate.server.listener import Server
from editgate.web import dashboard
from editgate.web.overview import catch_up


@click.command("dashboard")
@gate_options
@server_options(8643)
@click.option(
    "--set",
    "sets",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    multiple=True,
    metavar="FILE",
    help="An eval set to show, besides those that are found in the repository.",
)
def command(
    port: int, host: str, hosts: tuple[str, ...], sets: tuple[Path, ...], **flags: Any
) -> None:
    """Serve the pages: figures, tasks, the review queue, cases and eval runs."""
    token = os.environ.get(TOKEN_VARIABLE) or None
    with Gate(**flags) as gate, Server(host, port, has_token=bool(token)) as server:
        app = dashboard(gate, sets=sets, token=token, hosts=[host, *hosts])
        click.echo(f"editgate dashboard is at {server.url}", err=True)
        if token:
            click.echo(f"Sign in with the token in {TOKEN_VARIABLE}.", err=True)
        threading.Thread(target=catch_up, args=[gate], daemon=True).start()
        server.run(app)
