"""`editgate store`: export and prune the record of tasks."""

import sys
import time
from pathlib import Path

import click
from pydantic import TypeAdapter, ValidationError

from editgate.cli import options
from editgate.cli.output import print_result
from editgate.errors import UsageError
from editgate.files import replacing
from editgate.gate import Gate
from editgate.loop.record import bases
from editgate.loop.record.task_record import store_of
from editgate.policy.fields import Duration
from editgate.store.export import export as exported_lines
from editgate.wording import counted


def _duration(ctx: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    try:
        return None if text is None else TypeAdapter[float](Duration).validate_python(text)
    except ValidationError:
        raise click.BadParameter("write a duration such as 24h or 90d") from None


@click.group("store")
def command() -> None:
    """Export or prune the record of tasks."""


@command.command()
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), help="A file, in place of stdout."
)
@click.option("--last", metavar="DURATION", callback=_duration, help="Only recent tasks, as 30d.")
@options.repo_option
@options.policy_option
def export(out: Path | None, last: float | None, repo: Path, policy: Path | None) -> None:
    """Write every task as a line of JSON, with its attempts, changes and reviews."""
    with Gate(repo, policy=policy) as gate:
        lines = exported_lines(store_of(gate), since=time.time() - last if last else 0)
    if out is None:
        sys.stdout.writelines(lines)
        return
    if not out.parent.is_dir():
        raise UsageError(f"There is no folder {out.parent}.")
    with replacing(out) as file:
        count = sum(bool(file.write(line.encode())) for line in lines)
    click.echo(f"Wrote {counted(count, 'task')} to {out}.", err=True)


@command.command()
@click.option(
    "--older-than", metavar="DURATION", callback=_duration, help="In place of `store.keep`."
)
@click.option("--dry-run", is_flag=True, help="Only count.")
@options.repo_option
@options.policy_option
@options.json_option
def prune(
    older_than: float | None, dry_run: bool, repo: Path, policy: Path | None, as_json: bool
) -> None:
    """Forget old tasks. Those that await review stay."""
    with Gate(repo, policy=policy) as gate:
        store = store_of(gate)
    if not (seconds := older_than or store.settings.keep):
        raise UsageError("Say how old: give --older-than 90d, or set store.keep in the policy.")
    count = store.prune(seconds, dry_run)
    if not dry_run:
        bases.trim(gate.repo.state, store)
    text = f"{'Would forget' if dry_run else 'Forgot'} {counted(count, 'task')}."
    print_result(as_json, {"tasks": count, "dry_run": dry_run}, text)
