"""Turns a reply into steps. Text may hold tool calls and calls may hold text, so both are here."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

from editgate.edits import blocks, patch, tags, think
from editgate.edits.calls import call_steps
from editgate.edits.draft import Draft
from editgate.edits.fences import Fence, closing_line, dedented, fence_in
from editgate.edits.hunks import parse_hunks
from editgate.edits.names import EDIT_TOOLS
from editgate.edits.paths import mentions_another, path_in
from editgate.edits.refusals import truncated
from editgate.edits.steps import ADD, Patch, Step, Write
from editgate.edits.text import BOM, decode, joined, split
from editgate.edits.unified import parse_diff, starts_diff
from editgate.edits.whole import bare_block, check_whole, holds_edit, named_path, opened_twice
from editgate.errors import EditError, too_deep
from editgate.policy.tools import EditTool
from editgate.replies import UnreadableReply, read_reply

_MAX_DEPTH = 8  # of text in calls in text
_ORPHAN = re.compile(r"\*\*\* (?:Add|Update|Delete) File:|\+\+\+ (?:b/|/dev/null)|diff --cc ")
_CHANGED_LINE = re.compile(r"[-+](?:[^-+\s]|\s\s)")
_STARTS = ("diff --git ", "--- a/", "@@ -", "<<<<<<< SEARCH", "------- SEARCH", "*** Begin Patch")
_CALL_KEY = re.compile(r'"(?:name|tool_name|tool_calls|type|function)"\s*:')


class Reader:
    def __init__(self, draft: Draft, tools: Sequence[EditTool], file: str | None) -> None:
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
        """The steps of the edit calls in a value or, if there are none, of its text."""
        if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
            return [step for text in value for step in self.text(text, self.file)]
        try:
            reply = read_reply(value, priced=False)
        except UnreadableReply as unknown:
            reply = unknown.reply  # such as JSON that the prose only quotes
        if reply.unfinished:
            raise reply.unfinished
        self._called += [call.name for call in reply.calls]
        steps = [s for call in reply.calls for s in call_steps(call, self.tools, self._field)]
        return steps or self.text(reply.text, self.file)

    def text(self, text: str, file: str | None, closed: bool = False) -> list[Step]:
        text = text.removeprefix(BOM)
        if text.count("\r\n") == text.count("\n"):  # saved on Windows
            text = text.replace("\r\n", "\n")
        self._depth += 1
        try:
            if self._depth > _MAX_DEPTH:
                raise too_deep()
            return _Scanner(self, text, file, closed).scan()
        finally:
            self._depth -= 1

    def _field(self, text: str, file: str | None) -> list[Step]:
        if steps := self.text(text, file, closed=True):
            return steps
        raise EditError("malformed", "The call holds no patch, diff or SEARCH/REPLACE block.", file)


class _Scanner:
    """Walks through a text and hands each edit in it to its format's parser.

    A parser takes all of its edit's lines, so markers inside an edit are never seen here.
    """

    def __init__(self, reader: Reader, text: str, file: str | None, closed: bool) -> None:
        self.reader, self.draft = reader, reader.draft
        self.text, self.lines = text, split(text)
        self.file = file
        self.closed = closed  # the text is a whole string, so it cannot have been cut
        self._start = len(text) - len(text.lstrip())
        self._forget()

    def _forget(self) -> None:
        self.steps: list[Step] = []
        self.bare: list[tuple[Fence, list[str]]] = []  # blocks that name no file
        self.fence: Fence | None = None  # open, around edits
        self.above = ""  # the last line of prose
        self.said: list[str] = []  # the prose since the last whole file
        self.spare_fence = False  # one that may or may not be closed
        self.path = self.file  # for an edit that names none
        self.after_diff = False

    @cached_property
    def _ends(self) -> list[int]:
        return list(accumulate(len(line) + 1 for line in split(self.text)))

    def _offset(self, at: int) -> int:
        return self._ends[at] - 1 - len(self.lines[at])

    def _resume(self, offset: int) -> int:
        """The line to go on with, cut down to what follows `offset`."""
        at = bisect_right(self._ends, offset)
        if at < len(self.lines):
            self.lines[at] = self.text[offset : self._ends[at] - 1].lstrip(" ")
        self.above = ""
        return at

    def scan(self) -> list[Step]:
        at, failure = 0, None
        while at < len(self.lines):
            try:
                at = self._next(at)
            except EditError as error:
                closer = None if failure else self._closer_after(at)
                if closer is None:
                    raise
                at, failure = closer, error  # that was a draft
        if self.fence:
            raise truncated("a code fence is never closed")
        if self.steps and isinstance(last := self.steps[-1], Write):
            last.said += " " + " ".join(self.said)
        if not self.steps and self.file and not self.closed:
            self.steps = bare_block(self.bare, self.file, " ".join(self.said))
        if failure and not self.steps:
            raise failure
        return self.steps

    def _closer_after(self, start: int) -> int | None:
        for at in range(start + 1, len(self.lines)):
            if "<think>" in self.lines[at] or self.closed:
                break
            if self.lines[at].strip() == "</think>":
                return at
        return None

    def _next(self, at: int) -> int:
        line = self.lines[at]
        if not line.strip():
            return at + 1
        if fence := fence_in(line):
            return self._fence(at, fence)
        after = self._edit(at)
        if after is None:
            after = self._call(at)
        if after is None:
            return self._prose(at)
        self.above = ""
        return after

    def _edit(self, at: int) -> int | None:
        lines, line = self.lines, self.lines[at]
        if blocks.OPENER.match(line):
            block, at = blocks.parse_block(lines, at, self._path("SEARCH/REPLACE block"))
            self.steps.append(block)
        elif patch.BEGIN.match(line):
            steps, at = patch.parse_patch(lines, at)
            self.steps += steps
        elif starts_diff(lines, at) or line.startswith("@@ ") or line.rstrip() == "@@":
            return self._diff(at)
        else:
            return None
        return at

    def _diff(self, at: int) -> int:
        closed = self.closed or self.fence is not None
        if starts_diff(self.lines, at):
            step, at = parse_diff(self.lines, at, self.draft, closed)
            self.path = step.target or step.path
        else:
            step = Patch(self._path("hunk"))
            at = parse_hunks(self.lines, at, step, closed)
        if at == len(self.lines) and not closed and not self.text.endswith("\n"):
            if not step.hunks and not step.binary:
                raise truncated("the diff's last line has no line ending", step.path)
            step.cut = self.lines[-1].startswith(ADD)
        self.steps.append(step)
        self.after_diff = True
        return at

    def _path(self, what: str) -> str:
        self.path = path_in(self.above, self.draft, expected=True) or self.path
        if not self.path:
            message = f"A {what} names no file. Put the path on a line of its own above it."
            raise EditError("malformed", message)
        return self.path

    def _call(self, at: int) -> int | None:
        line = self.lines[at].lstrip()
        if line[0] not in "[{" and "<" not in line:
            return None
        start = self._offset(at) + len(self.lines[at]) - len(line)
        if opener := think.OPENER.match(self.text, start):
            return self._resume(think.after_block(self.text, opener))
        if line.startswith("<tool_call>"):
            return self._resume(start + len("<tool_call>"))
        if tags.JSON_START.match(self.text, start):
            first = start == self._start
            if not first and not _CALL_KEY.search(self.text, start, start + 200):
                return None
            value, end = tags.parse_json(self.text, start)
            self.steps += self.reader.value(value)
            return self._resume(end)
        for opener in tags.OPENER.finditer(self.text, start, start + len(line)):
            alone = self.text[opener.end() : opener.end() + 200].lstrip()[:1] in ("<", "")
            if alone and (opener[1] or opener[2]) in self.reader.tool_names:
                call, end = tags.parse_tagged(self.text, opener)
                self.steps += self.reader.value(call)
                return self._resume(end)
        return None

    def _prose(self, at: int) -> int:
        line = self.lines[at]
        if (end := think.after_lone_closer(line)) is not None:
            self._forget()
            return self._resume(self._offset(at) + end)
        last = at == len(self.lines) - 1 and not self.closed
        if last and line.startswith(("--- a/", "--- /dev/null")):
            raise truncated("it ends where an edit begins")
        if last and not self.text.endswith("\n") and _begins_edit(line, bool(self.steps)):
            raise truncated("it ends where an edit begins")
        stray = self.after_diff and _CHANGED_LINE.match(line)
        if stray or blocks.CLOSER.match(line) or _ORPHAN.match(line):
            raise EditError("malformed", f"This line is outside any whole edit: {line[:80]!r}")
        if self.path and not self.closed and mentions_another(line, self.path, self.draft):
            self.path = self.file if self.path == self.file and not self.steps else None
        self.above = line
        self.said.append(line)
        return at + 1

    def _fence(self, at: int, fence: Fence) -> int:
        self.after_diff = False
        if self.fence and not fence.info:
            self.fence, self.above = None, ""
            return at + 1
        if self.spare_fence and not fence.info and self.steps and fence_in(self.lines[at - 1]):
            self.spare_fence = False
            return at + 1
        path = named_path(self.above, fence, self.draft)
        if not path and opened_twice(self.lines, at, self.draft):
            self.spare_fence = True
            return at + 1
        if holds_edit(self.lines, at, fence, path or self.file, named=bool(path)):
            self.path, self.above = path or self.path, "" if path else self.above
            if not fence.indent:
                self.fence = fence
                return at + 1
            end = closing_line(self.lines, at, fence)
            body = joined(dedented(self.lines[at + 1 : end], fence))
            self.steps += self.reader.text(body, self.path, closed=True)
            return end + 1
        end = closing_line(self.lines, at, fence)
        body_lines = dedented(self.lines[at + 1 : end], fence)
        if fence.language in ("diff", "patch") and not (path or "").endswith((".diff", ".patch")):
            if path or (self.file and not self.steps):  # changed lines without any header
                self.steps += self.reader.text(joined(["@@", *body_lines]), path or self.file, True)
        elif path:
            last = end == len(self.lines) - 1 and not (self.closed or self.text.endswith("\n"))
            if last and path.endswith((".md", ".mdx")) and not self.lines[end - 1].strip():
                raise truncated(f"the last fence may be the start of a block inside {path}", path)
            check_whole(self.lines, at, end, path, self.draft)
            self.steps.append(
                Write(path, joined(body_lines), fenced=True, said=" ".join(self.said))
            )
            self.path, self.said = path, []
        else:
            self.bare.append((fence, body_lines))
        self.above = ""
        return end + 1


def _begins_edit(line: str, after_edit: bool) -> bool:
    """Whether a last, unfinished line is the start of a marker."""
    if line in ("---", "***"):
        return False  # a rule
    enough = len(line) >= (1 if after_edit else 4)
    return enough and any(start.startswith(line) for start in (*_STARTS, "```"))
