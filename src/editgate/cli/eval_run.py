"""`editgate eval run`, and the report output and limits that other `eval` commands share."""

from pathlib import Path
from typing import Any, get_args

import click

from editgate.cases import sets
from editgate.cases.jsonl import read_text
from editgate.cli.eval_options import (
    FILE,
    allow_process_option,
    choice_options,
    jobs_option,
    report_options,
    set_argument,
)
from editgate.cli.options import agent_options, gate_options, json_option, stacked
from editgate.cli.output import print_json, say
from editgate.cli.replaying import replaying
from editgate.cli.tables import print_table
from editgate.errors import UsageError
from editgate.evals.reporting.compare import Comparison, compare, missed_limits
from editgate.evals.reporting.report import Report, advice
from editgate.evals.running.evaluate import RunSettings, evaluate, three_arms
from editgate.evals.running.home import home_for
from editgate.evals.runs import ARMS, CONTROLS, Context, Run, Runs, Variant, new_id, write_run
from editgate.files import write_whole
from editgate.verdict import EXIT_CODES
from editgate.wording import counted, headline

_MOST_PROMPT = 2**20
_FAILURES_SHOWN = 20


def _share(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = -1
    if not 0 <= share <= 1:
        raise click.BadParameter("write a share from 0 to 1, such as 0.8, or a percentage with %.")
    return share


limit_options = stacked(
    click.option(
        "--min-pass-rate", callback=_share, metavar="X", help="Exit 1 below this pass rate."
    ),
    click.option(
        "--max-drop", callback=_share, metavar="X", help="Exit 1 if the pass rate falls by more."
    ),
    click.option(
        "--strict",
        is_flag=True,
        help="Advise to keep on any rise in silent wrong answers, even one that may be chance.",
    ),
)


@click.command()
@set_argument
@agent_options
@click.option("--agent", "control", type=click.Choice(CONTROLS), help="A control.")
@click.option("--system", type=FILE, help="A file with the system prompt.")
@click.option("--rules", type=FILE, help="A rules file, such as AGENTS.md or .cursorrules.")
@click.option(
    "--context",
    type=click.Choice(get_args(Context)),
    multiple=True,
    default=["case"],
    help="What the prompt shows: the case's context, its whole files, an API summary, or nothing.",
)
@click.option(
    "--pad",
    type=click.IntRange(0, 2_000_000),
    multiple=True,
    default=[0],
    metavar="TOKENS",
    help="Fill the prompt to this length with other code. Repeat it for a chart.",
)
@click.option("--temperature", type=click.FloatRange(0, 2), help="Sent where the API takes one.")
@click.option("--max-tokens", type=click.IntRange(min=1), help="The most in one reply.")
@click.option(
    "--agent-timeout",
    type=click.FloatRange(min=0, min_open=True),
    metavar="SECONDS",
    help="For one run of the command, or one request to the model.  [default: 1800]",
)
@click.option(
    "--agent-reads",
    type=click.Path(exists=True, resolve_path=True),
    multiple=True,
    metavar="PATH",
    help="A part of the real repository that a command may read, such as its own code.",
)
@click.option("--no-tools", is_flag=True, help="The model cannot read or search the copy.")
@click.option("--samples", type=click.IntRange(1, 1000), default=1, help="Answers a case: pass@k.")
@click.option("--arm", type=click.Choice([*ARMS, "all"]), default="one-shot", show_default=True)
@click.option("--attempts", type=click.IntRange(1, 1000), help="In a retry arm; else the policy's.")
@click.option("--ladder", is_flag=True, help="In a retry arm, go on to the policy's other models.")
@choice_options
@click.option("--name", help="What to call the run.")
@click.option("--resume", metavar="RUN", help="Go on with this run, and try its errors again.")
@click.option("--max-cost", type=click.FloatRange(min=0), metavar="USD", help="Stop at this cost.")
@jobs_option
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@allow_process_option
@click.option("--baseline", metavar="RUN", help="A run or a saved run to compare with.")
@limit_options
@click.option("--out", type=FILE, help="Save the run as one file, such as a baseline for CI.")
@report_options
@gate_options
@json_option
def run(path: Path, repo: Path, as_json: bool, **given: Any) -> None:
    """Score a model, a command or a control on a set."""
    if given["max_drop"] is not None and not given["baseline"]:
        raise UsageError("--max-drop needs --baseline RUN.")
    cases = sets.select(sets.read_set(path), given["ids"], given["tags"])
    if given["out"] and given["out"].exists() and given["out"].samefile(path):
        raise UsageError(f"{path} is the set itself. Save the run to another file.")
    name = given["resume"] or given["name"] or new_id()
    goes_on = f"Add `--resume {name}` to the same command to go on."
    gate = {key: given[key] for key in ("policy", "python", "timeout")}
    how = {key: given[key] for key in ("jobs", "max_cost", "scheduler")}
    with replaying(home_for(repo, cases), goes_on, **gate) as (replayer, show):
        variant = _variant(given, replayer.policy.retry.attempts)
        stored = Runs(replayer.repo.state, replayer.repo.root)
        baseline = [stored.open(given["baseline"])] if given["baseline"] else []
        settings = RunSettings(name, bool(given["resume"]), str(path), progress=show, **how)
        if given["arm"] == "all":
            runs = three_arms(replayer, cases, variant, settings)
        else:
            runs = [evaluate(replayer, cases, variant, settings)]
    last, report = runs[-1], Report([*baseline, *runs], given["strict"])
    if given["out"]:
        write_run(given["out"], last)
    deliver(report, as_json, given["html"], given["markdown"])
    comparison = compare(baseline[0], last) if baseline else None
    if as_json:
        print_json(report.to_json())
    elif given["markdown"] != "-":
        _print_failures(last)
    if any(map(_unfinished, runs)):
        say(goes_on, err=True)
    enforce_limits(last, given["min_pass_rate"], comparison, given["max_drop"])
    if any(map(_unfinished, runs)):
        raise SystemExit(EXIT_CODES["error"])


def _variant(given: dict[str, Any], attempts: int) -> Variant:
    named = [given["model"], given["agent_command"] and "command", given["control"]]
    if len(agents := list(filter(None, named))) != 1:
        raise UsageError("Name one agent: --model, --command, or --agent reference|nothing.")
    if given["model"] in CONTROLS:
        raise UsageError(f"A control is named with --agent {given['model']}.")
    if given["arm"] == "one-shot" and ((given["attempts"] or 1) > 1 or given["ladder"]):
        raise UsageError("--attempts and --ladder go with --arm blind, gated or all.")
    texts = {
        key: read_text(given[key], _MOST_PROMPT).replace("\r\n", "\n")
        for key in ("system", "rules")
        if given[key]
    }
    same = ("base_url", "temperature", "max_tokens", "context", "samples", "ladder")
    fields = {
        "agent": agents[0],
        "command": given["agent_command"],
        "timeout": given["agent_timeout"],
        "reads": given["agent_reads"],
        "tools": not given["no_tools"],
        "pad": sorted(set(given["pad"])),
        "arm": "gated" if given["arm"] == "all" else given["arm"],
        "attempts": given["attempts"] or attempts,
        **({"rules_file": given["rules"].name} if given["rules"] else {}),
    }
    return Variant.model_validate({key: given[key] for key in same} | texts | fields)


def _print_failures(one: Run) -> None:
    rows = [
        [r.case, r.failure or r.status, headline(r.detail, 140)]
        for r in sorted(one.results, key=lambda result: result.status != "error")
        if not r.passed
    ]
    if rows:
        print_table(["Case", "Result", "Why"], rows[:_FAILURES_SHOWN], f"Not passed: {len(rows)}")
        say(f"`editgate eval show {one.id} --case CASE` shows an answer.")


def _unfinished(one: Run) -> str:
    errors, missing = sum(result.status == "error" for result in one.results), len(one.missing)
    parts = [counted(errors, "infrastructure error"), f"{counted(missing, 'answer')} not run"]
    return " and ".join(part for part, count in zip(parts, (errors, missing), strict=True) if count)


def enforce_limits(
    one: Run, min_pass_rate: float | None, comparison: Comparison | None, max_drop: float | None
) -> None:
    """Exit 1 if a limit is missed, or 4 if the run has errors or missing answers."""
    missed = missed_limits(one, min_pass_rate, comparison, max_drop)
    if holes := _unfinished(one):
        say(f"The run {one.id} has {holes}.", err=True)
        if min_pass_rate is not None or max_drop is not None:
            raise SystemExit(EXIT_CODES["error"])
    elif missed:
        say("\n".join(missed), err=True)
        raise SystemExit(EXIT_CODES["rejected"])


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
    for text in (*report.notes, *map(advice, report.comparisons)):
        say(text)
