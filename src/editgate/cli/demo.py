"""`editgate demo`: a scripted agent meets the real gate."""

import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import click

from editgate.cli import options
from editgate.cli.outcomes import print_diff, print_ending
from editgate.cli.output import plain, print_json
from editgate.cli.render import print_verdict
from editgate.demo import bill
from editgate.errors import UsageError
from editgate.gate import Gate
from editgate.loop import Decision, Turn, run
from editgate.sandbox import allow_process

_PAUSE = 1.5
_REAL = "The repository, the checks and the verdicts are real."


@click.command("demo")
@click.option(
    "--keep",
    "--repo",
    "keep",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Make the demo's repository in this new folder, and keep it.",
)
@click.option("--fast", is_flag=True, help="Do not pause between attempts.")
@click.option(
    "--dashboard", is_flag=True, help="Run a dozen tasks and an eval, then serve the dashboard."
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="N",
    help="The dashboard's port. Left out: a free one.",
)
@options.json_option
def command(keep: Path | None, fast: bool, dashboard: bool, port: int, as_json: bool) -> None:
    """Watch a scripted agent meet the real gate. It needs no key, network or Docker."""
    if dashboard and as_json:
        raise UsageError("--dashboard serves pages, so it does not go with --json.")
    if port and not dashboard:
        raise UsageError("--port goes with --dashboard.")
    allow_process()  # all that the demo runs is editgate's own code
    with ExitStack() as stack:
        root = keep or Path(stack.enter_context(tempfile.TemporaryDirectory()), "shop")
        if dashboard:
            _serve(root, port)
        else:
            raise SystemExit(_watch(root, bool(keep), fast, as_json))


def _serve(root: Path, port: int) -> None:
    from editgate.demo import shop
    from editgate.server.listener import Server
    from editgate.web import dashboard

    with Server(port=port) as server:
        shop.create(root)
        click.secho("editgate demo", bold=True)
        click.echo(f"The agents are scripted. {_REAL}\n")
        with Gate(root, python=sys.executable) as gate:
            gate.warm(wait=False, mapped=False)
            shop.fill(gate, sys.executable, click.echo)
            app = dashboard(gate)
            click.echo(f"\nThe dashboard is at {server.url}  (Ctrl-C stops it)")
            server.run(app)


def _watch(root: Path, keep: bool, fast: bool, as_json: bool) -> int:
    def say(text: str = "", **style: bool) -> None:
        click.secho(text, err=as_json, bold=style.get("bold"), dim=style.get("dim"))

    def pause() -> None:
        time.sleep(_PAUSE if sys.stdout.isatty() and not fast else 0)

    def on_turn(turn: Turn) -> None:
        pause()
        title = bill.SCRIPT[turn.attempt - 1].title
        say(f"\n── Attempt {turn.attempt}: {title} ".ljust(79, "─"), bold=True)

    def on_decision(decision: Decision) -> None:
        if not as_json:
            print_diff(decision.verdict.change)
            say()
            pause()
            print_verdict(decision.verdict)
        if decision.action == "retry":
            say("That feedback goes back to the agent. The repository is untouched.", dim=True)

    bill.create(root)
    say("editgate demo", bold=True)
    say(f"The agent is scripted. {_REAL}\n")
    say(f"Task:      {bill.INSTRUCTION}\nMust pass: {bill.MUST_PASS}")
    with Gate(root, python=sys.executable) as gate:
        outcome = run(bill.task(gate), bill.agent, on_turn=on_turn, on_decision=on_decision)

    if as_json:
        print_json(outcome.to_json())
        return outcome.exit_code
    say("\n" + "─" * 78, bold=True)
    print_ending(outcome)
    if keep:
        say(plain(f"\nThe repository is in {root}. Try `editgate log` or `editgate undo` there."))
    say("\n`editgate demo --dashboard` shows a dozen such tasks in the dashboard.")
    say("Next, in a repository of your own: `editgate init`, then `editgate check`.")
    return outcome.exit_code
