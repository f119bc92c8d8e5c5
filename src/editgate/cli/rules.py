"""`editgate rules`: what keeps going wrong, what might stop it, and the evidence."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from editgate.cli.agent_options import agent_options
from editgate.cli.eval_options import FILE, allow_process_option, days_option, jobs_option, start_of
from editgate.cli.interrupts import interruptible
from editgate.cli.options import gate_options, json_option, pass_down, stacked
from editgate.cli.output import print_json, progress, say
from editgate.cli.tables import print_table
from editgate.errors import UsageError
from editgate.wording import counted, headline

if TYPE_CHECKING:
    from editgate.evals.learn.advice import Advice
    from editgate.evals.learn.proposals import Proposal
    from editgate.evals.learn.rules_file import RulesFile
    from editgate.gate import Gate

_SHOWN = 15
_GATE = ("repo", "policy", "python", "timeout")
_name = click.argument("name", metavar="PROPOSAL")


_options = stacked(
    days_option,
    click.option(
        "--min-tasks",
        type=click.IntRange(min=1),
        default=2,
        show_default=True,
        metavar="N",
        help="How many tasks make a habit.",
    ),
    click.option(
        "--max-commits",
        type=click.IntRange(min=1),
        default=100,
        show_default=True,
        metavar="N",
        help="How far back a criterion is backtested.",
    ),
    click.option("--file", type=FILE, help="The rules file, if not the usual one."),
    gate_options,
    json_option,
)


@dataclass(frozen=True)
class _RulesInputs:
    gate: "Gate"
    advice: "Advice"
    given: dict[str, Any]

    def rules(self) -> "RulesFile":
        from editgate.evals.learn.rules_file import RulesFile

        named = self.given["file"]
        return RulesFile.at(named) if named else RulesFile.of(self.gate.repo.root)

    def shown(self, proposal: "Proposal") -> tuple[dict[str, Any], str]:
        """A proposal with its evidence, as JSON and as text."""
        from editgate.evals.learn import evidence
        from editgate.evals.learn.rules_file import as_yaml

        repo, found = self.gate.repo, None
        if proposal.criterion:
            tested = evidence.backtested(repo, proposal, self.given["max_commits"])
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


@contextmanager
def _desk(given: dict[str, Any]) -> Iterator[_RulesInputs]:
    from editgate.evals.learn.advice import advise
    from editgate.gate import Gate

    with Gate(**{key: given[key] for key in _GATE}) as gate:
        since, least = start_of(given["days"]), given["min_tasks"]
        yield _RulesInputs(gate, advise(gate, since=since, least=least, rules=given["file"]), given)


@click.group("rules", invoke_without_command=True)
@_options
@click.pass_context
def command(ctx: click.Context, /, as_json: bool, **given: Any) -> None:
    """Propose rules and criteria from the findings that keep coming back."""
    if ctx.invoked_subcommand:
        pass_down(ctx)
        return
    with _desk(given) as desk:
        groups, proposals = desk.advice.groups, desk.advice.proposals
        shown = [desk.shown(one) for one in (proposals if as_json else proposals[:_SHOWN])]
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
    from editgate.agents import AgentSettings
    from editgate.cases import sets
    from editgate.evals.learn.evidence import paired_run
    from editgate.evals.replay import Replayer
    from editgate.evals.running.evaluate import RunSettings
    from editgate.evals.runs import Variant

    agent = AgentSettings(given["model"], given["base_url"], given["agent_command"])
    variant = Variant(
        agent=agent.name, command=agent.command, base_url=agent.base_url, samples=given["samples"]
    )
    cases = sets.select(sets.read_set(path))
    how = {key: given[key] for key in ("jobs", "max_cost", "allow_process")}
    with _desk(given) as desk:
        proposal = desk.advice.find(name)
        if proposal.criterion:
            raise UsageError(f"{name} is a criterion: `editgate rules` shows its backtest.")
        with (
            Replayer(**{key: given[key] for key in _GATE}) as replayer,
            interruptible(),
            progress() as show,
        ):
            settings = RunSettings(set_name=str(path), progress=show, **how)
            paired = paired_run(replayer, proposal, cases, variant, desk.rules(), settings)
        data, text = desk.shown(proposal)
    if as_json:
        print_json(data)
    else:
        say(f"{text}\n`editgate eval compare {' '.join(paired.runs)}` has the details.")


@command.command()
@_name
@click.option("--yes", is_flag=True, help="Do not ask.")
@click.option("--untried", is_flag=True, help="Adopt it although it has no evidence.")
@_options
def adopt(name: str, yes: bool, untried: bool, as_json: bool, **given: Any) -> None:
    """Add a rule to the agent's rules file, or a criterion to the policy."""
    from editgate.evals.learn.rules_file import RulesFile
    from editgate.policy import POLICY_FILE

    with _desk(given) as desk:
        proposal = desk.advice.find(name)
        data, text = desk.shown(proposal)
        if proposal.criterion:
            file = RulesFile.at(given["policy"] or desk.gate.repo.root / POLICY_FILE)
            new = file.adding_criterion(proposal.criterion)
        else:
            file = desk.rules()
            new = file.adding(proposal.text)
    say(text, err=as_json)
    if not data["evidence"] and not untried:
        raise UsageError("It has no evidence, and may do harm. --untried adopts it all the same.")
    if not yes:
        click.confirm(f"Add it to {file.path.name}?", abort=True, err=True)
    file.write(new)
    if as_json:
        print_json(data | {"file": str(file.path)})
    else:
        say(f"Added to {file.path}. Commit it to share it.")


@command.command()
@_name
@_options
def dismiss(name: str, as_json: bool, **given: Any) -> None:
    """Stop showing a proposal."""
    from editgate.evals.learn import advice

    with _desk(given) as desk:
        advice.dismiss(desk.gate.repo, proposal := desk.advice.find(name))
    if as_json:
        print_json(proposal.to_json())
    else:
        say(f"Dismissed {proposal.id}.")
