"""`editgate cases mine`, `refresh`, `make`, `prove` and `verify`: the commands that run cases."""

from collections.abc import Callable
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import click

from editgate.agents import AgentSettings, open_model
from editgate.cases import sets
from editgate.cases.record import UNFAIR
from editgate.cli.eval_options import FILE, choice_options, jobs_option, set_argument
from editgate.cli.options import base_url_option, count_option, gate_options, json_option, stacked
from editgate.cli.output import print_json, say
from editgate.cli.replaying import replaying
from editgate.cli.tables import print_table
from editgate.errors import UsageError
from editgate.evals.mining import curate
from editgate.evals.mining import make as making
from editgate.evals.mining import mine as mining
from editgate.evals.mining.mine import REASONS, Mined
from editgate.evals.mining.pull_requests import PullRequests
from editgate.evals.running.home import home_for
from editgate.verdict import EXIT_CODES
from editgate.wording import counted, listed

_COUNT = click.IntRange(min=1)
_GOES_ON = "What was found is saved. The same command goes on from here."
_repeats_option = click.option(
    "--repeats",
    type=click.IntRange(1, 100),
    default=2,
    show_default=True,
    help="How often a test must fail before and pass after.",
)
_pull_requests_option = click.option(
    "--pull-requests",
    type=FILE,
    callback=lambda _context, _option, path: PullRequests.read(path),
    help="For instructions: what `gh pr list --json number,title,body,mergeCommit` writes.",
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
    _pull_requests_option,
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
    unfair = [case.id for case in mined.cases if UNFAIR in case.metadata.tags]
    if as_json:
        counts = {"commits": mined.commits, "merges": mined.merges, "cases": len(mined.cases)}
        drops = {"dropped": mined.reasons, "drops": [asdict(drop) for drop in mined.drops]}
        more = {"unfair": unfair} | ({} if archived is None else {"archived": archived})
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
        if unfair:
            say(
                f"Marked {UNFAIR}, as the instruction says too little: {listed(unfair)}. "
                "Rewrite it, or run `editgate cases verify --mend --pull-requests FILE`."
            )
        if archived is not None:
            say(f"Archived, as their code is gone: {', '.join(archived) or 'none'}.")
    # With nothing proven, these two point at the environment rather than at the commits.
    troubled = mined.reasons["error"] or mined.reasons["fails-after"]
    if troubled and not mined.cases and not mined.known:
        raise SystemExit(EXIT_CODES["error"])


@click.command()
@click.option("--out", type=FILE, required=True, help="The set to merge the cases into.")
@count_option("--max-cases", making.MakeSettings.max_cases, "How many made cases the set may have.")
@click.option("--rev", default="HEAD", metavar="REV", help="The commit whose code to use.")
@click.option("--path", "paths", multiple=True, metavar="GLOB", help="Only code here.")
@_repeats_option
@jobs_option
@gate_options
@json_option
def make(out: Path, jobs: int | None, as_json: bool, **flags: Any) -> None:
    """Make proven cases from tested code: empty a documented function, or plant a bug."""
    wanted = {field.name: flags.pop(field.name) for field in fields(making.MakeSettings)}
    with replaying(hint=_GOES_ON, **flags) as (replayer, show):
        made = making.make(replayer, out, making.MakeSettings(**wanted), jobs=jobs, progress=show)
    if as_json:
        counts = {"cases": len(made.cases), "known": made.known}
        print_json({"out": str(out), **counts, "dropped": made.dropped, "error": made.error})
    else:
        functions = counted(len({case.metadata.symbols for case in made.cases}), "function")
        files = counted(len({case.files for case in made.cases}), "file")
        known = f", which had {made.known} made ones already" if made.known else ""
        say(
            f"Added {counted(len(made.cases), 'case')} from {functions} in {files} to {out}{known}."
        )
        if rows := [[str(n), why, making.REASONS[why]] for why, n in made.dropped.most_common()]:
            print_table(["Dropped", "Reason", "The break"], rows)
        if made.error:
            say(f"error: {made.error[:300]}")
    if made.error and not made.cases:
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
@click.option("--mend", is_flag=True, help="Mend unfair cases in the set, where that can be done.")
@_pull_requests_option
@jobs_option
@gate_options
@json_option
def verify(
    path: Path,
    ids: tuple[str, ...],
    tags: tuple[str, ...],
    mend: bool,
    pull_requests: PullRequests,
    jobs: int | None,
    repo: Path,
    as_json: bool,
    **flags: Any,
) -> None:
    """Check that references pass, doing nothing fails, and prompts are fair but hold no answer.

    A case that cannot be solved from its prompt is tagged `unfair`, and left out of comparisons.
    """
    if pull_requests.known and not mend:
        raise UsageError("--pull-requests goes with --mend.")
    cases, sources = sets.select(sets.read_set(path), ids, tags), pull_requests if mend else None
    with replaying(home_for(repo, cases), **flags) as (replayer, show):
        checked = curate.verify(replayer, path, cases, mend=sources, jobs=jobs, progress=show)
    bad = [one for one in checked if one.problems or one.error]
    mended, sound = [one.case for one in checked if one.mended], len(cases) - len(bad)
    if as_json:
        unsound = [asdict(one) for one in bad]
        print_json({"cases": len(cases), "sound": sound, "unsound": unsound, "mended": mended})
    else:
        for one in bad:
            say(f"{one.case}: {'; '.join(one.problems) or f'could not check: {one.error}'}")
        if mended:
            say(f"Mended: {listed(mended, 20)}.")
        if unfair := sum(one.unfair for one in bad):
            marked = f"They are tagged {UNFAIR}." + " --mend may mend them." * (not mend)
            frozen = "The set is frozen, so mend them in the working set and freeze that anew."
            say(f"Not solvable from the prompt: {unfair}. {frozen if cases[0].frozen else marked}")
        say(f"{sound} of {counted(len(cases), 'case')} are sound.")
    if bad:
        raise SystemExit(EXIT_CODES["rejected" if any(one.problems for one in bad) else "error"])
