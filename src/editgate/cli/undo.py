"""`editgate undo`: take a task's changes out of the working tree."""

from pathlib import Path

import click

from editgate.cli import options
from editgate.cli.output import print_json, say
from editgate.gate import Gate
from editgate.loop import undo
from editgate.loop.record.task_record import TaskRecord, store_of
from editgate.loop.review import whoami
from editgate.wording import headline, listed


@click.command("undo")
@click.argument("task", required=False)
@click.option("--redo", is_flag=True, help="Put back what an undo took out.")
@options.repo_option
@options.policy_option
@options.json_option
def command(task: str | None, redo: bool, repo: Path, policy: Path | None, as_json: bool) -> None:
    """Take back the changes of TASK, or of the latest task that left any.

    Nothing is written if one of its files has been edited since the task ended.
    """
    with Gate(repo, policy=policy) as gate:
        store = store_of(gate)
        record = TaskRecord(
            gate.repo, store.get(task) if task else undo.latest(gate.repo, store, redo), store
        )
        written = undo.redo(record) if redo else undo.undo(record, whoami())
    outcome = record.outcome
    if as_json:
        print_json({"task": outcome.id, "undone": not redo, "files": written.paths})
    elif not written:
        click.echo(f"Task {outcome.id} has nothing to {'redo' if redo else 'undo'} here.")
    else:
        done = f"{'Redid' if redo else 'Undid'} {outcome.id} ({headline(outcome.instruction)})"
        say(f"{done}: {listed(written.paths, 5)}")
        if not redo:
            say(outcome.message)
            click.echo(f"`editgate undo --redo {outcome.id}` puts it back.")
