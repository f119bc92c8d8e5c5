"""editgate check"""

import base64
import os
from pathlib import Path
from typing import Any, BinaryIO

import click

from editgate.cli import client
from editgate.cli.options import allow_option, gate_options, json_option, must_pass_option
from editgate.cli.output import progress
from editgate.depths import DEPTHS
from editgate.edits import MAX_EDIT_BYTES
from editgate.errors import UsageError


@click.command("check")
@click.argument("edit_file", type=click.File("rb"), required=False)
@gate_options
@click.option("--base", metavar="REV", help="What the result is compared with.")
@click.option("--depth", type=click.Choice(DEPTHS), default="full", help="How much to check.")
@must_pass_option
@allow_option
@click.option("--instruction", default="", metavar="TEXT", help="What the change is meant to do.")
@click.option("--apply", is_flag=True, help="Write the edit if it passes.")
@click.option("--file", metavar="PATH", help="The file that a bare code block is meant for.")
@click.option("--staged", is_flag=True, help="Judge what `git commit` would record.")
@click.option(
    "--format", "form", type=click.Choice(["sarif", "junit", "github"]), help="Print for CI."
)
@json_option
def command(
    edit_file: BinaryIO | None,
    repo: Path,
    staged: bool,
    form: str | None,
    as_json: bool,
    **request: Any,
) -> None:
    """Judge an edit (a file, or - for stdin), or else the working tree against HEAD."""
    if edit_file and staged:
        raise UsageError("--staged judges the index, so it takes no edit.")
    if request["apply"] and not edit_file:
        raise UsageError("--apply needs an edit: name its file, or - for stdin.")
    if form and as_json:
        raise UsageError("Choose one of --format and --json.")
    edit = edit_file.read(MAX_EDIT_BYTES + 1) if edit_file else None
    options = {name: request.pop(name) for name in ("policy", "python", "timeout")}
    form = form or ("json" if as_json else "text")
    with progress() as show:
        encoded = edit if edit is None else base64.b64encode(edit).decode()
        arguments = request | {"edit": encoded, "form": form}
        answer = None if staged else client.ask(repo, "check", arguments, options, show)
        if answer is None:
            from editgate.cli import formats
            from editgate.gate import Gate

            with Gate(repo, **options, progress=show) as gate:
                if staged:
                    # During `git commit -a`, a hook is given another index than the usual one.
                    request["tree"] = gate.repo.staged(os.environ.get("GIT_INDEX_FILE"))
                answer = formats.answer(gate.check(edit, **request), form)
    click.echo(answer["text"])
    raise SystemExit(answer["exit_code"])
