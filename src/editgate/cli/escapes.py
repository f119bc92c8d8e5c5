"""`editgate backtest --escapes`."""

from pathlib import Path
from typing import Any

import click

from editgate.cases import sets
from editgate.cli.output import plain, print_json, progress, say
from editgate.cli.tables import print_table
from editgate.errors import CheckError
from editgate.evals.escapes.finding import Escape, find_escapes
from editgate.evals.escapes.scoring import Scores, score, with_every_rule_heard
from editgate.evals.escapes.traps import trap
from editgate.evals.mining import history
from editgate.evals.mining.prove import Unproven
from editgate.evals.replay import Replayer
from editgate.gate import Gate
from editgate.wording import counted


def report_escapes(
    flags: dict[str, Any],
    rev: str,
    most: int,
    most_sound: int,
    cases: Path | None,
    as_json: bool,
    **settings: Any,
) -> None:
    policy, blocking = with_every_rule_heard(flags["policy"])
    heard: dict[str, Any] = flags | {"policy": policy}
    with progress() as show, Gate(**heard) as gate:
        gate.warm(wait=False, mapped=False)
        escapes = find_escapes(gate, rev, most, None, show)
        known = {commit.id for escape in escapes for commit in (escape.commit, escape.fix)}
        line = history.main_line(gate.repo, rev, most)
        sound = [commit for commit in line if commit.parents and commit.id not in known]
        scores = score(gate, blocking, escapes, sound[:most_sound], None, show, **settings)
    if cases:
        _add_cases(flags, escapes, cases)
    if as_json:
        print_json(scores.to_json())
    else:
        _print(scores)


def _add_cases(flags: dict[str, Any], escapes: list[Escape], out: Path) -> None:
    made = []
    with Replayer(**flags) as replayer:
        for escape in escapes:
            try:
                made.append(trap(replayer, escape))
            except (Unproven, CheckError) as error:
                say(f"{escape.commit.id[:8]} gives no case: {error}", err=True)
    sets.merge(out, made)
    say(f"{counted(len(made), 'case')} in {out}.", err=True)


def _print(scores: Scores) -> None:
    for row in scores.escapes:
        assert row.escape
        click.secho(f"{row.commit.id[:8]} {plain(row.commit.subject)}", bold=True)
        how = f"broke {row.escape.test}, until" if row.escape.test else "was reverted by"
        say(f"    {how} {row.escape.fix.id[:8]} {row.escape.fix.subject}")
        verbs = {"stopped by": row.stopped_by, "pointed at by": row.pointed_at_by}
        caught = [f"{verb} {', '.join(rules)}" for verb, rules in verbs.items() if rules]
        unjudged = row.error and f"could not be checked: {row.error.splitlines()[0]}"
        say(f"    {'; '.join(caught) or unjudged or 'caught by nothing'}")
    errors = sum(bool(row.error) for row in (*scores.escapes, *scores.sound))
    counts = counted(len(scores.escapes), "escape"), counted(len(scores.sound), "sound commit")
    click.echo(
        "\n{} and {}".format(*counts) + f", of which {errors} could not be checked" * bool(errors)
    )
    rows = (
        (s.rule, *map(str, (s.stopped, s.pointed_at, s.held_up, s.warned)), f"{s.seconds:.1f} s")
        for s in map(scores.of, scores.rules)
    )
    print_table(("Rule", "Stopped", "Pointed at", "Sound, held up", "Sound, warned", "Time"), rows)
