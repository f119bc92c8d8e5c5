"""Each edit is proposed to the conversation's task, and a stop finishes it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from editgate.agents import read_reply
from editgate.change import Change
from editgate.edits import is_edit_tool, read_edit
from editgate.errors import Cancelled, EditError, EditgateError, UsageError
from editgate.gate import Gate
from editgate.hooks.events import Event, Json
from editgate.hooks.watching import WHOLE_TURN, watch
from editgate.logs import logger
from editgate.loop import Task
from editgate.loop.turns import Turns, choices
from editgate.policy import Policy
from editgate.wording import counted
from editgate.workspace.editable import Editable

_OVER = "The task is over: make no more edits, and tell the user what is left to do."


def handle(gate: Gate, data: Json) -> Json:
    """Answer a hook's event: both are the agent's own JSON. An empty answer lets it go on.

    Never raises: agents take a hook that crashes as consent.
    """
    event = Event(data)
    responder = _Responder(gate, event)
    try:
        return responder.answer()
    except Cancelled:
        seconds = responder.policy.hooks.deadline
        problem = f"The check outlasted `hooks.deadline`, which is {seconds:g} s."
    except (EditgateError, OSError) as error:
        problem = str(error)
    except Exception as error:
        logger(__name__).exception("hook failed")
        problem = f"editgate failed with {error!r}."
    policy = responder.policy
    lenient = policy.mode == "shadow" or policy.on_error == "allow"
    # A command is never held up: it may be the very one that mends the fault.
    return event.failure(problem, lenient=lenient or not (event.edits or responder.editing))


class _Responder:
    def __init__(self, gate: Gate, event: Event) -> None:
        self.gate = gate
        self.event = event
        self.editing = False
        self.policy = Policy()  # until the real one is known
        # A hook cannot change the agent's model.
        self.turns = Turns(gate, event.session, door="hook", model=event.model, providers=())

    def answer(self) -> Json:
        event = self.event
        if event.kind is None or (event.kind == "stop" and event.subagent):
            return event.allow()
        with self.turns.ledger() as ledger, suppress(UsageError):
            self.policy = self.gate.policy_for(ledger.base)
        if event.kind == "prompt":
            return self._prompt()
        if event.kind == "stop":
            return self._stop()
        if event.kind == "tool" and is_edit_tool(event.tool, event.input, self.policy.tools):
            self.editing = True
            return self._edit()
        watch(self.gate.repo, event)
        return event.allow()

    def _prompt(self) -> Json:
        self.turns.prompt(self.event.prompt)
        if not self.event.tells_of_commands:
            with self.turns.ledger() as ledger:
                ledger.record.commands.append(WHOLE_TURN)
        self._task().retitle(self.event.prompt)
        return self.event.allow()

    def _task(self) -> Task:
        task = self.turns.task(self.event.prompt)
        self.policy = task.policy
        return task

    def _edit(self) -> Json:
        event = self.event
        with self.turns.ledger() as ledger:
            if ledger.record.refusal:
                return event.block(f"This edit was not applied. {_OVER}", halt=True)
            if not (event.tells_of_commands or ledger.record.commands):
                ledger.begin(WHOLE_TURN)
        task = self._task()
        call, tree = {"name": event.tool, "input": event.input}, task.tree
        edit: Change | EditError
        try:
            files = Editable(tree, self.gate.repo.outside())
            edit = read_edit(call, files, tools=task.policy.tools, folder=event.cwd, as_sent=True)
        except EditError as error:
            edit = error
        with _deadline(task.policy.hooks.deadline) as cancel:
            how = {"reply": read_reply(call), "cancel": cancel, "subagent": event.subagent}
            decision = self.turns.propose(task, edit, tree, **how)
        if decision.action == "proceed":
            if isinstance(edit, EditError):  # the agent may yet apply it, in its own way
                with self.turns.ledger() as ledger:
                    ledger.begin(WHOLE_TURN)
            return event.allow()
        if decision.verdict.status == "error":
            return event.failure(decision.feedback)
        if not task.ended:
            return event.block(decision.feedback + f"\n{_OVER}" * (decision.action == "stop"))
        with self.turns.ledger() as ledger:
            ledger.record.refusal = decision.feedback
        return event.block(f"{decision.feedback}\n{_OVER}", halt=True)

    def _stop(self) -> Json:
        event = self.event
        with self.turns.ledger() as ledger:
            refusal, ledger.record.refusal = ledger.record.refusal, ""
            if refusal:
                ledger.end()
                return event.allow(f"The task ended without a finish check.\n{refusal}")
        with _deadline(self.policy.hooks.deadline) as cancel:
            stop = self.turns.stop(event.prompt, said=event.last_message, cancel=cancel)
        decision, task, notice = stop.decision, stop.task, stop.notice
        if decision and task and stop.send_back and event.can_resume:
            blocks = sum((a.kind, a.action) == ("finish", "retry") for a in task.outcome.attempts)
            if blocks <= task.policy.hooks.max_blocks:
                return event.block(decision.feedback)
            times = counted(blocks - 1, "time")
            last = task.give_up(f"it was sent back {times}, which is `hooks.max_blocks`.")
            notice = f"{decision.verdict.feedback}\n\n{last.feedback}"
        with self.turns.ledger() as ledger:
            ledger.end()
            ledger.record.wrote = False
        if not (decision and task):
            return event.allow(notice)
        if decision.verdict.accepted or decision.verdict.shadow:
            return event.allow()
        notice = notice or decision.feedback
        if decision.verdict.status == "error":
            return event.failure(notice)
        return event.allow(
            f"The agent's work has not passed.\n{notice}\n{choices(task, decision)}".strip()
        )


@contextmanager
def _deadline(seconds: float) -> Iterator[threading.Event]:
    """Agents let an edit through when its hook times out, so the hook gives up first."""
    cancel = threading.Event()
    timer = threading.Timer(seconds, cancel.set)
    timer.daemon = True
    timer.start()
    try:
        yield cancel
    finally:
        timer.cancel()
