"""Flags that several commands share."""

import difflib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, get_args

import click

F = TypeVar("F", bound=Callable[..., Any])


def _remember_json(ctx: click.Context, _: click.Parameter, value: bool) -> bool:
    ctx.meta["json"] = value
    return value


def _codes(_context: click.Context, _: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    """A team's own rule may have any code, so one that looks misspelt is not refused."""
    codes = tuple(code.strip() for some in given for code in some.split(","))
    if codes:
        from editgate.policy.criteria import IntegrityCode

        known = get_args(IntegrityCode)
        for code in (code for code in codes if code not in known):
            for near in difflib.get_close_matches(code, known, n=1, cutoff=0.8):
                click.echo(f"--allow {code!r} is no built-in code. Did you mean {near}?", err=True)
    return codes


repo_option = click.option(
    "--repo",
    type=click.Path(path_type=Path),
    default=".",
    metavar="DIR",
    help="The repository, or any folder in it.",
)
json_option = click.option(
    "--json", "as_json", is_flag=True, callback=_remember_json, help="Print one JSON document."
)
must_pass_option = click.option(
    "--must-pass", multiple=True, metavar="TEST", help="A test that the change has to turn green."
)
allow_option = click.option(
    "--allow",
    multiple=True,
    metavar="CODE",
    callback=_codes,
    help="A kind of review finding to allow, such as expectations-changed.",
)
policy_option = click.option(
    "--policy",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A policy to use in place of the base's editgate.yaml.",
)
_python = click.option("--python", metavar="PATH", help="The project's interpreter.")
_timeout = click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    metavar="SECONDS",
    help="The longest that one test run may take.",
)
_model = click.option(
    "--model", metavar="PROVIDER:ID", help="A model: anthropic:ID, or openai:ID for any compatible."
)
base_url_option = click.option(
    "--base-url", metavar="URL", help="The server, as the provider's SDK would be given it."
)
_command = click.option(
    "--command",
    "agent_command",
    metavar="CMD",
    help="A shell command that gets the prompt on stdin, and prints an edit or edits its folder.",
)


def pass_down(ctx: click.Context) -> None:
    """Make a group's flags mean the same before its subcommand as after it."""
    given = {name: value for name, value in ctx.params.items() if value is not None}
    ctx.default_map = {str(ctx.invoked_subcommand): given}


def count_option(name: str, default: int, about: str) -> Callable[[F], F]:
    positive = click.IntRange(min=1)
    return click.option(
        name, type=positive, default=default, show_default=True, metavar="N", help=about
    )


def stacked(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """Several flags as one decorator, in the order of their help."""

    def add(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return add


# The arguments of `Gate`: a command takes them as `**flags` and passes them on.
gate_options = stacked(repo_option, policy_option, _python, _timeout)
# The first fields of `AgentSettings`.
agent_options = stacked(_model, base_url_option, _command)


def server_options(default_port: int) -> Callable[[F], F]:
    """Adds `port`, `host` and `hosts`."""
    port = click.option(
        "--port",
        type=click.IntRange(0, 65535),
        default=default_port,
        show_default=True,
        metavar="N",
        help="The port to listen on; 0 takes a free one.",
    )
    host = click.option(
        "--host",
        default="127.0.0.1",
        show_default=True,
        metavar="ADDRESS",
        help="The address to listen on. Any but loopback needs a token in EDITGATE_TOKEN.",
    )
    hosts = click.option(
        "--allow-host", "hosts", multiple=True, metavar="NAME", help="A name that it may be called."
    )
    return stacked(port, host, hosts)
