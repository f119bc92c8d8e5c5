"""editgate clean"""

from pathlib import Path

import click

from editgate.cli.launch import stop_daemon
from editgate.cli.options import json_option, repo_option
from editgate.cli.output import print_result


@click.command("clean")
@repo_option
@click.option(
    "--snapshots",
    is_flag=True,
    help="Also forget snapshots of the working tree. Tasks under way lose their base.",
)
@json_option
def command(repo: Path, snapshots: bool, as_json: bool) -> None:
    """End the warm process, and clear copies and caches. Outcomes and eval runs stay."""
    from editgate.workspace import Repository, storage

    with Repository(repo) as repository:
        stop_daemon(repository.root)
        freed, busy = storage.clear(repository, snapshots=snapshots)
    kept = f" {busy} in use by other checks stayed." if busy else ""
    text = f"Cleared {freed / 2**20:.1f} MiB of copies and caches.{kept}"
    print_result(as_json, {"freed_bytes": freed, "copies_in_use": busy}, text)
