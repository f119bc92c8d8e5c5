"""`editgate eval`: run an agent on a set, and look at what came of it."""

from pathlib import Path

import click

from editgate.cli.eval_options import FILE, report_options
from editgate.cli.eval_run import deliver, enforce_limits, limit_options, run
from editgate.cli.options import json_option, repo_option
from editgate.cli.output import print_json, print_result, say
from editgate.cli.tables import print_table
from editgate.errors import UsageError
from editgate.evals.formats import exporting
from editgate.evals.reporting import compare as comparing
from editgate.evals.reporting.report import Report
from editgate.evals.reporting.summary import summarise
from editgate.evals.running.home import runs_of
from editgate.evals.runs import write_run
from editgate.files import write_whole

command = click.Group("eval", [run], help="Score agents on an eval set, and compare the runs.")


@command.command()
@click.argument("before", metavar="RUN")
@click.argument("after", metavar="RUN")
@limit_options
@report_options
@repo_option
@json_option
def compare(
    before: str,
    after: str,
    min_pass_rate: float | None,
    max_drop: float | None,
    strict: bool,
    html: Path | None,
    markdown: str | None,
    repo: Path,
    as_json: bool,
) -> None:
    """Compare two runs case by case: what you have, then what you might switch to.

    A run is given by its name, or as a file from `eval run --out`.
    """
    old, new = map(runs_of(repo).open, (before, after))
    comparison = comparing.compare(old, new, strict=strict)
    deliver(Report([old, new], strict), as_json, html, markdown)
    if as_json:
        print_json(comparison.to_json())
    enforce_limits(new, min_pass_rate, comparison, max_drop)


@command.command("list")
@repo_option
@json_option
def list_(repo: Path, as_json: bool) -> None:
    """List the runs, newest first."""
    runs = runs_of(repo)
    found = ((one, summarise(one)) for one in map(runs.load, runs.names()))
    if as_json:
        return print_json([s.to_json() | {"variant": one.variant.model_dump()} for one, s in found])
    rows = [
        [one.id, one.set, one.variant.agent, one.variant.arm, f"{s.passed} of {s.answers}"]
        + [str(count) for count in (s.silent_wrong, s.errors, s.not_run)]
        for one, s in found
    ]
    head = ["Run", "Set", "Agent", "Arm", "Passed", "Silent wrong", "Errors", "Not run"]
    return print_table(head, rows) if rows else say("There are no runs yet.")


@command.command()
@click.argument("names", metavar="RUN...", nargs=-1, required=True)
@click.option("--case", metavar="CASE", help="Show the answers to this case.")
@click.option("--out", type=FILE, help="Save the run as one file.")
@click.option("--predictions", type=FILE, help="Write the answers as SWE-bench predictions.")
@report_options
@repo_option
@json_option
def show(
    names: tuple[str, ...],
    case: str | None,
    out: Path | None,
    predictions: Path | None,
    html: Path | None,
    markdown: str | None,
    repo: Path,
    as_json: bool,
) -> None:
    """Show runs side by side, or the answers to one case."""
    runs = list(map(runs_of(repo).open, names))
    if out:
        write_run(out, runs[-1])
    if predictions:
        write_whole(predictions, exporting.predictions(runs[-1]))
    if case is None:
        deliver(report := Report(runs), as_json, html, markdown)
        return print_json(report.to_json()) if as_json else None
    answers = [(one.id, r) for one in runs for r in one.results if r.case.startswith(case)]
    if not answers:
        raise UsageError(f"There is no answer to a case called {case!r}.")
    if as_json:
        return print_json([{"run": name, **result.model_dump()} for name, result in answers])
    for name, result in answers:
        say(f"{name}  {result.case}  sample {result.sample}  {result.failure or result.status}")
        parts = {"Why": result.detail, "Change": result.diff, "Raw output": result.raw}
        for title, text in (parts | {"To the reference": result.reference_diff}).items():
            if text:
                say(f"\n{title}:\n{text.rstrip()}")
        click.echo()
    return None


@command.command()
@click.argument("name", metavar="RUN")
@click.argument("case", metavar="CASE")
@click.argument("fit", type=click.Choice(["fit", "unfit"]))
@click.option("--sample", type=int, default=0, help="Which sample, counted from 0.")
@click.option("--pad", type=int, default=0, metavar="TOKENS", help="At which context length.")
@repo_option
@json_option
def grade(name: str, case: str, fit: str, sample: int, pad: int, repo: Path, as_json: bool) -> None:
    """Say whether an answer that has no tests is fit to merge, in every run that gave it."""
    result = runs_of(repo).grade(name, case, fit == "fit", sample, pad)
    print_result(as_json, result.model_dump(), f"{result.case} now counts as {result.status}.")
