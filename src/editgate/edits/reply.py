"""Turns a reply of any kind into steps."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from editgate.edits.calls import call_steps
from editgate.edits.draft import Draft
from editgate.edits.limits import too_deep
from editgate.edits.messages import EditCall, contents
from editgate.edits.names import EDIT_TOOLS
from editgate.edits.scan import Scanner
from editgate.edits.steps import Step
from editgate.edits.text import BOM, decode
from editgate.errors import EditError

if TYPE_CHECKING:
    from editgate.policy.tools import EditTool

_MAX_DEPTH = 8  # of text in calls in text


class Reader:
    def __init__(self, draft: Draft, tools: Sequence["EditTool"], file: str | None) -> None:
        self.draft = draft
        self.tools = tools
        self.file = file
        self.tool_names = {*EDIT_TOOLS, *(tool.name for tool in tools)}
        self._called: list[str] = []
        self._depth = 0

    def read(self, edit: object) -> list[Step]:
        if isinstance(edit, bytes | bytearray):
            if edit.startswith((b"\xff\xfe", b"\xfe\xff")):
                raise EditError("malformed", "The edit is saved as UTF-16. Save it as UTF-8.")
            edit = decode(bytes(edit))
        if steps := self.value(edit):
            return steps
        if self._called:
            called = ", ".join(sorted(set(self._called)))[:200]
            message = f"No call edits a file ({called}). An edit tool of your own goes under "
            raise EditError("no-edit", message + "`tools` in the policy.")
        raise EditError(
            "no-edit",
            "The reply holds no edit. Send a unified diff, SEARCH/REPLACE blocks, or a file's "
            "path on a line of its own above a fence with all of its content.",
        )

    def value(self, value: object) -> list[Step]:
        """Beside edit calls, text only talks about them."""
        parts = list(contents(value))
        calls = [part for part in parts if isinstance(part, EditCall)]
        self._called += [call.name for call in calls]
        if steps := [s for call in calls for s in call_steps(call, self.tools, self._field)]:
            return steps
        texts = [part for part in parts if isinstance(part, str)]
        if isinstance(value, list | tuple) and len(texts) == len(value) and texts == list(value):
            return [step for text in texts for step in self.text(text, self.file)]
        return self.text("".join(texts), self.file) if texts else []

    def text(self, text: str, file: str | None, closed: bool = False) -> list[Step]:
        text = text.removeprefix(BOM)
        if text.count("\r\n") == text.count("\n"):  # saved on Windows
            text = text.replace("\r\n", "\n")
        self._depth += 1
        try:
            if self._depth > _MAX_DEPTH:
                raise too_deep()
            return Scanner(self, text, file, closed).scan()
        finally:
            self._depth -= 1

    def _field(self, text: str, file: str | None) -> list[Step]:
        if steps := self.text(text, file, closed=True):
            return steps
        raise EditError("malformed", "The call holds no patch, diff or SEARCH/REPLACE block.", file)
