"""editgate doctor"""

import textwrap
from dataclasses import asdict
from typing import Any

import click

from editgate.cli.options import gate_options, json_option
from editgate.cli.output import plain, print_json, progress
from editgate.errors import CheckError
from editgate.gate import Gate
from editgate.onboarding.doctor import diagnose

_MARKS = {"ok": ("✓", "green"), "warning": ("!", "yellow"), "problem": ("✗", "red")}


@click.command("doctor")
@gate_options
@json_option
def command(as_json: bool, **flags: Any) -> None:
    """Run each check on the working tree, and say how to fix what is missing.

    If a test fails or skips, the committed tests run once more outside the sandbox, as they would
    from your shell, to show whether the sandbox is the cause.
    """
    with progress() as show, Gate(**flags, progress=show) as gate:
        diagnoses = list(diagnose(gate, policy_given=flags["policy"] is not None))
    problems = sum(diagnosis.status == "problem" for diagnosis in diagnoses)
    if as_json:
        items = [asdict(diagnosis) for diagnosis in diagnoses]
        print_json({"status": "error" if problems else "ok", "items": items})
    else:
        width = max(len(diagnosis.name) for diagnosis in diagnoses)
        for diagnosis in diagnoses:
            mark, colour = _MARKS[diagnosis.status]
            first, _, rest = plain(diagnosis.message).partition("\n")
            time = click.style(f"{diagnosis.seconds:6.2f} s", dim=True)
            name = plain(diagnosis.name).ljust(width)
            click.echo(f"{click.style(mark, fg=colour)} {name} {time}  {first}")
            if rest:
                click.echo(textwrap.indent(rest, "    "))
        ending = f"{problems} to fix before every change can be checked." if problems else "Ready."
        click.secho(f"\n{ending}", bold=True)
    raise SystemExit(CheckError.exit_code if problems else 0)
