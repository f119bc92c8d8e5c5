"""Tasks, attempts and diffs, for a person at a terminal."""

import re
import time

import click

from editgate.change import Change
from editgate.cli.output import plain, say
from editgate.cli.render import COLOURS
from editgate.store import Attempt, Outcome, Spend
from editgate.verdict import Verdict
from editgate.wording import counted, dollars, listed

_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def print_diff(change: Change, verdict: Verdict | None = None) -> None:
    """With a verdict on this change, the added lines that no test ran say so."""
    for file in change:
        untested, number = verdict.untested(file.path) if verdict else (), 0
        for line in plain(file.diff()).split("\n")[:-1]:
            header = not number and not line.startswith("@@")
            if hunk := re.match(r"@@ -\S+ \+(\d+)", line):
                number = max(int(hunk[1]), 1)
            click.secho(
                line, fg=None if header else _DIFF_COLOURS.get(line[:1]), dim=header, nl=False
            )
            marked = not header and line.startswith("+") and line[1:].strip() and number in untested
            click.secho("  ◂ untested" if marked else "", fg="yellow")
            number += not header and line.startswith(("+", " "))


def print_ending(outcome: Outcome) -> None:
    notes = [
        counted(len(outcome.attempts), "attempt"),
        *_spent(outcome.spend),
        f"task {outcome.id}",
    ]
    status = click.style(outcome.status, fg=COLOURS.get(outcome.status), bold=True)
    click.echo(f"{status}: {', '.join(notes)}")
    if outcome.message:
        say(outcome.message)
    if outcome.applied:
        click.echo(f"In the working tree: {plain(listed(outcome.change.paths, 5))}")
    elif outcome.undone_at:
        click.echo(f"Undone at {when(outcome.undone_at)}.")
    elif outcome.writer == "editgate":
        click.echo("Nothing was written.")


def print_task(outcome: Outcome, full: bool = False) -> None:
    about = [when(outcome.started_at), outcome.door, outcome.model]
    click.secho(f"Task {outcome.id}", bold=True, nl=False)
    click.secho(f"  {plain(', '.join(filter(None, about)))}", dim=True)
    click.echo(plain(outcome.instruction.strip()) + "\n")
    for attempt in outcome.attempts:
        _print_attempt(attempt, full)
    for one in outcome.decisions:
        say(f"{when(one.at)}: {one.person} {one.state} attempt {one.attempt}. {one.note}".strip())
    print_ending(outcome)


def _print_attempt(attempt: Attempt, full: bool) -> None:
    status = "unchecked" if attempt.verdict.unchecked else attempt.status
    notes = [attempt.kind, attempt.model, *_spent(attempt.spend), f"then {attempt.action}"]
    click.secho(f"Attempt {attempt.number}: {status}", fg=COLOURS[attempt.status], nl=False)
    click.secho(f"  {plain(', '.join(filter(None, notes)))}", dim=True)
    for title, text in (("Prompt", attempt.prompt), ("Reply", attempt.reply)):
        if full and text:
            click.secho(f"{title}:", bold=True)
            say(text)
    print_diff(attempt.change, attempt.verdict)
    click.echo(plain(attempt.verdict.feedback) + "\n")


def _spent(spend: Spend) -> list[str]:
    if not spend.tokens:
        return []
    hidden = f" ({spend.hidden_tokens:,} hidden)" if spend.hidden_tokens else ""
    cost = "cost unknown" if spend.cost is None else dollars(spend.cost)
    return [f"{spend.tokens:,} tokens{hidden}", cost]


def when(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(at))
