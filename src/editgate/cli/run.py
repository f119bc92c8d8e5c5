"""`editgate run`: give a task to an agent, and retry until an edit passes."""

import signal
import sys
from contextlib import ExitStack
from functools import partial
from threading import current_thread, main_thread
from typing import Any

import click

from editgate.agents import AgentSettings, Turn, open_agent
from editgate.cli import options
from editgate.cli.options import agent_options
from editgate.cli.outcomes import print_diff, print_ending
from editgate.cli.output import plain, print_json, progress
from editgate.cli.render import print_verdict
from editgate.gate import Gate
from editgate.loop import Decision, Task, run
from editgate.loop.driver import MOST_INSTRUCTION, checked_instruction, repository_paths


@click.command("run")
@click.argument("instruction", metavar="TASK")
@agent_options
@click.option("--file", "files", multiple=True, metavar="PATH", help="A file to show the agent.")
@options.must_pass_option
@options.allow_option
@click.option(
    "--max-tokens", type=click.IntRange(min=1), metavar="N", help="The longest reply of a model."
)
@click.option("--no-tools", is_flag=True, help="Offer the model no tools. Small ones do better so.")
@options.gate_options
@options.json_option
@click.pass_context
def command(
    ctx: click.Context,
    /,
    instruction: str,
    model: str | None,
    base_url: str | None,
    agent_command: str | None,
    files: tuple[str, ...],
    must_pass: tuple[str, ...],
    allow: tuple[str, ...],
    max_tokens: int | None,
    no_tools: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Have an agent do TASK, and land its change once it passes.

    A rejected edit goes back with feedback, then up the policy's ladder. With `-` as TASK, the
    task is read from stdin.
    """
    settings = AgentSettings(
        model, base_url, agent_command, max_tokens=max_tokens, tools=not no_tools
    )
    if instruction == "-":
        instruction = sys.stdin.buffer.read(4 * MOST_INSTRUCTION).decode("utf-8-sig", "replace")
    checked_instruction(instruction)
    # As with Ctrl-C, so that the agent's copy is removed and the task is closed.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if current_thread() is main_thread() and signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
            ctx.call_on_close(partial(signal.signal, number, signal.SIG_DFL))

    with Gate(**flags) as gate:
        named = repository_paths(gate.repo, files)
        agent = open_agent(settings)
        task = Task(
            gate,
            instruction,
            files=named,
            must_pass=must_pass,
            allow=allow,
            door="run",
            model=model,
        )
        spinner = ExitStack()

        def on_turn(turn: Turn) -> None:
            name = plain(task.model or "the command")
            click.secho(f"Attempt {turn.attempt}: asking {name}", bold=True, err=as_json)
            gate.progress = spinner.enter_context(progress())
            gate.progress("Waiting for the agent")

        def on_decision(decision: Decision) -> None:
            spinner.close()
            if not as_json:
                print_diff(decision.verdict.change, decision.verdict)
                print_verdict(decision.verdict)
                click.echo()

        with spinner:
            outcome = run(task, agent, settings=settings, on_turn=on_turn, on_decision=on_decision)

    if as_json:
        print_json(outcome.to_json())
    else:
        print_ending(outcome)
        if outcome.status == "review":
            click.echo(f"See it with `editgate review show {outcome.id}`.")
    ctx.exit(outcome.exit_code)
