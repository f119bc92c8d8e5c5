"""Writes docs/commands.md from the commands themselves: `make reference`."""

from collections.abc import Iterator
from pathlib import Path

import click

from editgate.cli.group import editgate

PAGE = "docs/commands.md"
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


def page() -> str:
    sections = (f"## {ctx.command_path}\n\n```text\n{ctx.get_help()}\n```\n" for ctx in contexts())
    return "\n".join([_OPENING, *sections])


if __name__ == "__main__":
    Path(PAGE).write_text(page(), encoding="utf-8")
