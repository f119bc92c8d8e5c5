"""`editgate undo`: take a task's changes out of the working tree."""

import shlex
from typing import Any

import click

from editgate.cli import options
from editgate.cli.outcomes import print_diff
from editgate.cli.output import print_json, say
from editgate.gate import Gate
from editgate.loop import undo
from editgate.loop.record.task_record import TaskRecord, store_of
from editgate.loop.review import whoami
from editgate.wording import headline, listed


@click.command("undo")
@click.argument("task", required=False)
@click.option("--redo", is_flag=True, help="Put back what an undo took out.")
@click.option("--file", "files", multiple=True, metavar="PATH", help="Only this file.")
@click.option("--dry-run", is_flag=True, help="Show what would be written, and write nothing.")
@options.repo_option
@options.policy_option
@options.json_option
def command(
    task: str | None, redo: bool, files: tuple[str, ...], dry_run: bool, as_json: bool, **flags: Any
) -> None:
    """Take back the changes of TASK, or of the latest task that left any.

    Only the agent's own lines go. Nothing is written if one of them has been edited since.
    """
    with Gate(**flags) as gate:
        store = store_of(gate)
        record = TaskRecord(
            gate.repo, store.get(task) if task else undo.latest(gate.repo, store, redo), store
        )
        written = (
            undo.redo(record, files, dry_run=dry_run)
            if redo
            else undo.undo(record, whoami(), files, dry_run=dry_run)
        )
    outcome = record.outcome
    if as_json:
        print_json({"task": outcome.id, "undone": not (redo or dry_run), "files": written.paths})
    elif not written:
        click.echo(f"Task {outcome.id} has nothing to {'redo' if redo else 'undo'} here.")
    elif dry_run:
        print_diff(written)
    else:
        print_diff(written)
        done = f"{'Redid' if redo else 'Undid'} {outcome.id} ({headline(outcome.instruction)})"
        say(f"{done}: {listed(written.paths, 5)}")
        if not redo:
            say(outcome.message)
            again = shlex.join([outcome.id, *(word for path in files for word in ("--file", path))])
            say(f"`editgate undo --redo {again}` puts it back.")
