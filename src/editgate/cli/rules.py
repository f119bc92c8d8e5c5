"""`editgate rules`: what keeps going wrong, what might stop it, and the evidence."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from editgate.agents import AgentSettings
from editgate.cases import sets
from editgate.cli.eval_options import FILE, allow_process_option, days_option, jobs_option, start_of
from editgate.cli.options import (
    agent_options,
    count_option,
    gate_options,
    json_option,
    pass_down,
    stacked,
)
from editgate.cli.output import print_json, print_result, say
from editgate.cli.replaying import replaying
from editgate.cli.tables import print_table
from editgate.errors import UsageError
from editgate.evals.learn import advice, evidence
from editgate.evals.learn.proposals import RuleProposal
from editgate.evals.learn.rules_file import RulesFile, as_yaml
from editgate.evals.running.evaluate import RunSettings
from editgate.evals.runs import Variant
from editgate.gate import Gate
from editgate.policy import POLICY_FILE
from editgate.wording import counted, headline
from editgate.workspace import Repository

_SHOWN = 15
_GATE = ("repo", "policy", "python", "timeout")
_name = click.argument("name", metavar="PROPOSAL")


_options = stacked(
    days_option,
    count_option("--min-tasks", 2, "How many tasks make a habit."),
    count_option("--max-commits", 100, "How far back a criterion is backtested."),
    click.option("--file", type=FILE, help="The rules file, if not the usual one."),
    gate_options,
    json_option,
)


@contextmanager
def _advised(given: dict[str, Any]) -> Iterator[tuple[Repository, advice.Advice]]:
    """The open repository, and the proposals for it."""
    with Gate(**{key: given[key] for key in _GATE}) as gate:
        since, least = start_of(given["days"]), given["min_tasks"]
        yield gate.repo, advice.advise(gate, since=since, least=least, rules=given["file"])


def _rules_file(repo: Repository, named: Path | None) -> RulesFile:
    return RulesFile.at(named) if named else RulesFile.of(repo.root)


def _described(
    repo: Repository, proposal: RuleProposal, commits: int
) -> tuple[dict[str, Any], str]:
    """A proposal with its evidence, as JSON and as text. `commits` limits the backtest."""
    found = None
    if proposal.criterion:
        tested = evidence.backtested(repo, proposal, commits)
        what = as_yaml(proposal.criterion).splitlines()
        notes = [tested.summary, *(f"  {c[:10]} {title}" for c, title in tested.blocked[-5:])]
        found = {"backtest": vars(tested)} if tested.commits else None
    elif paired := evidence.last_paired(repo, proposal):
        what, notes, found = [proposal.text], [paired.summary], {"paired": paired.model_dump()}
    else:
        untried = f"Untried: `editgate rules try {proposal.id} SET --model ...` gives evidence."
        what, notes = [proposal.text], [untried]
    lines = [*what, f"Why: {proposal.why}", *notes]
    text = "\n    ".join([f"{proposal.id}  {proposal.kind}", *lines])
    return proposal.to_json() | {"evidence": found}, text


@click.group("rules", invoke_without_command=True)
@_options
@click.pass_context
def command(ctx: click.Context, /, as_json: bool, **given: Any) -> None:
    """Propose rules and criteria from the findings that keep coming back."""
    if ctx.invoked_subcommand:
        pass_down(ctx)
        return
    with _advised(given) as (repo, advised):
        groups, proposals = advised.groups, advised.proposals
        wanted = proposals if as_json else proposals[:_SHOWN]
        shown = [_described(repo, one, given["max_commits"]) for one in wanted]
    if as_json:
        recurring = [group.to_json() for group in groups]
        print_json({"recurring": recurring, "proposals": [data for data, _ in shown]})
        return
    rows = [
        [str(len(group.tasks)), str(group.count), group.code, headline(group.example, 120)]
        for group in groups[:_SHOWN]
    ]
    if rows:
        print_table(["Tasks", "Findings", "Code", "Latest"], rows, "Recurring findings")
    else:
        say(f"No finding has blocked {counted(given['min_tasks'], 'task')} yet.")
    for _, text in shown:
        say(f"\n{text}")
    if more := len(proposals) - len(shown):
        say(f"\n... and {more} more, which --json lists.")
    if shown:
        say("\nNothing is in force until `editgate rules adopt PROPOSAL`.")


@command.command("try")
@_name
@click.argument("path", metavar="SET", type=FILE)
@agent_options
@click.option("--samples", type=click.IntRange(1, 1000), default=1, help="Answers a case.")
@click.option("--max-cost", type=click.FloatRange(min=0), metavar="USD", help="For both runs.")
@allow_process_option
@jobs_option
@_options
def try_(name: str, path: Path, as_json: bool, **given: Any) -> None:
    """Run an agent with and without a rule, on the cases that it was not learned from."""
    agent = AgentSettings(given["model"], given["base_url"], given["agent_command"])
    variant = Variant(
        agent=agent.name, command=agent.command, base_url=agent.base_url, samples=given["samples"]
    )
    cases = sets.select(sets.read_set(path))
    how = {key: given[key] for key in ("jobs", "max_cost")}
    with _advised(given) as (repo, advised):
        proposal = advised.find(name)
        if proposal.criterion:
            raise UsageError(f"{name} is a criterion: `editgate rules` shows its backtest.")
        with replaying(**{key: given[key] for key in _GATE}) as (replayer, show):
            settings = RunSettings(set_name=str(path), progress=show, **how)
            rules = _rules_file(repo, given["file"])
            paired = evidence.paired_run(replayer, proposal, cases, variant, rules, settings)
        data, text = _described(repo, proposal, given["max_commits"])
    details = f"`editgate eval compare {' '.join(paired.runs)}` has the details."
    print_result(as_json, data, f"{text}\n{details}")


@command.command()
@_name
@click.option("--yes", is_flag=True, help="Do not ask.")
@click.option("--untried", is_flag=True, help="Adopt it although it has no evidence.")
@_options
def adopt(name: str, yes: bool, untried: bool, as_json: bool, **given: Any) -> None:
    """Add a rule to the agent's rules file, or a criterion to the policy."""
    with _advised(given) as (repo, advised):
        proposal = advised.find(name)
        data, text = _described(repo, proposal, given["max_commits"])
        if proposal.criterion:
            file = RulesFile.at(given["policy"] or repo.root / POLICY_FILE)
            new = file.adding_criterion(proposal.criterion)
        else:
            file = _rules_file(repo, given["file"])
            new = file.adding(proposal.text)
    say(text, err=as_json)
    if not data["evidence"] and not untried:
        raise UsageError("It has no evidence, and may do harm. --untried adopts it all the same.")
    if not yes:
        click.confirm(f"Add it to {file.path.name}?", abort=True, err=True)
    file.write(new)
    added = f"Added to {file.path}. Commit it to share it."
    print_result(as_json, data | {"file": str(file.path)}, added)


@command.command()
@_name
@_options
def dismiss(name: str, as_json: bool, **given: Any) -> None:
    """Stop showing a proposal."""
    with _advised(given) as (repo, advised):
        advice.dismiss(repo, proposal := advised.find(name))
    print_result(as_json, proposal.to_json(), f"Dismissed {proposal.id}.")
