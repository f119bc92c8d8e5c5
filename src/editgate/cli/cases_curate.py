"""`editgate cases list`, `show`, `tag`, `approve`, `archive`, `freeze` and `hardest`."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import click

from editgate.cases import Case, CaseStatus, sets
from editgate.cli.eval_options import FILE, choice_options, set_argument
from editgate.cli.options import json_option, repo_option
from editgate.cli.output import print_json, print_result, say
from editgate.cli.tables import print_table
from editgate.errors import UsageError
from editgate.evals.mining import curate
from editgate.evals.running.home import runs_of
from editgate.wording import counted, headline, listed

_cases_argument = click.argument("names", metavar="CASE...", nargs=-1)
# A set is found by its path alone; the flag is taken because every command takes it.
_repo_option = click.option("--repo", metavar="DIR", expose_value=False, hidden=True)
_status_option = click.option(
    "--status", type=click.Choice(get_args(CaseStatus)), help="Only cases with this status."
)


@click.command("list")
@set_argument
@choice_options
@_status_option
@_repo_option
@json_option
def list_(
    path: Path,
    ids: tuple[str, ...],
    tags: tuple[str, ...],
    status: CaseStatus | None,
    as_json: bool,
) -> None:
    """List the cases that are not archived."""
    cases = sets.select(sets.read_set(path), ids, tags, status)
    if as_json:
        return print_json([case.to_json() for case in cases])
    rows = [
        [
            case.id,
            case.status,
            "" if case.metadata.rank is None else f"{case.metadata.rank:.2f}",
            str(len(case.fail_to_pass)),
            headline(case.instruction),
            " ".join(case.metadata.tags),
        ]
        for case in cases
    ]
    print_table(["Case", "Status", "Rank", "Tests", "Instruction", "Tags"], rows)
    frozen = f", frozen as {cases[0].frozen}" if cases and cases[0].frozen else ""
    return say(f"{counted(len(cases), 'case')}{frozen}.")


@click.command()
@set_argument
@click.argument("name", metavar="CASE")
@_repo_option
@json_option
def show(path: Path, name: str, as_json: bool) -> None:
    """Show one case, with its answer."""
    case = sets.find(sets.read_set(path), name)
    if as_json:
        return print_json(case.to_json())
    about = [case.id, case.status, case.origin, *case.metadata.tags]
    parts = {
        "Instruction": case.instruction,
        "Context": case.context,
        "Reference": case.ground_truth,
        "Must turn green": "\n".join(case.fail_to_pass),
        "Must stay green": counted(len(case.pass_to_pass), "test") if case.pass_to_pass else "",
    }
    say("  ".join(about))
    for title, text in parts.items():
        if text:
            click.secho(f"\n{title}", bold=True)
            say(text.rstrip())
    return None


@click.command()
@set_argument
@_cases_argument
@click.option("--add", multiple=True, metavar="TAG", help="A tag to add.")
@click.option("--remove", multiple=True, metavar="TAG", help="A tag to remove.")
@_repo_option
@json_option
def tag(
    path: Path, names: tuple[str, ...], add: tuple[str, ...], remove: tuple[str, ...], as_json: bool
) -> None:
    """Add or remove tags."""
    if not names or not (add or remove):
        raise UsageError("Name the cases, and give --add TAG or --remove TAG.")
    _changed(sets.tag(path, names, add, remove), "Tagged", as_json)


def _status_command(name: str, status: CaseStatus, about: str) -> click.Command:
    @click.command(name, help=about)
    @set_argument
    @_cases_argument
    @click.option("--tag", "tags", multiple=True, metavar="TAG", help="All cases with this tag.")
    @click.option("--all", "every", is_flag=True, help="All cases that are not archived.")
    @_repo_option
    @json_option
    def change(
        path: Path, names: tuple[str, ...], tags: tuple[str, ...], every: bool, as_json: bool
    ) -> None:
        if not (names or tags or every):
            raise UsageError("Name the cases, or give --tag or --all.")
        chosen = sets.select(sets.read_set(path), names, tags)
        _changed(
            sets.set_status(path, [c.id for c in chosen], status), status.capitalize(), as_json
        )
        if back := [case.id for case in chosen if case.status == "archived" != status]:
            say(f"No longer archived: {listed(back, 20)}.", err=True)

    return change


@click.command()
@set_argument
@click.option("--out", type=FILE, required=True, help="The new, frozen set.")
@choice_options
@_status_option
@_repo_option
@json_option
def freeze(
    path: Path,
    out: Path,
    ids: tuple[str, ...],
    tags: tuple[str, ...],
    status: CaseStatus | None,
    as_json: bool,
) -> None:
    """Copy cases to a benchmark that is fixed by its content hash.

    Learned cases are left out until they are approved or named.
    """
    cases = sets.select(sets.read_set(path), ids, tags, status)
    chosen = cases if ids else sets.settled(cases)
    digest = sets.freeze(chosen, out)
    waiting = len(cases) - len(chosen)
    left = f" Left out, as learned and not yet approved: {waiting}." if waiting else ""
    data = {"out": str(out), "cases": len(chosen), "hash": digest, "left_out": waiting}
    print_result(as_json, data, f"Froze {counted(len(chosen), 'case')} in {out} as {digest}.{left}")


@click.command()
@set_argument
@click.option("--count", "-n", type=click.IntRange(min=1), default=10, show_default=True)
@click.option("--run", "names", multiple=True, metavar="RUN", help="Go by this run, not by all.")
@click.option("--out", type=FILE, help="A set to merge them into.")
@repo_option
@json_option
def hardest(
    path: Path, count: int, names: tuple[str, ...], out: Path | None, repo: Path, as_json: bool
) -> None:
    """Pick the cases that agents have passed least often."""
    runs = runs_of(repo)
    past = map(runs.open, names) if names else map(runs.load, runs.names())
    picked = curate.hardest(sets.select(sets.read_set(path)), past, count)
    if not picked:
        raise UsageError(f"No agent has been run on the cases of {path} yet.")
    if out:
        sets.merge(out, (one.case for one in picked))
    if as_json:
        data = [{"id": h.case.id, "pass_rate": h.pass_rate, "answers": h.answers} for h in picked]
        return print_json(data)
    rows = [
        [h.case.id, f"{h.pass_rate:.0%}", str(h.answers), headline(h.case.instruction)]
        for h in picked
    ]
    return print_table(["Case", "Passed", "Answers", "Instruction"], rows)


def _changed(cases: Sequence[Case], verb: str, as_json: bool) -> None:
    data = [{"id": c.id, "status": c.status, "tags": c.metadata.tags} for c in cases]
    print_result(as_json, data, f"{verb} {counted(len(cases), 'case')}.")


approve = _status_command("approve", "approved", "Mark cases as checked by a person.")
archive = _status_command("archive", "archived", "Keep cases in the set, but stop running them.")
