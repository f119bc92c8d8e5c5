"""editgate warm"""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

import click

from editgate.cli import client
from editgate.cli.options import gate_options, json_option
from editgate.cli.output import print_result, progress
from editgate.errors import CheckError


@click.command("warm")
@gate_options
@click.option("--stop", is_flag=True, help="End the warm process.")
@click.option(
    "--idle",
    type=click.FloatRange(min=0, min_open=True),
    default=1800,
    metavar="SECONDS",
    help="End it after so long without a check (1800).",
)
@json_option
def command(repo: Path, stop: bool, idle: float, as_json: bool, **options: Any) -> None:
    """Keep the tests loaded and mapped, so that checks and hooks answer quickly."""
    from editgate.gate import Gate

    with Gate(repo, **options) as gate:  # bad settings are reported from here
        root, log = gate.repo.root, gate.repo.own_state / "warm.log"
    if stop:
        notes, said = [], "Stopped." if stop_daemon(root) else "No warm process was running."
    else:
        with progress() as show:
            answer = client.ask(root, "warm", {}, options, show)
            if answer is None:
                stop_daemon(root)  # one with other settings
                _start(root, options, idle, log)
                answer = client.ask(root, "warm", {}, options, show)
        if answer is None:
            raise CheckError(f"The warm process died. {log} may say why.")
        notes, said = answer["notes"], "Ready. Checks and hooks on this repository now use it."
    print_result(as_json, {"warm": not stop, "notes": notes}, "\n".join([said, *notes]))


def stop_daemon(root: Path) -> bool:
    """Returns once it has gone, and says whether there was one."""
    from filelock import FileLock, Timeout

    if answer := client.ask(root, "stop", {}):
        try:
            with FileLock(client.socket_path(root).with_suffix(".lock"), timeout=20):
                pass
        except Timeout:
            os.kill(answer["pid"], signal.SIGKILL)
    return answer is not None


def _start(root: Path, options: dict[str, Any], idle: float, log: Path) -> None:
    settings = json.dumps(client.gate_settings(options))
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("wb") as errors:
        daemon = subprocess.Popen(
            [sys.executable, "-P", "-m", "editgate.cli.daemon", root, settings, str(idle)],
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            start_new_session=True,
        )
    assert daemon.stdout
    with daemon.stdout:
        if problem := daemon.stdout.readline().decode(errors="replace").strip():
            raise CheckError(problem)
    daemon.returncode = 0  # it is meant to outlive this process
