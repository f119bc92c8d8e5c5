"""`editgate hook`: the handler that agents call, and its installation."""

import json
import os
import shlex
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from editgate.cli.client import ask
from editgate.cli.options import gate_options, pass_down, repo_option
from editgate.cli.output import say
from editgate.edits import MAX_EDIT_BYTES
from editgate.errors import EditgateError, UsageError
from editgate.hooks.events import Event, Json, policy_text
from editgate.hooks.places import concerned

_MAX_EVENT_BYTES = 2 * MAX_EDIT_BYTES
_ALIASES = {"claude-code": "claude", "gemini-cli": "gemini"}

_agent = click.argument(
    "agent",
    type=click.Choice(["claude", "codex", "gemini", "cursor", "opencode", *_ALIASES]),
    metavar="claude|codex|gemini|cursor|opencode",
    default="claude",
    callback=lambda _ctx, _param, name: _ALIASES.get(name, name),
)
_user = click.option("--user", is_flag=True, help="In your own settings, for every repository.")


@click.group(invoke_without_command=True)
@gate_options
@click.option("--commands", is_flag=True, help="The agent also calls before and after commands.")
@click.pass_context
def command(ctx: click.Context, /, repo: Path, commands: bool, **options: Any) -> None:
    """Check an agent's edits from its own hooks.

    With no command, this is the hook: it reads an agent's event on stdin and prints the answer.
    """
    if ctx.invoked_subcommand:
        pass_down(ctx)
        return
    if sys.stdin.isatty():
        raise UsageError("An agent calls this. To set one up, run `editgate hook install AGENT`.")
    data = (ctx.obj or b"") + sys.stdin.buffer.read(_MAX_EVENT_BYTES + 1)
    event, roots = read_call(ctx, data, os.getcwd(), os.environ)
    if answer := _joined([_answer(event, root, options) for root in roots]) or event.allow():
        click.echo(json.dumps(answer))


def read_call(
    ctx: click.Context, data: bytes, folder: str, environment: Mapping[str, str]
) -> tuple[Event, list[Path]]:
    """The event of a hook that was started in `folder`, and the working trees that it is for."""
    event, repo = _parsed(data), Path(folder, ctx.params["repo"])
    if ctx.params["commands"]:
        event = Event(event.data | {"tells_of_commands": True})
    event = Event(event.data | {"cwd": os.path.abspath(Path(folder, event.cwd or repo))})
    named = ctx.get_parameter_source("repo") is not click.core.ParameterSource.DEFAULT
    roots, prompt = ([repo], event.prompt) if named else concerned(event, environment)
    policy = ctx.params["policy"]
    roots = [root for root in roots if event.runs_a_command or event.may_matter(root, policy)]
    return Event(event.data | {"prompt": prompt}), roots


def _joined(answers: list[Json]) -> Json:
    """One refusal is enough. Notices add up."""
    refusal = next((one for one in answers if one.keys() - {"systemMessage"}), {})
    notices = "\n".join(one["systemMessage"] for one in answers if "systemMessage" in one)
    return refusal or ({"systemMessage": notices} if notices else {})


def _parsed(data: bytes) -> Event:
    if len(data) > _MAX_EVENT_BYTES:
        raise UsageError(f"The hook's event is over the limit of {_MAX_EVENT_BYTES >> 20} MiB.")
    try:
        event = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The hook's event on stdin is not JSON: {error}.") from None
    if not isinstance(event, dict) or "hook_event_name" not in event:
        raise UsageError("The hook's event on stdin has no `hook_event_name`.")
    return Event(event)


def _answer(event: Event, root: Path, options: dict[str, Any]) -> Json:
    judged = event.may_matter(root, options["policy"])
    try:
        if (answer := ask(root, "hook", event.data, options)) is not None:
            return answer
        from editgate.cli.launch import start_unasked

        if not judged:
            from editgate.hooks.watching import watch
            from editgate.workspace import Repository

            with Repository(root) as repository:
                watch(repository, event)
                if b"warm" not in policy_text(root, options["policy"]):  # else a check decides
                    start_unasked(repository, options)
            return {}
        from editgate.gate import Gate
        from editgate.hooks.handler import handle

        with Gate(root, **options) as gate:
            answer = handle(gate, event.data)
            with suppress(EditgateError, OSError):  # the answer has said so
                if gate.policy.hooks.warm:
                    start_unasked(gate.repo, options)
            return answer
    except (EditgateError, OSError) as error:
        # Before its first commit a repository has no base, and no policy to ask for a block.
        return event.failure(str(error), lenient=not judged or "has no commits" in str(error))


@command.command()
@_agent
@_user
@gate_options
@click.option(
    "--command",
    "program",
    metavar="CMD",
    help="How the agent is to start editgate, such as `uv run editgate`. Left out: by its path.",
)
def install(agent: str, user: bool, repo: Path, program: str | None, **options: Any) -> None:
    """Set up an agent to call the hook. Its other settings are kept."""
    from editgate.gate import Gate
    from editgate.hooks import install as settings
    from editgate.policy import Policy
    from editgate.policy.load import load_policy

    root, policy = None, load_policy(options["policy"]) if options["policy"] else Policy()
    if not user:
        with Gate(repo, **options) as gate:
            root, policy = gate.repo.root, gate.policy
    try:
        argv = [
            *(shlex.split(program) if program else settings.own_program()),
            "hook",
            "--commands",
        ]
    except ValueError as error:
        raise UsageError(f"Cannot read --command: {error}.") from None
    for name, value in options.items():
        if value:  # the agent may call from any folder
            is_path = isinstance(value, Path) or os.sep in str(value)
            argv += [f"--{name}", os.path.abspath(value) if is_path else str(value)]
    path = settings.settings_path(agent, root)
    strict = policy.on_error == "block" and policy.mode == "enforce"
    settings.install(agent, path, argv, [tool.name for tool in policy.tools], strict=strict)
    say(f"Added the hook to {path}. It takes effect in the agent's next session.")
    if note := settings.AGENTS[agent].note:
        click.echo(note)


@command.command()
@_agent
@_user
@repo_option
def uninstall(agent: str, user: bool, repo: Path) -> None:
    """Take the hook out of an agent's settings."""
    from editgate.hooks import install as settings
    from editgate.workspace import Repository

    root = None
    if not user:
        with Repository(repo) as repository:
            root = repository.root
    path = settings.settings_path(agent, root)
    removed = settings.uninstall(agent, path)
    say(f"Removed the hook from {path}." if removed else f"No hook is in {path}.")
