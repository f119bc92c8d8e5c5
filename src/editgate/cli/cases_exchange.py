"""`editgate cases import` and `export`."""

from dataclasses import asdict
from pathlib import Path

import click

from editgate.cases import sets
from editgate.cli.eval_options import FILE, choice_options, set_argument
from editgate.cli.options import json_option, policy_option, repo_option
from editgate.cli.output import print_result, say
from editgate.errors import UsageError
from editgate.evals.formats import exporting
from editgate.evals.formats.importing import import_cases
from editgate.evals.replay import Replayer
from editgate.evals.running.home import home_for
from editgate.wording import counted


@click.command("import")
@click.argument("source", metavar="PATH", type=click.Path(path_type=Path))
@click.option("--out", type=FILE, required=True, help="The set to merge the cases into.")
@click.option("--base", metavar="REV", help="Run one-file answers inside the project at REV.")
@repo_option
@json_option
def import_(source: Path, out: Path, base: str | None, repo: Path, as_json: bool) -> None:
    """Read a home-made eval set in JSON or CSV, or SWE-bench instances.

    The good entries are imported; each bad one is named, and makes the exit code 2.
    """
    imported = import_cases(source, repo, base, ignore=out)
    merged = sets.merge(out, imported.cases) if imported.cases else sets.Merged()
    clashes = [f"{out} has another case called {name!r}, and keeps it" for name in merged.differing]
    problems = imported.problems + clashes
    for problem in problems:
        say(problem, err=True)
    for file in imported.not_read:
        say(f"{file}: not read, since it holds no case and none names it", err=True)
    counts = {"cases": len(merged.added), "known": len(merged.same)}
    known = f", which had {len(merged.same)} already" if merged.same else ""
    left = f" Left out: {len(problems)}." if problems else ""
    text = f"Added {counted(len(merged.added), 'case')} to {out}{known}.{left}"
    print_result(
        as_json,
        {"out": str(out), **counts, "problems": problems, "not_read": imported.not_read},
        text,
    )
    if problems:
        raise SystemExit(UsageError.exit_code)


@click.command()
@set_argument
@click.option("--format", "shape", type=click.Choice(["swe-bench", "harbor"]), required=True)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    required=True,
    help="A JSON Lines file for SWE-bench, a folder for Harbor.",
)
@click.option("--name", metavar="OWNER/NAME", help="The repository's name in the export.")
@click.option("--image", metavar="IMAGE", help="The Docker image; {id} stands for the case.")
@choice_options
@repo_option
@policy_option
@json_option
def export(
    path: Path,
    shape: str,
    out: Path,
    name: str | None,
    image: str | None,
    ids: tuple[str, ...],
    tags: tuple[str, ...],
    repo: Path,
    policy: Path | None,
    as_json: bool,
) -> None:
    """Write cases as SWE-bench instances or Harbor tasks.

    Each case that the format cannot hold is named, and makes the exit code 1.
    """
    cases = sets.select(sets.read_set(path), ids, tags)
    if out.exists() and out.samefile(path):
        raise UsageError(f"{out} is the set itself. Export to another file.")
    write = exporting.to_harbor if shape == "harbor" else exporting.to_swe_bench
    with Replayer(home_for(repo, cases), policy=policy) as replayer:
        exported = write(replayer, cases, out, name or f"local/{replayer.repo.root.name}", image)
    for case, why in exported.left_out.items():
        say(f"{case} is left out: {why}", err=True)
    text = f"Exported {len(exported.cases)} of {counted(len(cases), 'case')} to {out}."
    print_result(as_json, {"out": str(out), **asdict(exported)}, text)
    if exported.left_out:
        raise SystemExit(1)
