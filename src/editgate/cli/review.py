"""`editgate review`: the changes that await a person."""

from typing import Any

import click

from editgate.cli import options
from editgate.cli.outcomes import print_diff, print_task, when
from editgate.cli.output import print_json, progress, say
from editgate.cli.render import print_verdict
from editgate.cli.tables import print_table
from editgate.errors import UsageError
from editgate.gate import Gate
from editgate.loop import review as reviews
from editgate.loop.record.task_record import store_of
from editgate.verdict import EXIT_CODES
from editgate.wording import headline, listed

_name = click.argument("name", metavar="ID")
_note = click.option("--note", default="", help="Your reason, for the record.")
_all = click.option("--all", "everything", is_flag=True, help="Settled reviews too.")


@click.group("review", invoke_without_command=True)
@_all
@options.gate_options
@options.json_option
@click.pass_context
def command(ctx: click.Context, /, **flags: Any) -> None:
    """List, show, approve and reject changes that await a person.

    An ID is a task's, or TASK.ATTEMPT. With no subcommand, the waiting reviews are listed.
    """
    if ctx.invoked_subcommand is None:
        ctx.invoke(list_, **flags)
    else:
        options.pass_down(ctx)


@command.command("list")
@_all
@options.gate_options
@options.json_option
def list_(everything: bool, as_json: bool, **flags: Any) -> None:
    """List the waiting reviews, oldest first."""
    with Gate(**flags) as gate:
        store = store_of(gate)
    found = [(r, store.get(r.task)) for r in store.reviews(None if everything else "pending")]
    if as_json:
        print_json([r.to_json() | {"instruction": task.instruction} for r, task in found])
    elif not found:
        click.echo("Nothing awaits review.")
    else:
        rows = (
            (r.id, when(r.created_at), r.state, listed(r.change.paths), headline(task.instruction))
            for r, task in found
        )
        print_table(("Id", "Since", "State", "Files", "Task"), rows, fold=False)


@command.command()
@_name
@options.gate_options
@options.json_option
def show(name: str, as_json: bool, **flags: Any) -> None:
    """Show a review: the task, its attempts, and the diff that approval would land."""
    with Gate(**flags) as gate:
        task, review = reviews.find(gate, name)
    if review is None:
        raise UsageError(f"{name} has no review. `editgate log {task.id}` shows the task.")
    if as_json:
        print_json(task.to_json() | review.to_json())
        return
    print_task(task)
    waiting = review.state == "pending"
    until = f" until {when(review.expires_at)}" if waiting and review.expires_at else ""
    click.secho(f"\nReview {review.id}: {review.state}{until}", bold=True)
    print_diff(review.change, task.attempts[review.attempt - 1].verdict)
    if waiting and review.kept:
        click.echo(f"\n  editgate review approve {review.id} --digest {review.kept.digest[:12]}")
    if waiting:
        click.echo(f"  editgate review reject {review.id}")


@command.command()
@_name
@click.option("--override", is_flag=True, help="Land a rejected change that awaits no review.")
@click.option("--here", is_flag=True, help="Land on this branch, though it was made on another.")
@click.option("--digest", metavar="HEX", help="Refuse unless the diff has this digest.")
@_note
@options.gate_options
@options.json_option
def approve(name: str, as_json: bool, **flags: Any) -> None:
    """Land a review's exact diff. If the tree has moved, it is merged and checked again first."""
    how = {key: flags.pop(key) for key in ("override", "here", "digest", "note")}
    with Gate(**flags) as gate, progress() as gate.progress:
        settled = reviews.approve(gate, name, **how)
    landed = settled.review.state == "approved"
    if as_json:
        more = {"review": settled.review.to_json(), "merged": settled.merged}
        print_json(settled.outcome.to_json() | more)
    elif landed:
        again = f" Your edits to {listed(settled.merged, 5)} were merged." * bool(settled.merged)
        again += " It was checked again first." * bool(settled.recheck)
        say(f"Approved, and landed: {listed(settled.review.change.paths, 5)}.{again}")
    elif settled.recheck:
        print_verdict(settled.recheck)
        click.echo(f"\n{settled.review.message} It now waits as {settled.review.id}.")
    raise SystemExit(0 if landed else EXIT_CODES["review"])


@command.command()
@_name
@_note
@options.gate_options
@options.json_option
def reject(name: str, note: str, as_json: bool, **flags: Any) -> None:
    """Close a review without landing its change."""
    with Gate(**flags) as gate:
        settled = reviews.reject(gate, name, note=note)
    task = settled.outcome
    if as_json:
        print_json(task.to_json() | {"review": settled.review.to_json()})
        return
    click.echo(f"Rejected {settled.review.id}.")
    if task.applied:
        click.echo(f"The agent's edits are in the working tree: `editgate undo {task.id}`.")
