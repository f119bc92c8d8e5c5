"""What every adapter does: put each edit to a task before its tool runs, and finish the task."""

import weakref
from collections.abc import Iterable
from pathlib import Path

from editgate.edits import is_edit_tool
from editgate.edits.commands import may_write, outlives_its_call
from editgate.gate import Gate
from editgate.loop import Decision, NotAccepted, Outcome, Task
from editgate.loop.turns import Turns
from editgate.policy import Policy
from editgate.replies import Call, Reply, UnreadableReply, read_reply

_LINGERING = "in the background"  # a command that goes on after its call has returned


class Adapter:
    """The agent's own tools write the files, as with `Task(writer="agent")`.

    `repo` may be an open `Gate`. A conversation's task is in the store under its `session`, so one
    adapter serves many runs at once, and a paused run can go on in another process.
    """

    def __init__(
        self,
        repo: str | Path | Gate = ".",
        *,
        policy: Policy | str | Path | None = None,
        python: str | Path | None = None,
        timeout: float | None = None,
        must_pass: Iterable[str] = (),
        allow: Iterable[str] = (),
    ) -> None:
        if not isinstance(repo, Gate):
            repo = Gate(repo, policy=policy, python=python, timeout=timeout)
            weakref.finalize(self, repo.close)
        self.gate = repo
        self.outcome: Outcome | None = None  # of the task that ended last
        self._must_pass = [must_pass] if isinstance(must_pass, str) else list(must_pass)
        self._allow = allow if isinstance(allow, str) else tuple(allow)

    def _begin(self, session: str, instruction: str) -> None:
        turns = self._turns(session)
        turns.prompt(instruction)
        with turns.ledger() as ledger:
            ledger.record.required = [*dict.fromkeys([*ledger.record.required, *self._must_pass])]
        turns.task(instruction).retitle(instruction)

    def _spend(self, session: str, response: object) -> None:
        if task := Task.resume(self.gate, session):
            task.spend(response)

    def _before_tool(self, session: str, call: Call, response: object = None) -> str | None:
        """What to tell the model in place of running this call, which came in that response."""
        turns = self._turns(session)
        if not (task := Task.resume(self.gate, session)):
            return "The task is over, so this call was not run."
        edits = is_edit_tool(call.name, call.input, task.policy.tools)
        if edits:
            whole = _read(response)
            reply = Reply(
                calls=(call,), model=whole.model, cut_off=whole.cut_off, ending=whole.ending
            )
            task = turns.task()
            decision = task.propose(reply)
            if decision.action != "proceed":
                self._raise_if_over(task, decision)
                return decision.feedback
        if edits or may_write(call.name, call.input):
            self._watch(session, _LINGERING if outlives_its_call(call.input) else call.id)
        return None

    def _watch(self, session: str, call_id: str) -> None:
        """What changes while a tool runs is the agent's work. What changes in between is not."""
        with self._turns(session).ledger() as ledger:
            ledger.begin(call_id)

    def _after_tool(self, session: str, call_id: str) -> None:
        with self._turns(session).ledger() as ledger:
            while call_id in ledger.record.commands:
                ledger.end(call_id)

    def _finish(self, session: str, response: object, last_chance: bool = False) -> str | None:
        """What to send the model back to work with, or None once its work has passed."""
        if not Task.resume(self.gate, session):
            return None
        turns, last = self._turns(session), _read(response)
        with turns.ledger() as ledger:
            ledger.end()
            ledger.record.wrote = True  # so that a run which changed nothing has an outcome too
        reply = Reply(last.text, model=last.model, cut_off=last.cut_off, ending=last.ending)
        stop = turns.stop(said="" if last.cut_off else last.text, reply=reply)
        assert stop.task and stop.decision
        if stop.send_back and not last_chance:
            return stop.decision.feedback
        if stop.decision.action in ("retry", "escalate"):
            stop.task.give_up(f"it could not be sent back. {stop.notice or stop.decision.feedback}")
        stop.task.abort(stop.decision.feedback)  # unless it has ended
        self._raise_if_over(stop.task, stop.decision)
        return None

    def _abort(self, session: str, error: BaseException) -> None:
        """The run has ended without a finish."""
        with self._turns(session).ledger() as ledger:
            ledger.end()
        if task := Task.resume(self.gate, session):
            message = str(error) or type(error).__name__
            task.abort(message, "error" if isinstance(error, Exception) else "interrupted")
            self.outcome = task.outcome

    def _raise_if_over(self, task: Task, decision: Decision) -> None:
        if decision.action == "stop":
            task.abort(decision.feedback)  # it is still open if the gate could not check
        if task.ended:
            self.outcome = task.outcome
            if task.outcome.exit_code:
                raise NotAccepted(task.outcome)

    def _turns(self, session: str) -> Turns:
        # No providers: an adapter cannot change the agent's model.
        return Turns(self.gate, session, allow=self._allow, providers=())


def _read(response: object) -> Reply:
    try:
        return read_reply(response, priced=False)
    except UnreadableReply as structured:  # here the edits are on disk, and not in the answer
        return structured.reply
