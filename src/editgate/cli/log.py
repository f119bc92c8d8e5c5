"""`editgate log`: what agents have tried, and how it ended."""

from typing import Any

import click

from editgate.cli import options
from editgate.cli.outcomes import print_task, when
from editgate.cli.output import print_json
from editgate.cli.tables import print_table
from editgate.gate import Gate
from editgate.loop.record.task_record import store_of
from editgate.wording import dollars, headline

_STATUSES = ("accepted", "rejected", "review", "error", "open")


@click.command("log")
@click.argument("task", required=False)
@click.option("-n", "--limit", type=click.IntRange(min=0), default=50, help="0 for all tasks.")
@click.option("--status", type=click.Choice(_STATUSES), help="Only tasks that stand so.")
@click.option("--door", metavar="NAME", help="Only tasks from run, library, proxy or hook.")
@click.option("--full", is_flag=True, help="With TASK, show prompts and raw replies too.")
@options.repo_option
@options.policy_option
@options.json_option
def command(
    task: str | None,
    limit: int,
    status: str | None,
    door: str | None,
    full: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """List recent tasks, newest first, or show one TASK with its attempts."""
    with Gate(**flags) as gate:
        store = store_of(gate)
    if task:
        outcomes = [store.get(task)]
    else:
        equal = {name: value for name, value in (("status", status), ("door", door)) if value}
        outcomes = list(store.outcomes(limit=limit or None, with_changes=as_json, equal=equal))

    if as_json:
        print_json([outcome.to_json() for outcome in outcomes])
    elif task:
        print_task(outcomes[0], full)
    elif not outcomes:
        click.echo("No such tasks." if status or door else "No tasks yet.")
    else:
        rows = (
            (
                *(o.id, when(o.started_at), o.status, "undone" if o.undone_at else o.reason),
                *(str(len(o.attempts)), o.door, "" if o.cost is None else dollars(o.cost)),
                headline(o.instruction),
            )
            for o in outcomes
        )
        head = ("Id", "Started", "Status", "Reason", "Attempts", "Door", "Cost", "Task")
        print_table(head, rows, fold=False)
