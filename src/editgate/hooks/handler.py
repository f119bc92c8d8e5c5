"""A prompt opens a task, each edit is proposed to it, and a stop finishes it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from editgate.agents import read_reply
from editgate.change import Change
from editgate.edits import is_edit_tool, read_edit
from editgate.errors import Cancelled, EditError, EditgateError, UsageError
from editgate.gate import Gate
from editgate.hooks import session
from editgate.hooks.events import Event, Json
from editgate.hooks.session import Ending
from editgate.logs import logger
from editgate.loop import Task
from editgate.policy import Policy
from editgate.wording import counted
from editgate.workspace import Tree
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
    return event.failure(problem, lenient=policy.mode == "shadow" or policy.on_error == "allow")


class _Responder:
    def __init__(self, gate: Gate, event: Event) -> None:
        self.gate = gate
        self.event = event
        self.policy = Policy()  # until the real one is known

    def answer(self) -> Json:
        event, repo = self.event, self.gate.repo
        if event.kind is None:
            return event.allow()
        with suppress(UsageError):  # the task's base may still have a good one
            self.policy = self.gate.policy
        if event.kind == "prompt":
            session.forget(repo, event.session)
            self._open()
            return event.allow()
        ending = session.recall(repo, event.session)
        if event.kind == "stop":
            return self._stop(ending)
        if not is_edit_tool(event.tool, event.input, self.policy.tools):
            return event.allow()
        if ending and ending.refusal:
            return event.block(f"This edit was not applied. {_OVER}", halt=True)
        return self._edit(self._open(self._left_by(ending)))

    def _open(self, base: Tree | None = None) -> Task:
        event = self.event
        task = Task.open(
            self.gate,
            event.session,
            event.prompt,
            door="hook",
            model=event.model,
            base=base,
            providers=(),  # a hook cannot change the agent's model
        )
        self.policy = task.policy
        return task

    def _left_by(self, ending: Ending | None) -> Tree | None:
        with suppress(UsageError):  # it may have been cleared away
            return self.gate.repo.tree(ending.tree) if ending else None
        return None

    def _edit(self, task: Task) -> Json:
        event, tree = self.event, task.tree
        call = {"name": event.tool, "input": event.input}
        edit: Change | EditError
        try:
            files = Editable(tree, self.gate.repo.outside())
            edit = read_edit(call, files, tools=task.policy.tools, folder=event.cwd)
        except EditError as error:
            edit = error
        with _deadline(task.policy.hooks.deadline) as cancel:
            decision = task.propose(edit, reply=read_reply(call), cancel=cancel, tree=tree)
        if decision.action == "proceed":
            return event.allow()
        if decision.verdict.status == "error":
            return event.failure(decision.feedback)
        if not task.ended:
            return event.block(decision.feedback)
        ending = Ending(task.tree.id, decision.feedback)
        session.remember(self.gate.repo, event.session, ending)
        return event.block(f"{decision.feedback}\n{_OVER}", halt=True)

    def _stop(self, ending: Ending | None) -> Json:
        event, repo = self.event, self.gate.repo
        if ending and ending.refusal:
            session.remember(repo, event.session, Ending(ending.tree))
            return event.allow(f"The task ended without a finish check.\n{ending.refusal}")
        # In a session that was never seen, all uncommitted work may be the agent's.
        task = self._open(self._left_by(ending) or repo.tree("HEAD"))
        blocks = sum(a.kind == "finish" and a.action == "retry" for a in task.outcome.attempts)
        with _deadline(task.policy.hooks.deadline) as cancel:
            decision = task.finish(cancel=cancel)
        verdict, notice = decision.verdict, decision.feedback
        if decision.action == "retry" and event.can_resume:
            if blocks < task.policy.hooks.max_blocks:
                return event.block(decision.feedback)
            times = counted(blocks, "time")
            last = task.give_up(f"it was sent back {times}, which is `hooks.max_blocks`.")
            notice = f"{verdict.feedback}\n\n{last.feedback}"
        if task.ended:
            session.remember(repo, event.session, Ending(task.tree.id))
        if verdict.accepted or verdict.shadow:
            return event.allow()
        if verdict.status == "error":
            return event.failure(notice)
        undo = "" if task.outcome.undone_at else f"\n`editgate undo {task.id}` takes it back."
        return event.allow(f"The agent's work has not passed.\n{notice}{undo}")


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
