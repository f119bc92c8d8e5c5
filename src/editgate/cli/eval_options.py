"""Flags that the `cases`, `eval` and `rules` commands share."""

import time
from pathlib import Path

import click

from editgate.cli.options import stacked
from editgate.sandbox import allow_process

FILE = click.Path(dir_okay=False, path_type=Path)

set_argument = click.argument("path", metavar="SET", type=FILE)
jobs_option = click.option(
    "--jobs", "-j", type=click.IntRange(1, 256), metavar="N", help="How many to work on at once."
)
days_option = click.option(
    "--days", type=click.IntRange(1, 100_000), metavar="N", help="Only tasks of the last N days."
)
allow_process_option = click.option(
    "--allow-process",
    is_flag=True,
    expose_value=False,
    callback=lambda _context, _option, given: allow_process() if given else None,
    help="Where no sandbox works, run generated code without one.",
)
choice_options = stacked(
    click.option("--id", "ids", multiple=True, metavar="CASE", help="Only this case."),
    click.option("--tag", "tags", multiple=True, metavar="TAG", help="Only cases with this tag."),
)
report_options = stacked(
    click.option("--html", type=FILE, help="Write a self-contained HTML report."),
    click.option(
        "--markdown",
        type=click.Path(dir_okay=False, allow_dash=True),
        help="Write Markdown; - prints it.",
    ),
)


def start_of(days: int | None) -> float:
    """The time from which `--days` counts."""
    return time.time() - days * 86400 if days else 0
