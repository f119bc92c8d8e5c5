"""editgate warm"""

from pathlib import Path
from typing import Any

import click

from editgate.cli import client, launch
from editgate.cli.options import gate_options, json_option
from editgate.cli.output import print_result, progress
from editgate.errors import CheckError


@click.command("warm")
@gate_options
@click.option("--stop", is_flag=True, help="End the warm process.")
@click.option(
    "--idle",
    type=click.FloatRange(min=0, min_open=True),
    default=launch.IDLE_SECONDS,
    metavar="SECONDS",
    help="End it after so long without a check (1800).",
)
@json_option
def command(repo: Path, stop: bool, idle: float, as_json: bool, **options: Any) -> None:
    """Keep the tests loaded and mapped, so that checks and hooks answer quickly."""
    from editgate.gate import Gate

    with Gate(repo, **options) as gate:  # bad settings are reported from here
        repository, root = gate.repo, gate.repo.root
    if stop:
        notes, said = [], "Stopped." if launch.stop_daemon(root) else "No warm process was running."
    else:
        with progress() as show:
            answer = client.ask(root, "warm", {}, options, show)
            if answer is None:
                launch.stop_daemon(root)  # one with other settings
                launch.start(repository, options, idle)
                answer = client.ask(root, "warm", {}, options, show)
        if answer is None:
            raise CheckError(f"The warm process died. {launch.log_file(repository)} may say why.")
        notes, said = answer["notes"], "Ready. Checks and hooks on this repository now use it."
    print_result(as_json, {"warm": not stop, "notes": notes}, "\n".join([said, *notes]))
