"""What a reply would have its client do: write, edit, or end the task."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

from editgate.agents import Call, Reply
from editgate.edits import is_edit_tool, read_edit
from editgate.edits.commands import READERS, may_write, outlives_its_call
from editgate.errors import EditError
from editgate.policy import Policy
from editgate.proxy.answer import Answer
from editgate.proxy.conversation import Conversation
from editgate.replies.endings import TOKEN_LIMIT


@dataclass(frozen=True)
class Intent:
    reply: Reply
    edit: object = None  # tool calls or text
    feedback_call: str = ""  # the id of the call that is to be answered with the feedback
    writes: bool = False
    finishes: bool = False
    commands: bool = False  # it may write files that it does not name
    lingers: bool = False  # and go on doing so after the call has returned
    unread: bool = False  # the reply itself could not be read

    @property
    def needs_check(self) -> bool:
        return self.edit is not None or self.finishes or self.unread


def read_intent(
    conversation: Conversation,
    answer: Answer,
    policy: Policy,
    *,
    text_edits: bool,
    retried: bool = False,
) -> Intent:
    """Classify a reply. It reads no files, since most replies hold no edit and must be quick."""
    reply, turn = answer.reply, answer.turn
    if turn is None:
        return Intent(reply, writes=True, commands=True, unread=True)
    markers = policy.proxy.finish_markers
    may_finish = not (reply.cut_off or conversation.subagent)
    if turn.calls or reply.calls:
        edits = [call for call in reply.calls if is_edit_tool(call.name, call.input, policy.tools)]
        if reply.ending in TOKEN_LIMIT and not any(map(_can_be_run, edits)):
            # The client sees the cut for itself, and may ask again with a higher limit.
            reply = replace(reply, cut_off=False)
        ending = [call for call in reply.calls if call not in edits and _is_marked(call, markers)]
        others = [call for call in reply.calls if call not in edits]
        commands = len(reply.calls) < len(turn.calls) or any(
            may_write(c.name, c.input) for c in others
        )
        return Intent(
            reply,
            replace(reply, calls=tuple(edits)).edit if edits else None,
            next(iter([c.id for c in edits + ending if c.id in turn.calls] or turn.calls), ""),
            writes=bool(edits) or commands,
            commands=commands,
            lingers=any(outlives_its_call(call.input) for call in others),
            finishes=may_finish and bool(ending),
        )
    edited = text_edits and _holds_edit(reply.text, policy)
    edit = reply.text if edited else None
    if not conversation.tools and any(marker in conversation.opening for marker in markers):
        # This agent's commands are text as well, and it goes on until it gives the marker.
        marked = any(marker in reply.text for marker in markers)
        return Intent(reply, edit, writes=True, commands=True, finishes=may_finish and marked)
    finishes = may_finish and (edited or retried or conversation.working)
    return Intent(reply, edit, writes=edited, finishes=finishes)


def offers_writers(conversation: Conversation) -> bool:
    return any(name.lower() not in READERS for name in conversation.tools)


def _can_be_run(call: Call) -> bool:
    return isinstance(call.input, dict) and bool(call.input)


def _is_marked(call: Call, markers: tuple[str, ...]) -> bool:
    if call.name in markers:
        return True
    if call.name.lower() in READERS:
        return False  # it only searches for the marker
    given = (
        call.input if isinstance(call.input, str) else json.dumps(call.input, ensure_ascii=False)
    )
    return any(marker in given for marker in markers)


def _holds_edit(text: str, policy: Policy) -> bool:
    try:
        read_edit(text, _NoFiles(), tools=policy.tools)
    except EditError as error:
        return error.code != "no-edit"
    return True


class _NoFiles:
    root = Path("/")

    def read(self, path: str) -> None:
        return None

    def is_dir(self, path: str) -> bool:
        return False
