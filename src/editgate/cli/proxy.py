"""editgate proxy"""

import os
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from editgate.cli.options import gate_options, server_options
from editgate.errors import UsageError
from editgate.proxy import Proxy
from editgate.proxy.app import ANTHROPIC_URL, OPENAI_URL
from editgate.proxy.telemetry import export_spans
from editgate.server.access import TOKEN_VARIABLE
from editgate.server.listener import Server


@click.command("proxy")
@gate_options
@server_options(8642)
@click.option(
    "--anthropic-url",
    metavar="ORIGIN",
    help="Where Messages requests go, in place of Anthropic's own API.",
)
@click.option(
    "--openai-url",
    metavar="ORIGIN",
    help="Where Chat Completions and Responses requests go, in place of OpenAI's own API.",
)
@click.option(
    "--add-repo",
    "named",
    multiple=True,
    metavar="NAME=DIR",
    help="A repository to serve under /repos/NAME. The root then serves only a given --repo.",
)
@click.pass_context
def command(
    ctx: click.Context,
    /,
    repo: Path,
    port: int,
    host: str,
    anthropic_url: str | None,
    openai_url: str | None,
    named: tuple[str, ...],
    hosts: tuple[str, ...],
    **flags: Any,
) -> None:
    """Gate an agent by standing in for its model's API.

    Set the agent's base URL to the address that this prints.
    """
    repos = _repos(named)
    at_root = not repos or ctx.get_parameter_source("repo") is not ParameterSource.DEFAULT
    token = os.environ.get(TOKEN_VARIABLE) or None
    with Server(host, port, has_token=bool(token)) as server:
        proxy = Proxy(
            repo if at_root else None,
            repos=repos,
            anthropic_url=anthropic_url or ANTHROPIC_URL,
            openai_url=openai_url or OPENAI_URL,
            token=token,
            hosts=[host, *hosts],
            **flags,
        )
        click.echo(f"editgate proxy is listening on {server.url}", err=True)
        origin = f"{server.url}/token/${TOKEN_VARIABLE}" if token else server.url
        for url in [origin] * at_root + [f"{origin}/repos/{name}" for name in repos]:
            click.echo(f"  ANTHROPIC_BASE_URL={url}  OPENAI_BASE_URL={url}/v1", err=True)
        export_spans()
        server.run(proxy)


def _repos(named: tuple[str, ...]) -> dict[str, Path]:
    repos: dict[str, Path] = {}
    for item in named:
        name, _, folder = item.partition("=")
        if not folder or name in repos:
            raise UsageError(f"Give each --add-repo as NAME=DIR, with a name of its own: {item}")
        repos[name] = Path(folder).expanduser()
    return repos
