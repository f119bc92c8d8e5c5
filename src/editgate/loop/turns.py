"""An agent that writes for itself, turn after turn: what hooks and the proxy both do with it."""

import re
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from threading import Event
from typing import Any

from editgate.agents import Reply
from editgate.gate import Gate
from editgate.languages.roles import role
from editgate.loop.record.task_record import store_of
from editgate.loop.task import Decision, Task
from editgate.verdict import Verdict
from editgate.wording import clip, listed
from editgate.workspace import Tree
from editgate.workspace.authorship import Ledger, StoredLedger

_ASKS_FOR_RED = (
    r"(?i)\bfailing tests?\b|\btests? (that|which) fails?\b|test.first|\bTDD\b|\bred test"
)
_FEWEST_WORDS = 6  # of a reason


@dataclass(frozen=True)
class Stop:
    """What follows when an agent wants to stop."""

    decision: Decision | None = None  # None: it wrote nothing, so nothing was put to it
    task: Task | None = None
    send_back: bool = False
    notice: str = ""  # for the user alone


class Turns:
    def __init__(self, gate: Gate, session: str, **options: Any) -> None:
        """`options` are those of `Task`."""
        self._gate, self._session, self._options = gate, session, options

    def ledger(self) -> AbstractContextManager[Ledger]:
        return Ledger.open(self._gate.repo, self._session)

    def prompt(self, text: str = "") -> None:
        with self.ledger() as ledger:
            ledger.next_turn()
            record = ledger.record
            # Cursor hands the gate's feedback to its agent as a new prompt.
            record.wrote = bool(record.failure) and record.failure.rstrip(".…") in text
        self._close_reviews(record)

    def catch_up(self) -> StoredLedger:
        """Take in what has happened since the conversation was last heard of."""
        with self.ledger() as ledger:
            ledger.observe()
        self._close_reviews(ledger.record)
        return ledger.record

    def task(self, instruction: str = "", tree: Tree | None = None) -> Task:
        """The open task, or a new one, with all that is not the agent's work in its base."""
        with self.ledger() as ledger:
            resumed = None if ledger.record.watched else Task.resume(self._gate, self._session)
            ledger.record.watched = True
            if resumed:  # the ledger has been cleared away, and the task has not
                ledger.record.base, ledger.record.wrote = resumed.base.id, True
            ledger.observe(tree)
            base, record = ledger.base, ledger.record
        options = self._options | {"base": base, "must_pass": record.required}
        task = Task.open(self._gate, self._session, instruction, **options)
        task.rebase(base, not_its_own=[*record.unsure, *record.mixed])
        return task

    def propose(self, task: Task, edit: object, tree: Tree, **more: Any) -> Decision:
        decision = task.propose(edit, tree=tree, **more)
        with self.ledger() as ledger:
            if decision.action == "proceed" and decision.verdict.change:
                ledger.expect(tree, decision.verdict.change)
            elif task.ended:
                self._note_failure(ledger.record, task, decision.verdict, tree)
        return decision

    def stop(
        self,
        instruction: str = "",
        *,
        said: str = "",
        edit: object = None,
        reply: Reply | None = None,
        cancel: Event | None = None,
        tree: Tree | None = None,
    ) -> Stop:
        """`said` is the agent's last message, and `edit` one that comes with it."""
        with self.ledger() as ledger:
            now = ledger.observe(tree)
            record, base, unseen = ledger.record, ledger.base, not ledger.record.watched
        open_task = Task.resume(self._gate, self._session, providers=self._options.get("providers"))
        if unseen and not open_task and edit is None:
            return Stop(notice=self._unwatched(now, cancel))
        tried = bool(open_task and open_task.outcome.attempts) and base.id == now.id
        if not (record.wrote or tried or edit is not None or (unseen and open_task)):
            if open_task and not open_task.outcome.attempts:
                open_task.drop()
            return Stop(notice=self._reminder(record, base, now, cancel))
        task = self.task(instruction, now)
        if edit is None and _stands_by_it(task, record, now, said):
            return self._explained(task, record, now, said)
        decision = task.finish(edit, reply=reply, cancel=cancel, tree=now)
        verdict = decision.verdict
        with self.ledger() as ledger:
            if decision.action == "proceed" and task.ended:
                ledger.settle(task.base.with_files(verdict.change.after))
                ledger.expect(now, self._gate.repo.diff(now, ledger.base))
                ledger.record.required, ledger.record.wrote = [], False
            elif decision.action != "proceed":
                self._note_failure(ledger.record, task, verdict, now)
            record = ledger.record
        self._close_reviews(record, but=task.id if task.ended else None)
        retry = decision.action in ("retry", "escalate")
        if retry and record.unsure:
            doubt = f"Others may have changed {listed(record.unsure)}, so the agent was let stop."
            return Stop(decision, task, notice=f"{verdict.feedback}\n{doubt}")
        return Stop(decision, task, send_back=retry)

    def _explained(self, task: Task, record: StoredLedger, now: Tree, said: str) -> Stop:
        """The agent was sent back, changed nothing, and says why."""
        verdict = next(a.verdict for a in reversed(task.outcome.attempts) if a.kind == "finish")
        last = task.give_up(clip(" ".join(said.split()), 400))
        red = _red_tests(task, verdict, self._gate.repo.diff(task.base, now).paths)
        with self.ledger() as ledger:
            ledger.record.required = red
            if red:
                ledger.settle(now)
        then = f"\nThe next task has to make {listed(red)} pass." * bool(red)
        return Stop(
            replace(last, verdict=verdict),
            task,
            notice=f"{verdict.feedback}\n\n{last.feedback}{then}",
        )

    def _reminder(self, record: StoredLedger, base: Tree, now: Tree, cancel: Event | None) -> str:
        """A question is answered in peace, but earlier work that failed is not forgotten."""
        if base.id == now.id:
            return ""
        failure = record.failure
        if record.failed_on != now.id:
            depth = self._gate.policy_for(base).depth.finish
            change = self._gate.repo.diff(base, now)
            verdict = self._gate.judge(base, change, depth=depth, cancel=cancel)
            failure = _in_a_line(verdict) if verdict.blocks else ""
            with self.ledger() as ledger:
                ledger.record.failure, ledger.record.failed_on = failure, now.id
                if not failure:
                    ledger.settle(now)
                self._close_reviews(ledger.record)
        undo = f" `editgate undo {record.task}` takes it back." * bool(record.task)
        return failure and f"Earlier work in this conversation has not passed: {failure}{undo}"

    def _unwatched(self, now: Tree, cancel: Event | None) -> str:
        """Of a conversation that is first heard of at its end, nothing can be put down to it."""
        verdict = (
            self._gate.check(tree=now, cancel=cancel)
            if now.differences(self._gate.repo.tree("HEAD"))
            else None
        )
        if not verdict or not verdict.blocks:
            return ""
        return f"Whoever wrote it, the uncommitted work has not passed: {_in_a_line(verdict)}"

    def _note_failure(self, record: StoredLedger, task: Task, verdict: Verdict, tree: Tree) -> None:
        record.failure, record.failed_on, record.task = _in_a_line(verdict), tree.id, task.id

    def _close_reviews(self, record: StoredLedger, but: str | None = None) -> None:
        """Those of work that is mended, undone or committed, or that a later task has taken on."""
        if not record.task or (record.failure and not but):
            return
        store = store_of(self._gate)
        for review in store.reviews():
            task = store.get(review.task) if review.final and review.task != but else None
            if task and task.session == self._session and task.applied:
                store.settle(review, "superseded")


