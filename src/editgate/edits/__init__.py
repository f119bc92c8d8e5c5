"""Reads any agent's edit exactly, or refuses it. Nothing here writes to the disk.

Each format's parser gives steps (steps.py), which one matcher applies to a draft of the files.
Hooks import this on every tool call, so the parsers are loaded only for a real edit.
"""

from __future__ import annotations

from editgate.edits.limits import MAX_EDIT_BYTES, MAX_EDIT_FILES
from editgate.edits.names import is_edit_tool
from editgate.edits.shell import embedded_patches

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from editgate.change import Change, Files
    from editgate.policy.tools import EditTool

__all__ = ["MAX_EDIT_BYTES", "MAX_EDIT_FILES", "embedded_patches", "is_edit_tool", "read_edit"]


def read_edit(
    edit: object,
    files: Files,
    *,
    tools: Sequence[EditTool] = (),
    file: str | None = None,
    folder: str = "",
    as_sent: bool = False,
) -> Change:
    """The change that `edit` makes to `files`, or an EditError that says why there is none.

    `edit` is text, bytes, tool calls, or an SDK's message or response. `file` is the task's one
    file, for an edit that names none. Relative paths start at `folder`. `as_sent` says that an
    agent's own tool will do the writing, so content that needs mending is refused.
    """
    from editgate.change import Change
    from editgate.edits.apply import apply_steps
    from editgate.edits.draft import Draft
    from editgate.edits.limits import check_size
    from editgate.edits.reply import Reader

    if isinstance(edit, Change):
        return edit
    check_size(edit)
    draft = Draft(files, folder)
    return apply_steps(Reader(draft, tools, file).read(edit), draft, as_sent)
