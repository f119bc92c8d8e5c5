"""An eval report, in the forms that the flags ask for."""

from pathlib import Path

import click

from editgate.cli.output import say
from editgate.cli.tables import print_table
from editgate.evals.reporting.report import Report, advice
from editgate.files import write_whole


def deliver(report: Report, as_json: bool, html: Path | None, markdown: str | None) -> None:
    """Write the files that were asked for, and print the report unless stdout has another use."""
    if html:
        write_whole(html, report.html())
    if markdown == "-":
        say(report.markdown().rstrip(), err=as_json)
    elif markdown:
        write_whole(Path(markdown), report.markdown())
    if as_json or markdown == "-":
        return
    for table in report.tables:
        print_table(table.head, table.rows, table.title)
        click.echo()
    for comparison in report.comparisons:
        say(advice(comparison))
