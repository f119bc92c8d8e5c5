"""Writes docs/commands.md from the commands themselves: `make reference`."""

import inspect
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click

from editgate.cli.group import editgate

PAGE = "docs/commands.md"
_OFTEN = 5  # an option of so many commands is described once
_OPENING = """\
# Commands

Generated from the commands' own help by `make reference`.

With `--json`, stdout is one JSON document and all else goes to stderr. `EDITGATE_LOG=info` turns
on the log.

| Exit code | Status | Meaning |
|---|---|---|
| 0 | `accepted` | Everything asked for ran and passed, or the policy lets the change through |
| 1 | `rejected` | The change has findings |
| 2 | | Bad usage or bad policy |
| 3 | `review` | A person must decide |
| 4 | `error` | Could not check |
| 130 | | Interrupted |
"""


def contexts(ctx: click.Context | None = None) -> Iterator[click.Context]:
    """One for every command, at any level."""
    ctx = ctx or click.Context(
        editgate, info_name="editgate", terminal_width=96, **editgate.context_settings
    )
    if isinstance(group := ctx.command, click.Group):
        for name in group.list_commands(ctx):
            if command := group.get_command(ctx, name):
                yield (inner := click.Context(command, ctx, name))
                yield from contexts(inner)


def _options(ctx: click.Context) -> list[tuple[str, str]]:
    options = (param for param in ctx.command.params if isinstance(param, click.Option))
    return [row for option in options if (row := option.get_help_record(ctx))]


def _table(rows: list[tuple[str, str]]) -> str:
    cells = ([cell.replace("|", "\\|") for cell in row] for row in rows)
    return "| Option | |\n|---|---|\n" + "".join(f"| `{name}` | {text} |\n" for name, text in cells)


def _section(ctx: click.Context, shared: list[tuple[str, str]]) -> str:
    arguments = [piece for piece in ctx.command.collect_usage_pieces(ctx) if piece != "[OPTIONS]"]
    common = [f"[{row[0]}]" for row in _options(ctx) if row in shared]
    own = [row for row in _options(ctx) if row not in shared]
    usage = " ".join([ctx.command_path, *arguments, *common])
    said = inspect.cleandoc(ctx.command.help or "").replace("\b\n", "")
    return f"## {ctx.command_path}\n\n`{usage}`\n\n{said}\n" + f"\n{_table(own)}" * bool(own)


def page() -> str:
    commands = [ctx for ctx in contexts() if ctx.command.params]
    uses = Counter(row for ctx in commands for row in _options(ctx))
    shared = [row for row, count in uses.items() if count >= _OFTEN]
    opening = f"{_OPENING}\nMany commands take these, and all take `--help`.\n\n{_table(shared)}"
    return "\n".join([opening, *(_section(ctx, shared) for ctx in commands)])


if __name__ == "__main__":
    Path(PAGE).write_text(page(), encoding="utf-8")