def choices(task: Task, decision: Decision) -> str:
    """What the user can do about work that has not passed."""
    approve = f"`editgate review approve {decision.review}` accepts it. " * bool(decision.review)
    return approve + f"`editgate undo {task.id}` takes it back." * (not task.outcome.undone_at)


def _stands_by_it(task: Task, record: StoredLedger, now: Tree, said: str) -> bool:
    last = task.outcome.attempts[-1] if task.outcome.attempts else None
    sent_back = last is not None and (last.kind, last.action) == ("finish", "retry")
    return sent_back and record.failed_on == now.id and len(said.split()) >= _FEWEST_WORDS


def _red_tests(task: Task, verdict: Verdict, paths: list[str]) -> list[str]:
    """The new tests that fail, if that is just what the user asked for."""
    only_tests = all(role(path, task.policy.integrity) != "product" for path in paths)
    tests = [f.test for f in verdict.findings if f.test and f.test.partition("::")[0] in paths]
    asked = re.search(_ASKS_FOR_RED, task.outcome.instruction)
    return tests if asked and only_tests and len(tests) == len(verdict.findings) else []


def _in_a_line(verdict: Verdict) -> str:
    reasons = [
        *(f.message for f in verdict.findings),
        *(c.summary for c in verdict.checks if c.status == "error"),
    ]
    return clip(next(iter(reasons), verdict.feedback).partition("\n")[0].rstrip("."), 200) + "."
