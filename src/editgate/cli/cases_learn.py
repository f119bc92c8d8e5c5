"""`editgate cases learn`."""

import shlex
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from editgate.cli.eval_options import FILE, days_option, jobs_option, start_of
from editgate.cli.options import gate_options, json_option
from editgate.cli.output import print_json, say
from editgate.cli.replaying import replaying
from editgate.cli.tables import print_table
from editgate.verdict import EXIT_CODES
from editgate.wording import counted, headline

if TYPE_CHECKING:
    from editgate.evals.learn.outcomes import Learned

_GOES_ON = "What was learned is saved. The same command goes on from here."
_SHOWN = 30


@click.command()
@click.option("--out", type=FILE, required=True, help="The set to merge the cases into.")
@days_option
@jobs_option
@gate_options
@json_option
def learn(out: Path, days: int | None, jobs: int | None, as_json: bool, **flags: Any) -> None:
    """Make candidate cases from tasks that were rescued, settled by a person, or never solved."""
    from editgate.evals.learn import outcomes  # here, since it loads SQLAlchemy

    with replaying(hint=_GOES_ON, **flags) as (replayer, show):
        learned = outcomes.learn(replayer, out, since=start_of(days), jobs=jobs, progress=show)
    if as_json:
        print_json(_to_json(learned, out))
    else:
        _print(learned, out)
    if "error" in learned.reasons and not learned.cases:
        raise SystemExit(EXIT_CODES["error"])


def _to_json(learned: "Learned", out: Path) -> dict[str, Any]:
    return {
        "out": str(out),
        "cases": len(learned.cases),
        "added": [case.id for case in learned.cases],
        "open": [case.id for case in learned.cases if not case.ground_truth],
        "known": len(learned.known),
        "reasons": learned.reasons,
        "dropped": [asdict(drop) for drop in learned.drops],
        "reverted": [case.id for case in learned.reverted],
        "mistakes": [mistake.to_json() for mistake in learned.mistakes],
    }


def _print(learned: "Learned", out: Path) -> None:
    from editgate.evals.learn.outcomes import REASONS

    rows = [
        [
            case.id,
            case.metadata.tags[0] if case.metadata.tags else "",
            str(len(case.fail_to_pass)),
            headline(case.instruction, 80),
        ]
        for case in learned.cases[-_SHOWN:]
    ]
    if rows:
        print_table(["Case", "How", "Tests turned green", "Task"], rows)
    for drop in learned.drops[-_SHOWN:]:
        detail = headline(drop.detail, 200)
        why = REASONS.get(drop.reason, drop.reason)
        say(f"Left out: {drop.task} {why}{f' ({detail})' if detail else ''}.")
    for case in learned.reverted:
        fate = "is still approved: archive it?" if case.status == "approved" else "is archived."
        say(f"The change of case {case.id} was reverted. The case {fate}")
    if kinds := Counter(mistake.kind for mistake in learned.mistakes):
        listed = ", ".join(counted(count, kind) for kind, count in sorted(kinds.items()))
        say(f"The gate's own mistakes on record: {listed}.")
    counts = f"{len(learned.known)} known, {len(learned.drops)} left out"
    say(f"{counted(len(learned.cases), 'new case')} in {out} ({counts}).")
    if any(case.status == "candidate" for case in learned.cases):
        path = shlex.quote(str(out))
        say(f"Read each with `editgate cases show {path} CASE`, then approve or archive it.")
    elif not (learned.cases or learned.known or learned.drops):
        say("No task has yet been rescued, settled by a person or left unsolved.")
