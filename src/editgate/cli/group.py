"""The list of commands. A command's module is imported only when it is called."""

from importlib import import_module
from typing import Any

import click

from editgate import __version__
from editgate.cli.output import fail
from editgate.errors import EditgateError

# Each is the module that has it as `command`. With the summaries here, `--help` imports none.
COMMANDS = {
    "demo": "Watch a scripted agent meet the real gate.",
    "init": "Write a first editgate.yaml, and say what was guessed.",
    "doctor": "Run each check on the working tree, and say how to fix what is missing.",
    "check": "Judge an edit (a file, or - for stdin), or else the working tree against HEAD.",
    "run": "Have an agent do TASK, and land its change once it passes.",
    "status": "Say what is gated here, what is open or failed, and what awaits review.",
    "log": "List recent tasks, newest first, or show one TASK with its attempts.",
    "review": "List, show, approve and reject changes that await a person.",
    "undo": "Take back the changes of TASK, or of the latest task that left any.",
    "keep": "Keep the tests that `independent_test` wrote, in the repository or as a case.",
    "dashboard": "Serve the pages: figures, tasks, the review queue, cases and eval runs.",
    "warm": "Keep the tests loaded and mapped, so that checks and hooks answer quickly.",
    "proxy": "Gate an agent by standing in for its model's API.",
    "hook": "Check an agent's edits from its own hooks.",
    "mcp": "Offer the check as an MCP tool, on stdin and stdout.",
    "cases": "Mine, make, learn, import and curate eval sets.",
    "eval": "Score agents on an eval set, and compare the runs.",
    "rules": "Propose rules and criteria from the findings that keep coming back.",
    "backtest": "Replay past commits through today's policy, and list what it would have blocked.",
    "store": "Export or prune the record of tasks.",
    "clean": "End the warm process, and clear copies and caches.",
}
INTERRUPTED = 130


def _spell_out(command: click.Command) -> None:
    """In a list of commands, click cuts a summary short unless it is given as one."""
    command.short_help = command.short_help or command.get_short_help_str(limit=200)
    for inner in command.commands.values() if isinstance(command, click.Group) else ():
        _spell_out(inner)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"editgate.cli.{cmd_name}").command
        _spell_out(command)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(COMMANDS.items())

    def invoke(self, ctx: click.Context) -> Any:
        """The one place where expected failures become a message and an exit code."""
        try:
            return super().invoke(ctx)
        except EditgateError as error:
            fail(ctx, str(error), error.exit_code)
        except BrokenPipeError:
            raise
        except OSError as error:
            fail(ctx, str(error), EditgateError.exit_code)
        except KeyboardInterrupt:
            fail(ctx, "Interrupted.", INTERRUPTED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="editgate")
def editgate() -> None:
    """Check a coding agent's edits before they land: compile, lint, test, criteria."""
