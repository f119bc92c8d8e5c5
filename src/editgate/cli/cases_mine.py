"""`editgate cases mine`, `refresh`, `prove` and `verify`: the commands that run cases."""

from collections.abc import Callable
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import click

from editgate.agents import AgentSettings, open_model
from editgate.cases import sets
from editgate.cli.eval_options import FILE, choice_options, jobs_option, set_argument
from editgate.cli.options import base_url_option, gate_options, json_option, stacked
from editgate.cli.output import print_json, say
from editgate.cli.replaying import replaying
from editgate.cli.tables import print_table
from editgate.evals.mining import curate
from editgate.evals.mining import mine as mining
from editgate.evals.mining.mine import REASONS, Mined
from editgate.evals.running.home import home_for
from editgate.verdict import EXIT_CODES
from editgate.wording import counted

_COUNT = click.IntRange(min=1)
_GOES_ON = "What was found is saved. The same command goes on from here."
_repeats_option = click.option(
    "--repeats",
    type=click.IntRange(1, 100),
    default=2,
    show_default=True,
    help="How often a test must fail before and pass after.",
)


_mining_options = stacked(
    click.option("--rev", default="HEAD", metavar="REV", help="Where in history to start."),
    click.option("--max-commits", type=_COUNT, metavar="N", help="Merges are not counted."),
    click.option("--since", metavar="DATE", help="Such as 2026-03-01 or '6 months ago'."),
    click.option("--path", "paths", multiple=True, metavar="GLOB", help="Only changes here."),
    click.option("--max-lines", type=_COUNT, metavar="N", help="Leave out larger solutions."),
    click.option("--max-files", type=_COUNT, metavar="N", help="Leave out wider solutions."),
    click.option("--untested", is_flag=True, help="Keep commits that change no test, too."),
    _repeats_option,
    click.option("--model", metavar="PROVIDER:ID", help="A model to rewrite instructions."),
    base_url_option,
    jobs_option,
    gate_options,
    json_option,
)


@click.command()
@click.option("--out", type=FILE, required=True, help="The set to merge the cases into.")
@_mining_options
def mine(out: Path, as_json: bool, **options: Any) -> None:
    """Make proven cases from the repository's history."""
    _report(_mined(out, **options)[0], out, as_json)


@click.command()
@set_argument
@_mining_options
def refresh(path: Path, as_json: bool, **options: Any) -> None:
    """Add cases from new commits, and archive those whose code is gone."""
    newest = curate.newest_date(sets.read_set(path))
    if not options["max_commits"]:
        options["since"] = options["since"] or newest
    mined, archived = _mined(path, archive=True, **options)
    _report(mined, path, as_json, archived)


def _mined(
    out: Path,
    model: str | None,
    base_url: str | None,
    jobs: int | None,
    archive: bool = False,
    **flags: Any,
) -> tuple[Mined, list[str]]:
    wanted = {field.name: flags.pop(field.name) for field in fields(mining.MineSettings)}
    settings, ask = mining.MineSettings(**wanted), _asker(model, base_url)
    with replaying(hint=_GOES_ON, **flags) as (replayer, show):
        mined = mining.mine(replayer, out, settings, jobs=jobs, ask=ask, progress=show)
        return mined, curate.archive_gone(out, replayer.repo.tree(settings.rev)) if archive else []


def _asker(model: str | None, base_url: str | None) -> Callable[[str], str] | None:
    if not model and not base_url:
        return None
    agent = open_model(AgentSettings(model, base_url))
    return lambda prompt: "" if (reply := agent.complete(prompt)).cut_off else reply.text


def _report(mined: Mined, out: Path, as_json: bool, archived: list[str] | None = None) -> None:
    if as_json:
        counts = {"commits": mined.commits, "merges": mined.merges, "cases": len(mined.cases)}
        drops = {"dropped": mined.reasons, "drops": [asdict(drop) for drop in mined.drops]}
        more = {} if archived is None else {"archived": archived}
        print_json({"out": str(out), **counts, "known": len(mined.known), **drops, **more})
    else:
        walked = f"{counted(mined.commits, 'commit')} and {counted(mined.merges, 'merge')}"
        known = f", which had {len(mined.known)} of them already" if mined.known else ""
        say(f"{walked}: added {counted(len(mined.cases), 'case')} to {out}{known}.")
        rows = [[str(n), reason, REASONS[reason]] for reason, n in mined.reasons.items() if n]
        if rows:
            print_table(["Dropped", "Reason", "The commit"], rows)
        for reason in ("fails-after", "error"):
            for drop in [drop for drop in mined.drops if drop.reason == reason][:3]:
                say(f"{drop.commit[:12]} {reason}: {drop.detail[:300]}")
        if archived is not None:
            say(f"Archived, as their code is gone: {', '.join(archived) or 'none'}.")
    # With nothing proven, these two point at the environment rather than at the commits.
    troubled = mined.reasons["error"] or mined.reasons["fails-after"]
    if troubled and not mined.cases and not mined.known:
        raise SystemExit(EXIT_CODES["error"])


@click.command()
@set_argument
@choice_options
@_repeats_option
@jobs_option
@gate_options
@json_option
def prove(
    path: Path,
    ids: tuple[str, ...],
    tags: tuple[str, ...],
    repeats: int,
    jobs: int | None,
    repo: Path,
    as_json: bool,
    **flags: Any,
) -> None:
    """Run cases to find their failing and passing tests, as mining does."""
    cases = [case for case in sets.select(sets.read_set(path), ids, tags) if case.tested]
    with replaying(home_for(repo, cases), **flags) as (replayer, show):
        unproven = curate.prove_set(replayer, path, cases, repeats, jobs=jobs, progress=show)
    if as_json:
        print_json({"proven": len(cases) - len(unproven), "unproven": unproven})
    else:
        for name, why in unproven.items():
            say(f"{name}: {why}")
        say(f"Proved {len(cases) - len(unproven)} of {counted(len(cases), 'case')} with tests.")
    if unproven:
        raise SystemExit(EXIT_CODES["rejected"])


@click.command()
@set_argument
@choice_options
@jobs_option
@gate_options
@json_option
def verify(
    path: Path,
    ids: tuple[str, ...],
    tags: tuple[str, ...],
    jobs: int | None,
    repo: Path,
    as_json: bool,
    **flags: Any,
) -> None:
    """Check that references pass, doing nothing fails, and no prompt holds its answer."""
    cases = sets.select(sets.read_set(path), ids, tags)
    with replaying(home_for(repo, cases), **flags) as (replayer, show):
        checked = curate.verify(replayer, cases, jobs=jobs, progress=show)
    bad = [one for one in checked if one.problems or one.error]
    if as_json:
        sound = len(cases) - len(bad)
        print_json({"cases": len(cases), "sound": sound, "unsound": [asdict(one) for one in bad]})
    else:
        for one in bad:
            say(f"{one.case}: {'; '.join(one.problems) or f'could not check: {one.error}'}")
        say(f"{len(cases) - len(bad)} of {counted(len(cases), 'case')} are sound.")
    if bad:
        raise SystemExit(EXIT_CODES["rejected" if any(one.problems for one in bad) else "error"])
