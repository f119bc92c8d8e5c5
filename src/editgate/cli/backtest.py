"""`editgate backtest`."""

from pathlib import Path
from typing import Any

import click

from editgate.cli.options import allow_option, count_option, gate_options, json_option
from editgate.cli.output import plain, print_json, progress
from editgate.cli.render import COLOURS
from editgate.depths import DEPTHS, Depth
from editgate.errors import UsageError
from editgate.evals.backtest import Backtest, Replayed, backtest
from editgate.gate import Gate
from editgate.wording import counted

_FINDINGS_SHOWN = 3


@click.command("backtest")
@count_option(
    "--max-commits", 50, "How many commits of the main line to replay, or to search for fixes."
)
@click.option("--rev", default="HEAD", metavar="REV", help="The newest commit to replay.")
@click.option("--depth", type=click.Choice(DEPTHS[1:]), default="full", help="How much to check.")
@click.option(
    "--escapes", is_flag=True, help="Find the bugs that got in, and score each rule on them."
)
@count_option("--max-sound", 20, "With --escapes: how many other commits to hold each rule to.")
@click.option(
    "--cases",
    type=click.Path(path_type=Path),
    metavar="SET",
    help="With --escapes: add each to this eval set, as a case.",
)
@allow_option
@gate_options
@json_option
def command(
    max_commits: int,
    rev: str,
    depth: Depth,
    allow: tuple[str, ...],
    escapes: bool,
    max_sound: int,
    cases: Path | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Replay past commits through today's policy, and list what it would have blocked."""
    with Gate(**flags) as today:
        flags["policy"] = today.policy
    if escapes:
        from editgate.cli.escapes import report_escapes

        report_escapes(flags, rev, max_commits, max_sound, cases, as_json, depth=depth, allow=allow)
        return
    if cases:
        raise UsageError("--cases goes with --escapes.")
    with progress() as show:
        done: list[Replayed] = []

        def judged(row: Replayed) -> None:
            done.append(row)
            _print_row(row, to_stderr=as_json)

        def under_way(what: str) -> None:
            show(f"Commit {len(done) + 1} of at most {max_commits}: {what}")

        with Gate(**flags, progress=under_way) as gate:
            result = backtest(gate, max_commits, rev=rev, depth=depth, allow=allow, judged=judged)
    if as_json:
        print_json(result.to_json())
    else:
        _print_summary(result)


def _print_row(row: Replayed, to_stderr: bool) -> None:
    verdict = row.verdict
    if verdict.accepted:
        return
    status = click.style(verdict.status.ljust(8), fg=COLOURS[verdict.status])
    click.echo(f"{row.commit[:8]} {status} {plain(row.subject)}", err=to_stderr)
    reasons = [
        f"{f.code}: {f'{f.path}: ' if f.path and f.path not in f.message else ''}{f.message}"
        + (f" ({f.rule})" if f.rule else "")
        for f in verdict.findings
    ] + [f"{run.name}: {run.summary}" for run in verdict.checks if run.status == "error"]
    for reason in reasons[:_FINDINGS_SHOWN]:
        click.echo(f"    {plain(reason.splitlines()[0])}", err=to_stderr)
    if len(reasons) > _FINDINGS_SHOWN:
        click.echo(f"    and {len(reasons) - _FINDINGS_SHOWN} more", err=to_stderr)


def _print_summary(result: Backtest) -> None:
    if result.block_rate:
        click.echo()
    click.secho(
        f"{counted(len(result.commits), 'commit')}: {result.count('accepted')} accepted,"
        f" {result.count('rejected')} rejected, {result.count('review')} to review,"
        f" {result.count('error')} not checked. {result.block_rate:.0%} would have been held up.",
        bold=True,
    )
    for reason, count in result.reasons.most_common():
        click.echo(f"{count:5} {plain(reason)}")
    if old := sum(row.verdict.old_failures > 0 for row in result.commits):
        click.echo(f"{old} had old failures or lint findings, which were not held against them.")
